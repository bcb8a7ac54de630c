// Package atomicfile replaces and removes files so that a crash leaves the old state or the new.
// Once a call has returned nil, its change outlasts a power cut.
package atomicfile

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"runtime"
)

// Write replaces the file with what fill writes, for its owner's eyes only. It goes by way of
// path+".new", so calls for one path must not overlap.
func Write(path string, fill func(io.Writer) error) error {
	draft, err := NewDraft(path)
	if err != nil {
		return err
	}
	return draft.Finish(fill(draft))
}

// WriteShared is Write for a path that others may write at the same time, or whose folder is not
// ours. Its draft has a name of its own, which a crash leaves behind for good.
func WriteShared(path string, fill func(io.Writer) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	return Draft{file, path}.Finish(fill(file))
}

// Bytes returns the fill that writes them.
func Bytes(content []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}
}

// Draft is Write in two halves, for a caller that must hold a lock through the second.
type Draft struct {
	*os.File
	path string
}

// NewDraft starts a replacement of the file. The caller must Finish it.
func NewDraft(path string) (Draft, error) {
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	return Draft{file, path}, err
}

// Finish puts the draft in the file's place, or deletes it if writing it gave an error.
func (d Draft) Finish(err error) error {
	if err = cmp.Or(err, d.Sync(), d.Close()); err == nil {
		err = os.Rename(d.Name(), d.path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(d.Name()))
	}
	return SyncFolderOf(d.path)
}

// KeepDamaged saves the content of a file that is about to be repaired, and returns the copy's
// path. That goes by the content, so one copy never replaces another.
func KeepDamaged(path string, content []byte) (string, error) {
	kept := fmt.Sprintf("%s.damaged-%08x", path, crc32.ChecksumIEEE(content))
	return kept, Write(kept, Bytes(content))
}

// Remove deletes the file.
func Remove(path string) error {
	if err := os.Remove(path); err != nil {
		return err
	}
	return SyncFolderOf(path)
}

// SyncFolderOf makes the file's name outlast a power cut.
func SyncFolderOf(path string) error {
	if runtime.GOOS == "windows" {
		return nil // it refuses to sync a folder
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
