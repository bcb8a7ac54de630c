package disk

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/satcast/satcast/internal/checkup"
)

// leastFree is about what a start writes before there is anything to keep.
const leastFree = 1 << 20

// CheckFolder looks whether a data folder could be made and written, and has the bytes that an option wants free.
// It reports whether the folder is usable.
func CheckFolder(report checkup.Report, dir string, wanted uint64, option string) bool {
	const subject, own = "data folder", "let this user own it, or give another --datadir"
	there := dir
	entries, err := os.ReadDir(there)
	for ; errors.Is(err, fs.ErrNotExist) && there != filepath.Dir(there); _, err = os.Stat(there) {
		there = filepath.Dir(there)
	}
	if err == nil {
		if err = writable(there); err != nil {
			err = fmt.Errorf("%s cannot be written: %w", there, err)
		}
	}
	switch {
	case err != nil:
		report.Fail(subject, err, own)
		return false
	case there != dir:
		report.OK(subject, "%s will be made", dir)
	default:
		report.OK(subject, "%s is there", dir)
	}
	for _, entry := range entries {
		// A running process may have removed it meanwhile.
		if err := writable(filepath.Join(dir, entry.Name())); err != nil && !errors.Is(err, fs.ErrNotExist) {
			report.Fail(subject, fmt.Errorf("its %s cannot be written: %w", entry.Name(), err), "let this user own that, or move it away if it is not satcast's")
		}
	}
	checkSpace(report, there, wanted, option)
	return true
}

func checkSpace(report checkup.Report, dir string, wanted uint64, option string) {
	const subject, makeRoom = "disk", "free some space, but delete nothing from the data folder"
	switch free, err := Free(dir); {
	case err != nil:
		report.Warn(subject, fmt.Errorf("its free space is not known: %w", err), "watch it by other means")
	case free < leastFree:
		report.Fail(subject, errors.New("it is full"), makeRoom)
	case free < wanted:
		report.Warn(subject, fmt.Errorf("%d MiB are free, and %s wants %d", free>>20, option, wanted>>20), makeRoom+"; or lower "+option)
	default:
		report.OK(subject, "%d MiB are free", free>>20)
	}
}
