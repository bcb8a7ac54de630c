package boltfile

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/satcast/satcast/internal/disk"
)

// interrupted is a file that changes after each of its first reads.
type interrupted struct {
	*os.File
	changes []func()
}

func (f *interrupted) ReadAt(p []byte, at int64) (int, error) {
	n, err := f.File.ReadAt(p, at)
	if len(f.changes) > 0 {
		f.changes[0]()
		f.changes = f.changes[1:]
	}
	return n, err
}

func TestACopyThatCommitsInterruptIsMadeAgain(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file.db")
	db, err := Open(path, Options{})
	check(t, err)
	defer db.Close()
	file, err := os.Open(path)
	check(t, err)
	defer file.Close()
	busy := &interrupted{File: file}
	for i := range 4 {
		busy.changes = append(busy.changes, func() { check(t, db.Update(fill(0, (i+1)*keys))) })
	}
	got, err := readAtRest(t.Context(), busy)
	check(t, err)
	if whole, _ := os.ReadFile(path); !bytes.Equal(got, whole) {
		t.Error("the copy mixes commits")
	}

	copied := filepath.Join(t.TempDir(), "copy.db")
	check(t, Copy(t.Context(), path, copied, Options{Check: true}))
	reopened, err := Open(copied, Options{Check: true})
	check(t, err)
	defer reopened.Close()
	check(t, reopened.View(func(tx *bolt.Tx) error {
		if n := tx.Bucket(bucket).Stats().KeyN; n != 4*keys {
			t.Errorf("the copy has %d keys", n)
		}
		return nil
	}))

	clear(got[:page])
	damaged := write(t, got)
	err = Copy(t.Context(), damaged, filepath.Join(t.TempDir(), "copy.db"), Options{Check: true})
	if _, ok := errors.AsType[*disk.Damage](err); !ok || !strings.Contains(err.Error(), damaged) {
		t.Errorf("a damaged file gave %v", err)
	}
}
