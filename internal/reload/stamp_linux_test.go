package reload

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// watched is a polled file in the layout of a Kubernetes volume.
type watched struct {
	Poller
	t              *testing.T
	dir, path      string
	reads, applied int
	fault          error
}

var longAgo = time.Unix(1_000_000, 0)

func newWatched(t *testing.T) *watched {
	w := &watched{t: t, dir: t.TempDir()}
	w.path = w.at("tokens")
	check(t, os.Mkdir(w.at("1"), 0o700), os.Mkdir(w.at("2"), 0o700), os.Symlink("1", w.at("..data")), os.Symlink("..data/tokens", w.path))
	w.write("1/tokens", "old")
	w.write("2/tokens", "new")
	w.Paths, w.Steady, w.Apply = []string{w.path, ""}, true, func([]File) { w.applied++ }
	w.Read = func() []File {
		w.reads++
		data, err := os.ReadFile(w.path)
		if info, _ := os.Stat(w.path); info != nil && info.Mode().Perm() != 0o600 {
			err = errors.New("others can read it")
		}
		return []File{{data, errors.Join(err, w.fault)}}
	}
	w.First()
	return w
}

func (w *watched) at(name string) string { return filepath.Join(w.dir, name) }

// write leaves each file with the same time of modification.
func (w *watched) write(name, text string) {
	check(w.t, os.WriteFile(w.at(name), []byte(text), 0o600), os.Chtimes(w.at(name), longAgo, longAgo))
}

// poll needs a synctest bubble.
func (w *watched) poll(n int) {
	for range n {
		time.Sleep(time.Second / 2)
		w.Poll()
	}
}

// rest polls until the file is no longer read. The file system's clock is not the bubble's, so it
// also waits for that one to tick.
func (w *watched) rest() {
	w.poll(10)
	file, _ := stampOf(w.path)
	for now := (stamp{}); now.changed <= file.changed; now, _ = stampOf(w.at("clock")) {
		w.write("clock", "")
	}
	before := w.reads
	if w.poll(100); w.reads > before {
		w.t.Fatalf("an unchanged file was read %d times", w.reads-before)
	}
}

func TestAFileAtRestIsNotReadUntilItChanges(t *testing.T) {
	for name, change := range map[string]func(*watched){
		"a rewrite of the same size and time": func(w *watched) { w.write("1/tokens", "new") },
		"a rename over it":                    func(w *watched) { check(w.t, os.Rename(w.at("2/tokens"), w.at("1/tokens"))) },
		"a swap of the link":                  func(w *watched) { check(w.t, os.Symlink("2", w.at("..new")), os.Rename(w.at("..new"), w.at("..data"))) },
		"other permissions":                   func(w *watched) { check(w.t, os.Chmod(w.path, 0o644)) },
		"its removal":                         func(w *watched) { check(w.t, os.Remove(w.at("1/tokens"))) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWatched(t)
				w.rest()
				change(w)
				if w.poll(2); w.applied != 1 {
					t.Errorf("it was applied %d times", w.applied)
				}
			})
		})
	}
}

// A page that is mapped and dirty takes writes without a new stamp, as a coarse file system does.
func TestARewriteWithinOneTickIsSeen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWatched(t)
		file, err := os.OpenFile(w.path, os.O_RDWR, 0)
		check(t, err)
		defer file.Close()
		page, err := syscall.Mmap(int(file.Fd()), 0, 3, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
		check(t, err)
		defer func() { check(t, syscall.Munmap(page)) }()
		for i, text := range []string{"one", "two", "six"} {
			copy(page, text)
			if w.poll(5); w.applied != i+1 {
				t.Fatalf("%d of %d writes were seen", w.applied, i+1)
			}
		}
		w.rest()
	})
}

func TestAReadThatFailsIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWatched(t)
		w.rest()
		w.fault = syscall.EIO
		w.Reload()
		w.poll(100)
		w.fault = nil
		if w.poll(2); w.applied != 2 {
			t.Errorf("it was applied %d times", w.applied)
		}
	})
}
