package stream

import (
	"fmt"
	"sync/atomic"
)

// Writes shows the engine whether a stream is waiting for its client. A transport calls Begin and End
// around each write that may block. A nil Writes does nothing.
type Writes struct {
	count atomic.Uint32 // odd during a write

	// Only the watchdog writes these.
	lastSeen uint32
	stalled  atomic.Bool
}

// Begin comes before a write.
func (w *Writes) Begin() {
	if w != nil {
		w.count.Add(1)
	}
}

// End comes after it.
func (w *Writes) End() { w.Begin() }

func (w *Writes) inProgress() bool { return w.count.Load()%2 == 1 }

// Writes returns the stream's.
func (s *Stream) Writes() *Writes { return &s.writes }

// chargeStalls is for the watchdog. A stream that is in the same write as last time pays for its full
// buffers, and is ended if its owner's share has no room for them.
func (s *Stream) chargeStalls() {
	w := &s.writes
	count := w.count.Load()
	stalled := count%2 == 1 && count == w.lastSeen
	w.lastSeen = count
	switch {
	case stalled == w.stalled.Load() || s.life.ended():
		return
	case !stalled:
		s.life.memory.Return(stalledBytes)
	default:
		s.debug("the client is not reading")
		if err := s.life.memory.Borrow(stalledBytes); err != nil {
			s.End(fmt.Errorf("the client is not reading, and %w", err))
			return
		}
	}
	w.stalled.Store(stalled)
}
