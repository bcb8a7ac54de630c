package console

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/internal/atomicfile"
	"github.com/satcast/satcast/internal/disk"
	"github.com/satcast/satcast/internal/payment"
)

const stateFormat = 1

// state is a watch as of a live batch.
type state struct {
	Format     int                `json:"satcast_watch_state"`
	Network    string             `json:"network"`
	Checkpoint *client.Checkpoint `json:"checkpoint"` // nil before the first
	Book       payment.Snapshot   `json:"ledger"`
	// Unprinted has the reports that a crash may have kept from the output.
	Unprinted []payment.Report `json:"unprinted"`
	Items     []string         `json:"items"`
}

// stateFile is one that this process has to itself.
type stateFile struct {
	path string
	// lock is on a file of its own, since each save replaces the state's.
	lock io.Closer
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
	f := &stateFile{path, lock}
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

// parseState takes no damaged file for a new one: starting from now would skip payments in silence.
func parseState(data []byte) (s state, err error) {
	err = json.Unmarshal(data, &s)
	if s.Format > stateFormat {
		return state{}, fmt.Errorf("the file has format %d, and this release reads only %d", s.Format, stateFormat)
	}
	itemless := func(r payment.Report) bool { return len(r.Items) == 0 }
	if err != nil || s.Format != stateFormat || s.Checkpoint == nil || s.Checkpoint.Cursor.BlockHash == (client.Hash{}) ||
		len(s.Items) == 0 || slices.ContainsFunc(slices.Concat(s.Book.Payments, s.Unprinted), itemless) {
		return state{}, errors.New("the file is empty, damaged or not a watch's state; restore it, or start a new one with --from")
	}
	return s, nil
}

func (f *stateFile) save(s state) error {
	s.Format = stateFormat
	return unwritten(f.path, atomicfile.Write(f.path, func(w io.Writer) error { return json.NewEncoder(w).Encode(s) }))
}

func (f *stateFile) close() error { return f.lock.Close() }
