package console

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/internal/item"
	"github.com/satcast/satcast/internal/payment"
)

// till is a watch with a state, which a test gives its batches.
type till struct {
	*watcher
	t        *testing.T
	payments int
	ranges   map[string]client.Range
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openTill(t *testing.T, path string, results io.Writer, items ...string) *till {
	w := &watcher{Watch: &Watch{Confirmations: 2, State: path, Options: Options{JSON: true}}, out: Output{results, io.Discard}}
	for _, text := range items {
		w.items = append(w.items, item.Item{Text: text})
	}
	var err error
	w.file, w.state, err = openState(path)
	must(t, err)
	t.Cleanup(func() { _ = w.file.close() }) // a test may have done that
	must(t, w.flush())
	must(t, w.adoptItems())
	return &till{watcher: w, t: t, ranges: map[string]client.Range{}}
}

func newTill(t *testing.T) *till {
	return openTill(t, filepath.Join(t.TempDir(), "state"), io.Discard, "shop")
}

func (w *till) pay(n int, height uint32) {
	for range n {
		w.payments++
		id := payment.ID{Kind: payment.Received, Txid: payment.Hash{byte(w.payments), byte(w.payments >> 8)}}
		w.book.Match(payment.Payment{ID: id, Items: []string{"shop"}, Height: height, BlockHash: payment.Hash{byte(height)}})
	}
}

func (w *till) settle(tip uint32) {
	w.t.Helper()
	at := client.Checkpoint{Cursor: client.Cursor{Height: tip, BlockHash: client.Hash{1}}, Ranges: w.ranges}
	must(w.t, w.commit(at, w.book.Settle(tip)))
}

func (w *till) read() []byte {
	data, err := os.ReadFile(w.file.path)
	must(w.t, err)
	return data
}

func describeState(t *testing.T, s state) string {
	s.Format = 0
	data, err := json.Marshal(s)
	must(t, err)
	return string(data)
}

// wantSaved checks that the file, by itself, has all that the watch knows.
func (w *till) wantSaved() {
	w.t.Helper()
	s, err := parseState(w.read())
	must(w.t, err)
	if got, want := describeState(w.t, s), describeState(w.t, w.wholeState()); got != want {
		w.t.Fatalf("the file has\n%.2000s, want\n%.2000s", got, want)
	}
}

// written returns the bytes that a call wrote to the file, in which it may replace it at most once.
func (w *till) written(call func()) int64 {
	old, err := os.Open(w.file.path) // which keeps its inode from being used again
	must(w.t, err)
	defer old.Close()
	before, err1 := old.Stat()
	call()
	after, err2 := os.Stat(w.file.path)
	must(w.t, errors.Join(err1, err2))
	if os.SameFile(before, after) {
		return after.Size() - before.Size()
	}
	return after.Size()
}

func TestWhatIsWrittenIsInProportionToWhatChanged(t *testing.T) {
	for name, height := range map[string]uint32{"final": 1, "confirming": 100, "pending": 0} {
		w := newTill(t)
		for i := range maxDescriptors {
			w.ranges[fmt.Sprint("wallet ", i)] = client.Range{Watched: 1000}
		}
		w.pay(2000, height)
		w.settle(100)
		w.file.outdate() // as after a restart
		w.settle(100)
		var written int64
		for i := range uint32(60) {
			w.pay(1, 0)
			w.ranges["wallet 7"] = client.Range{Used: i, Watched: 1000}
			written += w.written(func() { w.settle(100) })
		}
		if written > 60*1000 {
			t.Errorf("beside %s ones, 60 payments wrote %d bytes", name, written)
		}
		w.wantSaved()
	}
}

func TestTheFileFollowsTheWatchAndStaysSmall(t *testing.T) {
	w := newTill(t)
	for tip := uint32(1); tip < 120; tip++ {
		w.pay(2, tip)
		w.pay(1, 0)
		if tip%7 == 0 {
			must(t, w.book.Rewind(tip-2))
			delete(w.ranges, "wallet 1")
		}
		w.ranges[fmt.Sprint("wallet ", tip%3)] = client.Range{Used: tip}
		w.settle(tip)
		w.wantSaved()
	}
	w.settle(60 + payment.Memory)
	w.wantSaved()
	for range 600 {
		w.settle(60 + payment.Memory)
		if size, whole := len(w.read()), int(w.file.saved.Size()); size > whole+max(whole, minUpdates) {
			t.Fatalf("the file has grown from %d to %d bytes", whole, size)
		}
	}
}

// A crash, a full disk and a copy all leave the start of the file.
func TestAFileThatIsCutAnywhereLosesNoLine(t *testing.T) {
	var printed bytes.Buffer
	w := openTill(t, filepath.Join(t.TempDir(), "state"), &printed, "shop")
	w.settle(1)
	start := len(w.read())
	for range 3 {
		w.pay(1, 0)
		w.settle(1)
	}
	data, lines := w.read(), strings.SplitAfter(printed.String(), "\n")
	for end := start; end <= len(data); end++ {
		// Each payment has two updates: one before its line is printed, and one after.
		updates := bytes.Count(data[start:min(end+1, len(data))], []byte{'\n'})
		for _, tail := range []string{"", "\x00\x00\x00\n"} {
			if tail != "" && end < len(data) && data[end] == '\n' {
				continue
			}
			s, err := parseState(append(slices.Clip(data[:end]), tail...))
			if err != nil || len(s.Book.Payments) != (updates+1)/2 || len(s.Unprinted) != updates%2 {
				t.Fatalf("with %d whole updates it has %+v: %v", updates, s, err)
			}
		}
	}

	path := filepath.Join(t.TempDir(), "copy")
	must(t, os.WriteFile(path, data[:len(data)-5], 0o600))
	printed.Reset()
	again := openTill(t, path, &printed, "shop")
	if printed.String() != lines[2] {
		t.Errorf("a restart printed %q, want %q", &printed, lines[2])
	}
	again.settle(1)
	again.settle(2)
	again.wantSaved()

	if _, err := parseState(bytes.Replace(data, []byte(`"seq":1`), []byte(`"seq":7`), 1)); !errors.Is(err, errDamagedState) {
		t.Errorf("a damaged update gave %v", err)
	}
}

func TestAFileThatIsMovedOrRestoredUnderAWatchIsWrittenWhole(t *testing.T) {
	w := newTill(t)
	w.settle(1)
	backup := w.read()
	for _, meddle := range []func() error{
		func() error { return os.Rename(w.file.path, w.file.path+".bak") },
		func() error { return os.WriteFile(w.file.path, backup, 0o600) },
	} {
		w.pay(1, 0)
		w.settle(1)
		must(t, meddle())
		w.pay(1, 0)
		w.settle(1)
		w.wantSaved()
	}
}

// The file was written by the first release's watch, which was stopped by a closed pipe.
func TestAFileOfFormat1OpensWhole(t *testing.T) {
	data, err := os.ReadFile("testdata/state-format-1.json")
	must(t, err)
	old, err := parseState(data)
	must(t, err)
	if got, _ := json.Marshal(old); string(got)+"\n" != string(data) || len(old.Unprinted) == 0 || len(old.Checkpoint.Ranges) == 0 {
		t.Fatalf("it was read as\n%s", got)
	}
	path := filepath.Join(t.TempDir(), "state")
	must(t, os.WriteFile(path, data, 0o600))
	var printed strings.Builder
	w := openTill(t, path, &printed, old.Items...)
	w.settle(old.Checkpoint.Cursor.Height)
	w.wantSaved()
	if n := strings.Count(printed.String(), "\n"); n != len(old.Unprinted) || len(w.book.Snapshot().Payments) != len(old.Book.Payments) {
		t.Errorf("it printed %s, and kept %+v", &printed, w.book.Snapshot())
	}
}
