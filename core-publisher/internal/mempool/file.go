package mempool

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"sync"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/core-publisher/internal/frame"
	"github.com/satcast/satcast/internal/atomicfile"
)

// minWaste keeps a small pool's file from being compacted all the time.
const minWaste = 1 << 20

// File is an append-only record of what has entered and left a pool. It is safe for concurrent
// use. After an error it is only fit to be closed.
type File struct {
	path string
	salt frame.Salt

	// upkeep is held through a Sync or Compact, whose slow parts do not hold up Append. It comes
	// before mu. Replacing file takes both.
	upkeep sync.Mutex
	mu     sync.Mutex
	file   *os.File
	end    Mark
	synced int64 // the size at the last Sync
}

// Mark is a place in a File.
type Mark struct {
	size  int64
	waste int64 // the bytes before it that are about transactions which have left
}

// OpenFile opens or makes the file, and returns the transactions that it holds. A damaged one is
// logged and set aside, and what can be read of it is used.
func OpenFile(path string, log *slog.Logger) (*File, *Backlog, error) {
	data, err := os.ReadFile(path)
	c := parseFile(data)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return nil, nil, err
	case c.damage != nil:
		kept, err := atomicfile.KeepDamaged(path, data)
		if err != nil {
			return nil, nil, err
		}
		log.Warn("the saved mempool is damaged, and pending transactions may be missing: send them again, or wait for their block",
			"file", path, "error", c.damage, "read", c.backlog.Len(), "copy", kept)
	}
	f, saved := &File{path: path, salt: c.salt}, c.backlog.List()
	if c.end == 0 {
		var salt [4]byte
		_, _ = rand.Read(salt[:]) // it never fails
		f.salt = frame.Salt(binary.LittleEndian.Uint32(salt[:]))
		err = atomicfile.Write(path, func(w io.Writer) error { return f.writeWhole(w, saved) })
	} else {
		err = os.Truncate(path, c.end)
		f.end.waste = c.end
		for _, s := range saved {
			f.end.waste -= enteredSize(s)
		}
	}
	if err == nil {
		err = f.open()
	}
	if err != nil {
		return nil, nil, err
	}
	return f, c.backlog, nil
}

func (f *File) open() (err error) {
	if f.file, err = os.OpenFile(f.path, os.O_RDWR, 0); err == nil {
		f.end.size, err = f.file.Seek(0, io.SeekEnd)
	}
	return err
}

func (f *File) writeWhole(w io.Writer, saved []Saved) error {
	if _, err := w.Write(header(f.salt)); err != nil {
		return err
	}
	return writeItems(w, f.salt, saved, nil)
}

// Append records entries and then leaves. They outlast the process at once, and a power cut after
// the next Sync.
func (f *File) Append(entered, left []Saved) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.append(entered, left)
}

// AppendSynced records entries that outlast a power cut at once. It does not wait for a Compact.
func (f *File) AppendSynced(entered []Saved) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.append(entered, nil); err != nil || len(entered) == 0 {
		return err
	}
	return f.file.Sync()
}

func (f *File) append(entered, left []Saved) (err error) {
	if len(entered)+len(left) == 0 {
		return nil
	}
	if err := writeItems(f.file, f.salt, entered, left); err != nil {
		return err
	}
	for _, s := range left {
		f.end.waste += enteredSize(s) + 1 + chainhash.HashSize + 2*frame.Overhead
	}
	f.end.size, err = f.file.Seek(0, io.SeekCurrent)
	return err
}

// End returns the place after the last Append.
func (f *File) End() Mark {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.end
}

// Wasteful reports whether a Compact at the mark would at least halve the file.
func (m Mark) Wasteful() bool { return m.waste >= max(minWaste, m.size/2) }

// Sync puts all that has been appended on disk.
func (f *File) Sync() error {
	f.upkeep.Lock()
	defer f.upkeep.Unlock()
	size := f.End().size
	if f.file == nil || size == f.synced {
		return nil
	}
	f.synced = size
	return f.file.Sync()
}

// Compact replaces the file up to a mark with saved, the transactions that it held there. There
// must have been no other Compact since that mark. A crash leaves the old file or the new.
func (f *File) Compact(at Mark, saved []Saved) error {
	f.upkeep.Lock()
	defer f.upkeep.Unlock()
	if f.file == nil {
		return nil
	}
	draft, err := atomicfile.NewDraft(f.path)
	if err != nil {
		return err
	}
	if err := errors.Join(f.writeWhole(draft, saved), draft.Sync()); err != nil {
		return draft.Finish(err)
	}
	old := f.file
	if err := f.switchTo(draft, at); err != nil {
		return err
	}
	return old.Close() // this frees its disk, which can be slow
}

// switchTo holds up Append while it adds to the draft what has come since the mark.
func (f *File) switchTo(draft atomicfile.Draft, at Mark) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	_, err := io.Copy(draft, io.NewSectionReader(f.file, at.size, f.end.size-at.size))
	if err = draft.Finish(err); err == nil {
		err = f.open()
	}
	if err != nil {
		// The name may be the draft's by now, so an Append to the old file would be lost.
		_ = f.file.Close()
		f.file = nil
		return err
	}
	f.end.waste -= at.waste
	f.synced = f.end.size
	return nil
}

// Close syncs the file, after any Compact that is under way. It may be called again.
func (f *File) Close() error {
	f.upkeep.Lock()
	defer f.upkeep.Unlock()
	f.mu.Lock()
	defer f.mu.Unlock()
	file := f.file
	if f.file = nil; file == nil {
		return nil
	}
	return errors.Join(file.Sync(), file.Close())
}
