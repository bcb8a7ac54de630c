package console

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/internal/atomicfile"
	"github.com/satcast/satcast/internal/disk"
)

// minUpdates is the bytes of updates that even the smallest state may gather.
const minUpdates = 64 << 10

// stateFile is one that this process has to itself. It takes updates until they outweigh the state
// before them, and is then replaced. So what is written stays within a few times what has changed.
type stateFile struct {
	path string
	// lock is on a file of its own, since a save replaces the state's.
	lock io.Closer

	saved   fs.FileInfo // as the last save left it; nil if the file cannot take updates
	updates int64       // the bytes since
	ranges  map[string]client.Range
}

// openState returns the zero state if there is no file yet.
func openState(path string) (*stateFile, state, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target // or a save would replace the link, and two names would have two locks
	}
	lock, err := disk.Lock(path+".lock", 0)
	if errors.Is(err, disk.ErrLocked) {
		return nil, state{}, errors.New("another process is using the file")
	} else if err != nil {
		return nil, state{}, err
	}
	f := &stateFile{path: path, lock: lock}
	var s state
	data, err := os.ReadFile(path)
	if err == nil {
		s, err = parseState(data)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, state{}, errors.Join(err, f.close())
	}
	return f, s, nil
}

// save replaces the file.
func (f *stateFile) save(s state) error {
	s.Format = stateFormat
	f.updates, f.ranges = 0, maps.Clone(s.Checkpoint.Ranges)
	err := atomicfile.Write(f.path, func(w io.Writer) error { return json.NewEncoder(w).Encode(s) })
	if err == nil {
		f.saved, err = os.Stat(f.path)
	}
	return unwritten(f.path, err)
}

// outdate makes the next update a save.
func (f *stateFile) outdate() { f.saved = nil }

// update durably appends to the file, or else saves the whole state that the update leads to. A
// process starts with a save, which leaves behind an older format or an unfinished line.
func (f *stateFile) update(u update, whole func() state) error {
	if u.Checkpoint != nil {
		u.Checkpoint = &client.Checkpoint{Cursor: u.Checkpoint.Cursor, Ranges: f.moveRanges(u.Checkpoint.Ranges)}
	}
	line, err := u.line()
	if err != nil {
		return err
	}
	if f.saved == nil || f.updates+int64(len(line)) > max(f.saved.Size(), minUpdates) {
		return f.save(whole())
	}
	// Somebody may have moved the file away, or put a copy in its place.
	if now, err := os.Stat(f.path); err != nil || !os.SameFile(now, f.saved) || now.Size() != f.saved.Size()+f.updates {
		return f.save(whole())
	}
	file, err := os.OpenFile(f.path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return f.save(whole())
	}
	_, err = file.Write(line)
	f.updates += int64(len(line))
	return unwritten(f.path, cmp.Or(err, file.Sync(), file.Close()))
}

// moveRanges returns the ranges that the file lacks. No update can take one away.
func (f *stateFile) moveRanges(to map[string]client.Range) map[string]client.Range {
	changed := maps.Clone(to)
	for descriptor, old := range f.ranges {
		if now, kept := to[descriptor]; !kept {
			f.outdate()
		} else if now == old {
			delete(changed, descriptor)
		}
	}
	f.ranges = maps.Clone(to)
	return changed
}

func (f *stateFile) close() error { return f.lock.Close() }
