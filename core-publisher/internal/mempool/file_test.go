package mempool

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/frame"
)

func succeeds(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func asSaved(msgs ...*wire.MsgTx) (saved []Saved) {
	for _, msg := range msgs {
		saved = append(saved, Saved{msg.TxHash(), msg, epoch})
	}
	return saved
}

func sameSaved(a, b []Saved) bool {
	return slices.EqualFunc(a, b, func(a, b Saved) bool { return a.Msg.WitnessHash() == b.Msg.WitnessHash() && a.Time.Equal(b.Time) })
}

// openSaved returns the file, what it holds, and what opening it logged.
func openSaved(t testing.TB, path string) (*File, []Saved, string) {
	t.Helper()
	var log strings.Builder
	f, backlog, err := OpenFile(path, slog.New(slog.NewTextHandler(&log, nil)))
	succeeds(t, err)
	t.Cleanup(func() { succeeds(t, f.Close()) })
	return f, backlog.List(), log.String()
}

// sampleFile has four records: a, b, b's rival and that one's rival. states[i] is what the first i
// add up to, and they end at ends[i].
func sampleFile(t testing.TB) (data []byte, states [][]Saved, ends []int) {
	_, l := newPool(0, time.Now)
	coin, path := l.mint(), filepath.Join(t.TempDir(), "mempool.dat")
	txs := asSaved(spend(1, l.mint()), spend(1, coin), spend(2, coin), spend(3, coin))
	f, _, _ := openSaved(t, path)
	ends = []int{headerSize}
	for i, left := range [][]Saved{nil, nil, txs[1:2], txs[2:3]} {
		succeeds(t, f.Append(txs[i:i+1], left))
		ends = append(ends, int(f.End().size))
	}
	data, err := os.ReadFile(path)
	succeeds(t, err)
	return data, [][]Saved{nil, txs[:1], txs[:2], {txs[0], txs[2]}, {txs[0], txs[3]}}, ends
}

func TestAFileCutAtAnyByteGivesTheWholeSteps(t *testing.T) {
	data, states, ends := sampleFile(t)
	for size := headerSize; size <= len(data); size++ {
		whole, _ := slices.BinarySearch(ends, size+1)
		c := parseFile(data[:size])
		if c.damage != nil || int(c.end) != ends[whole-1] || !sameSaved(c.backlog.List(), states[whole-1]) {
			t.Fatalf("%d bytes gave %d transactions up to byte %d, and %v", size, c.backlog.Len(), c.end, c.damage)
		}
	}

	path := filepath.Join(t.TempDir(), "mempool.dat")
	succeeds(t, os.WriteFile(path, data[:len(data)-1], 0o600))
	f, _, _ := openSaved(t, path)
	succeeds(t, f.Append(nil, states[1]))
	if _, got, log := openSaved(t, path); !sameSaved(got, states[3][1:]) || log != "" {
		t.Errorf("a record after the cut gave %d transactions and %q", len(got), log)
	}
}

func TestDamageCostsOnlyItsRecord(t *testing.T) {
	data, states, ends := sampleFile(t)
	without := [][]Saved{nil, states[4][1:], states[4], states[4], states[3]}
	for i := range data {
		flipped := slices.Clone(data)
		flipped[i] ^= 2
		record, _ := slices.BinarySearch(ends, i+1)
		if c := parseFile(flipped); c.damage == nil || !sameSaved(c.backlog.List(), without[record]) {
			t.Fatalf("a flip at byte %d gave %d transactions and %v", i, c.backlog.Len(), c.damage)
		}
	}
}

func TestADamagedFileIsKeptAndReportedOnce(t *testing.T) {
	data, states, _ := sampleFile(t)
	data[headerSize+20] ^= 1
	path := filepath.Join(t.TempDir(), "mempool.dat")
	succeeds(t, os.WriteFile(path, data, 0o600))
	_, _, log := openSaved(t, path)
	_, name, _ := strings.Cut(strings.TrimSpace(log), "copy=")
	if kept, _ := os.ReadFile(name); !bytes.Equal(kept, data) || !strings.Contains(log, "file="+path) {
		t.Errorf("the copy has %d bytes, and the log is %q", len(kept), log)
	}
	if _, got, log := openSaved(t, path); !sameSaved(got, states[4][1:]) || log != "" {
		t.Errorf("the next start gave %d transactions and %q", len(got), log)
	}
}

// Saved transactions skip their scripts, so a sender must not be able to plant one.
func TestARecordInsideATransactionIsNotRead(t *testing.T) {
	_, l := newPool(0, time.Now)
	var planted bytes.Buffer
	succeeds(t, writeItems(&planted, 0, asSaved(spend(1, l.mint())), nil))
	carrier := spend(1, l.mint())
	carrier.AddTxOut(wire.NewTxOut(0, planted.Bytes()))
	path := filepath.Join(t.TempDir(), "mempool.dat")
	f, _, _ := openSaved(t, path)
	succeeds(t, f.Append(asSaved(carrier), nil))
	succeeds(t, os.Truncate(path, f.End().size-1))
	if _, got, log := openSaved(t, path); len(got) > 0 || log != "" {
		t.Errorf("got %d transactions and %q", len(got), log)
	}
}

func TestCompactKeepsWhatCameAfterItsMark(t *testing.T) {
	_, l := newPool(0, time.Now)
	path := filepath.Join(t.TempDir(), "mempool.dat")
	f, _, _ := openSaved(t, path)
	var large []Saved // more than a frame holds
	for range 2 * frame.MaxBody / 90_000 {
		large = append(large, asSaved(padded(spend(1, l.mint()), 90_000))...)
	}
	succeeds(t, f.Append(large, nil))
	if _, got, _ := openSaved(t, path); f.End().Wasteful() || !sameSaved(got, large) {
		t.Fatalf("%d of %d are read, and the end is %+v", len(got), len(large), f.End())
	}
	succeeds(t, f.Append(nil, large[2:]))
	at, late := f.End(), asSaved(spend(1, l.mint()), spend(1, l.mint()))
	if again, _, _ := openSaved(t, path); !at.Wasteful() || !again.End().Wasteful() {
		t.Fatalf("the end is %+v, and %+v when opened again", at, again.End())
	}
	succeeds(t, f.Append(late[:1], large[:1]))
	succeeds(t, f.Compact(at, large[:2]))
	succeeds(t, f.Append(late[1:], nil))
	if _, got, _ := openSaved(t, path); !sameSaved(got, slices.Concat(large[1:2], late)) || f.End().size > 200_000 || f.End().Wasteful() {
		t.Errorf("%d transactions are read, and the end is %+v", len(got), f.End())
	}
}

// The checksum is made right, so that changes reach the rest of the reader and then the pool.
func FuzzParseFile(f *testing.F) {
	data, _, ends := sampleFile(f)
	f.Add(slices.Concat(data[ends[1]+frame.Overhead:ends[2]], data[ends[2]+frame.Overhead:ends[3]]))
	f.Fuzz(func(t *testing.T, body []byte) {
		parseFile(append(header(0), body...))
		backlog := parseFile(frame.Salt(0).Append(header(0), body)).backlog
		again := bytes.NewBuffer(header(0))
		succeeds(t, writeItems(again, 0, backlog.List(), nil))
		if c := parseFile(again.Bytes()); c.damage != nil || !sameSaved(c.backlog.List(), backlog.List()) {
			t.Fatalf("it is written back as %x", again)
		}
		p, l := newPool(1<<30, func() time.Time { return epoch })
		l.mint()
		l.mint()
		for backlog.Len() > 0 {
			_, _, err := p.Restore(l, backlog.TakeNext())
			succeeds(t, err)
		}
	})
}
