package console

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/satcast/satcast/internal/payment"
)

// earlier is how much an output holds before a test. It is a hole, and far above any other file of
// the process, which the limit on sizes applies to as well.
const earlier = 1 << 26

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// withRoom runs a command while no file can grow beyond that size.
func withRoom(t *testing.T, size uint64, command func() error) error {
	var old syscall.Rlimit
	check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &old))
	check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: old.Max}))
	defer func() { check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &old)) }()
	return command()
}

// redirect opens a file as a shell's >> does, or with no flags its >. What it holds ends in last.
func redirect(t *testing.T, flags int, last string) (out *os.File, path string) {
	path = filepath.Join(t.TempDir(), "payments.json")
	file, err := os.Create(path)
	check(t, err)
	_, err = file.WriteAt([]byte(last), earlier-int64(len(last)))
	check(t, err)
	check(t, file.Close())
	fd, err := syscall.Open(path, os.O_WRONLY|flags, 0)
	check(t, err)
	out = os.NewFile(uintptr(fd), "/dev/stdout")
	t.Cleanup(func() { out.Close() })
	if flags == 0 {
		_, err = out.Seek(0, io.SeekEnd)
		check(t, err)
	}
	return out, path
}

// printed returns what an output has gained.
func printed(t *testing.T, path string) string {
	file, err := os.Open(path)
	check(t, err)
	defer file.Close()
	data, err := io.ReadAll(io.NewSectionReader(file, earlier, 1<<20))
	check(t, err)
	return string(data)
}

func wantFull(t *testing.T, err error, path string) {
	t.Helper()
	if want := "cannot write " + path + ": file too large; make room for it, and run the same command again"; fmt.Sprint(err) != want {
		t.Errorf("got %q, want %q", err, want)
	}
}

// owingWatch returns a command whose state has two lines still to print, and those lines.
func owingWatch(t *testing.T) (w *Watch, follow func(io.Writer) error, lines []string) {
	txid, saved := payment.Hash{1}, savedState()
	saved.Items, saved.Checkpoint.Cursor.Height = []string{txid.String()}, farTip
	for i, status := range []payment.Status{payment.Pending, payment.Final} {
		r := payment.Report{Seq: uint64(i + 1), Status: status, Payment: payment.Payment{ID: payment.ID{Kind: payment.Transaction, Txid: txid}, Items: saved.Items}}
		line, err := json.Marshal(r)
		check(t, err)
		saved.Unprinted, lines = append(saved.Unprinted, r), append(lines, string(line)+"\n")
	}
	w = &Watch{
		Items: saved.Items, Confirmations: 1, Gap: 1, State: filepath.Join(t.TempDir(), "state"),
		Options: Options{Server: []string{serveFarAhead(t)}, JSON: true},
	}
	check(t, (&stateFile{path: w.State}).save(saved))
	return w, func(results io.Writer) error {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		return w.Follow(ctx, Output{results, untilWatching(stop)})
	}, lines
}

func TestAFullDiskCostsAWatchNoLine(t *testing.T) {
	for _, flags := range []int{os.O_APPEND, 0} {
		for _, fits := range []int{0, 1, 100} { // bytes of the last line
			_, follow, lines := owingWatch(t)
			out, path := redirect(t, flags, "\n")
			wantFull(t, withRoom(t, uint64(earlier+len(lines[0])+fits), func() error { return follow(out) }), path)
			check(t, follow(out))
			if got, want := printed(t, path), lines[0]+lines[0]+lines[1]; got != want {
				t.Errorf("with room for %d bytes, got\n%q, want\n%q", fits, got, want)
			}
		}
	}
}

func TestAFullDiskLeavesTheStateAlone(t *testing.T) {
	w, follow, lines := owingWatch(t)
	// The limit has to stay above the test's other files, so the state is made larger than those.
	file, saved, err := openState(w.State)
	check(t, err)
	saved.Network = strings.Repeat("n", 1<<20)
	check(t, file.save(saved))
	check(t, file.close())

	wantFull(t, withRoom(t, 1<<20, func() error { return follow(io.Discard) }), w.State)
	var results strings.Builder
	_ = follow(&results) // It prints what it owes before it finds the network wrong.
	if got := results.String(); got != lines[0]+lines[1] {
		t.Errorf("a restart printed %q", got)
	}
}

func TestAnUnfinishedLineIsEndedFirst(t *testing.T) {
	_, follow, lines := owingWatch(t)
	out, path := redirect(t, os.O_APPEND, `{"seq":1,"sta`)
	check(t, follow(out))
	if got := printed(t, path); got != "\n"+lines[0]+lines[1] {
		t.Errorf("got %q", got)
	}
}

func TestAFullDiskLeavesNoPartOfATailsLine(t *testing.T) {
	for _, asJSON := range []bool{true, false} {
		tail := Tail{Categories: []string{"chain"}, Options: Options{Server: []string{serveFarAhead(t)}, JSON: asJSON}}
		out, path := redirect(t, os.O_APPEND, "\n")
		wantFull(t, withRoom(t, earlier+20, func() error { return tail.Follow(t.Context(), Output{out, io.Discard}) }), path)
		if got := printed(t, path); got != "" {
			t.Errorf("it left %q", got)
		}
	}
}
