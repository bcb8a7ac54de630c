//go:build linux || darwin || freebsd

package token

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// mountReadOnly is ST_RDONLY on Linux and MNT_RDONLY on the BSDs.
const mountReadOnly = 1

// checkMode refuses a file that anyone but its owner can change, since that would let them admit
// themselves. It also refuses one that everyone can read, since a weak token can be guessed from
// its hash. A file mounted into a container is refused only if everyone can change it: its group
// and its readers are the container, and chmod is not possible there.
func checkMode(file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	mounted := onReadOnlyMount(file.Name()) || inKubernetesVolume(file.Name(), info)
	switch mode := info.Mode().Perm(); {
	case mode&0o002 != 0, mode&0o020 != 0 && !mounted:
		return fmt.Errorf("mode %04o lets other users change it; run chmod 600 on it", mode)
	case mode&0o004 != 0 && !mounted:
		return fmt.Errorf("mode %04o lets every user read it; run chmod 600 on it", mode)
	}
	return nil
}

func onReadOnlyMount(path string) bool {
	var fs syscall.Statfs_t
	return syscall.Statfs(path, &fs) == nil && fs.Flags&mountReadOnly != 0
}

// inKubernetesVolume recognizes the kubelet's layout, in which each file is a link through ..data.
func inKubernetesVolume(path string, info os.FileInfo) bool {
	linked, err := os.Stat(filepath.Join(filepath.Dir(path), "..data", filepath.Base(path)))
	return err == nil && os.SameFile(info, linked)
}
