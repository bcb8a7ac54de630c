package redo

import (
	"bytes"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/frame"
	"github.com/satcast/satcast/internal/disk"
)

var quiet = slog.New(slog.DiscardHandler)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// reopen returns the log's records, and then appends more.
func reopen(t *testing.T, path string, more ...string) (records []string) {
	t.Helper()
	l, found, err := Open(path, quiet)
	check(t, err)
	for _, record := range found {
		records = append(records, string(record))
	}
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
		want := []string{"one", "two"}[:max(0, size-len(header))/(frame.Overhead+len("one"))]
		if got := reopen(t, path, "next"); !slices.Equal(got, want) {
			t.Fatalf("%d bytes gave %q, want %q", size, got, want)
		}
		if got := reopen(t, path); !slices.Equal(got, append(want, "next")) {
			t.Fatalf("%d bytes and one more record gave %q", size, got)
		}
	}
}

// block returns a block whose one output has the script.
func block(t *testing.T, script []byte) string {
	tx := wire.NewMsgTx(1)
	tx.AddTxIn(&wire.TxIn{})
	tx.AddTxOut(wire.NewTxOut(0, script))
	var raw strings.Builder
	check(t, (&wire.MsgBlock{Transactions: []*wire.MsgTx{tx}}).Serialize(&raw))
	return raw.String()
}

// threeBlocks makes a log, and returns its content and where its last record starts.
func threeBlocks(t *testing.T) (path string, data []byte, last int) {
	path, record := filepath.Join(t.TempDir(), "redo.log"), block(t, nil)
	reopen(t, path, record, record, record)
	data, err := os.ReadFile(path)
	check(t, err)
	return path, data, len(data) - len(record) - frame.Overhead
}

func flipped(data []byte, bit int) []byte {
	data = slices.Clone(data)
	data[bit/8] ^= 1 << (bit % 8)
	return data
}

func TestDamageBeforeGoodRecordsIsRefusedAndLeftAlone(t *testing.T) {
	path, data, last := threeBlocks(t)
	zeroed := slices.Clone(data)
	clear(zeroed[len(header):last])
	cases := [][]byte{zeroed, flipped(data[:len(data)-1], 8*(len(header)+2))}
	for bit := range 8 * frame.Overhead {
		cases = append(cases, flipped(data, 8*len(header)+bit))
	}
	for at := range last {
		cases = append(cases, flipped(data, 8*at+at%8))
	}
	for i, damaged := range cases {
		check(t, os.WriteFile(path, damaged, 0o600))
		_, _, err := Open(path, quiet)
		if !errors.Is(err, disk.ErrDamaged) || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), remedy) {
			t.Fatalf("case %d gave %v", i, err)
		}
		if left, _ := os.ReadFile(path); !bytes.Equal(left, damaged) {
			t.Fatalf("case %d changed the file", i)
		}
	}
}

func TestADamagedLastRecordIsKeptAside(t *testing.T) {
	path, data, last := threeBlocks(t)
	for name, damaged := range map[string][]byte{
		"length":   flipped(data, 8*(last+2)),
		"checksum": flipped(data, 8*(last+4)),
		"block":    flipped(data, 8*len(data)-1),
		"zeros":    append(slices.Clone(data[:last]), make([]byte, 100)...),
	} {
		check(t, os.WriteFile(path, damaged, 0o600))
		var log strings.Builder
		l, records, err := Open(path, slog.New(slog.NewTextHandler(&log, nil)))
		check(t, err)
		check(t, l.Close())
		_, copyPath, _ := strings.Cut(strings.TrimSpace(log.String()), "copy=")
		if kept, _ := os.ReadFile(copyPath); len(records) != 2 || !bytes.Equal(kept, damaged) {
			t.Errorf("%s: %d records, a copy of %d bytes, and the log %q", name, len(records), len(kept), &log)
		}
	}
}

func TestARecordInsideAnUnfinishedBlockIsNotDamage(t *testing.T) {
	path := filepath.Join(t.TempDir(), "redo.log")
	carrier := block(t, unsalted.Append(nil, []byte(block(t, nil))))
	reopen(t, path, carrier)
	check(t, os.Truncate(path, int64(len(header)+frame.Overhead+len(carrier)-1)))
	if got := reopen(t, path); len(got) > 0 {
		t.Errorf("got %q", got)
	}
}

func TestResetEmptiesTheLog(t *testing.T) {
	path := filepath.Join(t.TempDir(), "redo.log")
	reopen(t, path, "a long first record")
	l, _, err := Open(path, quiet)
	check(t, err)
	check(t, l.Reset())
	l.Append([]byte("kept"))
	check(t, l.Sync())
	l.Append([]byte("never synced"))
	if l.Size() != frame.Overhead+4 {
		t.Errorf("the size is %d", l.Size())
	}
	check(t, l.Close())
	if got := reopen(t, path); !slices.Equal(got, []string{"kept"}) {
		t.Fatalf("got %q", got)
	}
}

// Whatever follows the header, opening refuses it, or keeps a prefix that is its records written again.
func FuzzOpen(f *testing.F) {
	var seed Log
	seed.Append([]byte("one"))
	f.Add(append(seed.pending, seed.pending[:9]...))
	f.Add(make([]byte, 64))
	f.Fuzz(func(t *testing.T, data []byte) {
		path := filepath.Join(t.TempDir(), "redo.log")
		check(t, os.WriteFile(path, append([]byte(header), data...), 0o600))
		l, records, err := Open(path, quiet)
		if errors.Is(err, disk.ErrDamaged) {
			return
		}
		check(t, err)
		check(t, l.Close())
		var again Log
		for _, record := range records {
			again.Append(record)
		}
		kept, err := os.ReadFile(path)
		check(t, err)
		if strings.TrimPrefix(string(kept), header) != string(again.pending) || !bytes.HasPrefix(data, again.pending) {
			t.Fatalf("kept %x, and read %x", kept, again.pending)
		}
	})
}
