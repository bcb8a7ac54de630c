package redo

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// reopen returns the log's records, and then appends more.
func reopen(t *testing.T, path string, more ...string) (records []string) {
	t.Helper()
	l, err := Open(path, func(record []byte) error {
		records = append(records, string(record))
		return nil
	})
	check(t, err)
	for _, record := range more {
		l.Append([]byte(record))
	}
	check(t, errors.Join(l.Sync(), l.Close()))
	return records
}

func TestACrashAtAnyByteKeepsTheWholeRecords(t *testing.T) {
	path := filepath.Join(t.TempDir(), "redo.log")
	reopen(t, path, "one", "two")
	data, err := os.ReadFile(path)
	check(t, err)
	for size := range len(data) + 1 {
		check(t, os.WriteFile(path, data[:size], 0o600))
		want := []string{"one", "two"}[:max(0, size-len(header))/(frameSize+len("one"))]
		if got := reopen(t, path, "next"); !slices.Equal(got, want) {
			t.Fatalf("%d bytes gave %q, want %q", size, got, want)
		}
		if got := reopen(t, path); !slices.Equal(got, append(want, "next")) {
			t.Fatalf("%d bytes and one more record gave %q", size, got)
		}
	}
}

func TestADamagedRecordEndsTheLogForGood(t *testing.T) {
	path := filepath.Join(t.TempDir(), "redo.log")
	reopen(t, path, "one", "two", "old")
	data, err := os.ReadFile(path)
	check(t, err)
	check(t, os.WriteFile(path, bytes.Replace(data, []byte("two"), []byte("twX"), 1), 0o600))
	reopen(t, path, "new")
	if got := reopen(t, path); !slices.Equal(got, []string{"one", "new"}) {
		t.Fatalf("got %q", got)
	}
}

func TestResetEmptiesTheLog(t *testing.T) {
	path := filepath.Join(t.TempDir(), "redo.log")
	reopen(t, path, "a long first record")
	l, err := Open(path, func([]byte) error { return nil })
	check(t, err)
	check(t, l.Reset())
	l.Append([]byte("kept"))
	check(t, l.Sync())
	l.Append([]byte("never synced"))
	if l.Size() != frameSize+4 {
		t.Errorf("the size is %d", l.Size())
	}
	check(t, l.Close())
	if got := reopen(t, path); !slices.Equal(got, []string{"kept"}) {
		t.Fatalf("got %q", got)
	}
}

func TestAFailedReplayLeavesTheFileAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "redo.log")
	reopen(t, path, "one")
	if _, err := Open(path, func([]byte) error { return os.ErrInvalid }); !errors.Is(err, os.ErrInvalid) {
		t.Errorf("got %v", err)
	}
	if got := reopen(t, path); !slices.Equal(got, []string{"one"}) {
		t.Fatalf("got %q", got)
	}
}

// Whatever follows the header, opening keeps a prefix of it, which is its records written again.
func FuzzOpen(f *testing.F) {
	var seed Log
	seed.Append([]byte("one"))
	f.Add(append(seed.pending, seed.pending[:9]...))
	f.Add(make([]byte, 64))
	f.Fuzz(func(t *testing.T, data []byte) {
		path := filepath.Join(t.TempDir(), "redo.log")
		check(t, os.WriteFile(path, append([]byte(header), data...), 0o600))
		var again Log
		for _, record := range reopen(t, path) {
			again.Append([]byte(record))
		}
		kept, err := os.ReadFile(path)
		check(t, err)
		if strings.TrimPrefix(string(kept), header) != string(again.pending) || !bytes.HasPrefix(data, again.pending) {
			t.Fatalf("kept %x, and read %x", kept, again.pending)
		}
	})
}
