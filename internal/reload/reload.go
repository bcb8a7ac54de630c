// Package reload notices that files have changed. It decides by their contents, and stops reading
// those only while the file system vouches that nothing has touched them.
package reload

import (
	"bytes"
	"fmt"
	"slices"
	"sync"
	"time"
)

// File is the outcome of reading one.
type File struct {
	Data []byte
	Err  error
}

func same(a, b []File) bool {
	return slices.EqualFunc(a, b, func(a, b File) bool {
		return bytes.Equal(a.Data, b.Data) && fmt.Sprint(a.Err) == fmt.Sprint(b.Err)
	})
}

// Poller hands over each state of some files once, whether it is good or bad. It is safe for
// concurrent use, and its calls of Apply never overlap.
type Poller struct {
	// Paths names all the files that Read reads. Without them, each Poll reads.
	Paths []string
	Read  func() []File
	Apply func([]File)
	// Steady makes Poll wait until it has read the same twice running. It is for a file of which a
	// part, read while the rest is being written, could pass for the whole.
	Steady bool

	mu      sync.Mutex // It comes before any lock that Apply takes.
	applied []File     // what was last handed over
	polled  []File     // what Poll last read
	rest    rest
}

// First returns the files for the caller to start with. Apply gets them only once they change.
func (p *Poller) First() []File {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.applied = p.Read()
	return p.applied
}

// Reload applies the files as they are now, changed or not.
func (p *Poller) Reload() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.applied, p.rest = p.Read(), rest{}
	p.Apply(p.applied)
}

// Poll applies the files if they have changed.
func (p *Poller) Poll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	stamps := stampsOf(p.Paths)
	if p.rest.proven && p.rest.has(stamps) {
		return
	}
	began := time.Now()
	files := p.Read()
	repeated := same(files, p.polled)
	p.polled = files
	// An error may pass without a change to the file.
	failed := slices.ContainsFunc(files, func(f File) bool { return f.Err != nil })
	if repeated && !failed && p.rest.has(stamps) {
		p.rest.proven = began.Sub(p.rest.since) >= coarsestTick
	} else {
		p.rest = rest{stamps: stamps, since: began}
	}
	if (repeated || !p.Steady) && !same(files, p.applied) {
		p.applied = files
		p.Apply(files)
	}
}
