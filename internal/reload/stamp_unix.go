//go:build unix

package reload

import (
	"os"

	"golang.org/x/sys/unix"
)

// stampOf follows links, and reports false for what is not a regular file that can be opened.
func stampOf(path string) (stamp, bool) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return stamp{}, false // opening a named pipe would block
	}
	// NFS answers a stat from its cache, but asks the server at each open.
	file, err := os.Open(path) //nolint:gosec // The operator chooses the path.
	if err != nil {
		return stamp{}, false
	}
	defer func() { _ = file.Close() }()
	var s unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &s); err != nil {
		return stamp{}, false
	}
	return stamp{
		device: uint64(s.Dev), inode: uint64(s.Ino), mode: uint32(s.Mode), //nolint:unconvert // The types differ between systems.
		size: s.Size, modified: s.Mtim.Nano(), changed: s.Ctim.Nano(),
	}, true
}
