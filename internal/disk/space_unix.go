//go:build linux || darwin || freebsd

package disk

import "golang.org/x/sys/unix"

// Free returns the bytes under dir that a process without privileges can use.
func Free(dir string) (uint64, error) {
	var fs unix.Statfs_t
	err := unix.Statfs(dir, &fs)
	return uint64(fs.Bavail) * uint64(fs.Bsize), err //nolint:unconvert // The fields' types differ between systems.
}

// writable says why this user could not write to a file or a folder, without trying to.
func writable(path string) error { return unix.Access(path, unix.R_OK|unix.W_OK) }
