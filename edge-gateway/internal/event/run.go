package event

import (
	"slices"
	"sync"
)

// Format is a way in which a transport frames its events.
type Format int

// The formats.
const (
	WebSocket Format = iota
	SSE
	GRPC
	formats
)

// Run is events that every client gets all of or none of. They are framed together, at most once in each format, so
// that a client costs a write and nothing for each event. It is safe for concurrent use.
type Run struct {
	Events []*Event

	framed [formats]struct {
		once  sync.Once
		bytes []byte
		err   error
	}
}

// Framed returns the run in a format, which callers must not change. All callers give a format the same frame.
func (r *Run) Framed(format Format, frame func([]byte, *Event) ([]byte, error)) ([]byte, error) {
	f := &r.framed[format]
	f.once.Do(func() {
		for i := 0; i < len(r.Events) && f.err == nil; i++ {
			if f.bytes, f.err = frame(f.bytes, r.Events[i]); i == 0 {
				f.bytes = slices.Grow(f.bytes, (len(f.bytes)+1)*len(r.Events)) // they are alike
			}
		}
	})
	return f.bytes, f.err
}
