//go:build unix

package limit

import "syscall"

// OpenFiles returns how many files the process may have open. Go has raised that to the hard limit.
func OpenFiles() int {
	var limit syscall.Rlimit
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) // it fails only for a resource that does not exist
	return int(min(uint64(limit.Cur), manyFiles))        //nolint:unconvert // it is signed on some systems
}
