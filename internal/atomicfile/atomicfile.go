// Package atomicfile replaces and removes files so that a crash leaves the old state or the new.
// Once a call has returned nil, its change outlasts a power cut.
package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// Write replaces the file with what fill writes, for its owner's eyes only. It goes by way of
// path+".new", so calls for one path must not overlap.
func Write(path string, fill func(io.Writer) error) error {
	draft, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if err = errors.Join(fill(draft), draft.Sync(), draft.Close()); err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	return syncFolderOf(path)
}

// Remove deletes the file.
func Remove(path string) error {
	if err := os.Remove(path); err != nil {
		return err
	}
	return syncFolderOf(path)
}

func syncFolderOf(path string) error {
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
