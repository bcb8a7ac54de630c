//go:build linux || darwin || freebsd

package health

import "syscall"

// freeBytes returns the space under dir that a process without privileges can use.
func freeBytes(dir string) (uint64, error) {
	var fs syscall.Statfs_t
	err := syscall.Statfs(dir, &fs)
	return uint64(fs.Bavail) * uint64(fs.Bsize), err //nolint:unconvert // The fields' types differ between systems.
}
