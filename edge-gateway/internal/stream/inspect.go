package stream

import (
	"errors"
	"iter"
	"time"

	"github.com/satcast/satcast/edge-gateway/internal/ring"
	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/internal/record"
)

// ErrOperator ends a stream with a code that says to try again.
var ErrOperator = errors.New("an operator has ended the stream")

// Wait is what a stream is waiting for.
type Wait uint32

// The first three are also what a pump says of its own work.
const (
	ForProcessor Wait = iota // or it has one, and is delivering
	ForControl               // a control's memory, quota or derivation
	ForHistory               // a replay, a catch-up or a rescan
	ForClient
	ForShards
	ForNode // to be in sync, or to reach the client's cursor
	ForEvents
	ForOpening // its request, or the place of its cursor
)

func (w Wait) String() string {
	return [...]string{"processor", "control", "history", "client", "shards", "node", "events", "opening"}[w]
}

// Info is what an operator may know of a stream. It has nothing that the client watches or has sent.
type Info struct {
	tenant.Identity
	ID        ID
	Transport Transport
	Address   string
	Opened    time.Time
	Watches   uint64

	Waiting Wait
	// LagEvents is how many of the log's events it has yet to get through, and Lag for how long the first has been due.
	LagEvents uint64
	Lag       time.Duration

	Sent             uint64
	Lagged, Refusals uint32

	// These are zero while it is open. Reason is the label in the metrics.
	Ended         time.Time
	Reason, Cause string
}

// arrears is the first of the log that a stream has yet to get through, and since when that has been due.
type arrears struct {
	after record.Offset
	since time.Time // zero if nothing is due
}

// noteArrears is the pump's, before each batch. A record that is not owed to the client is read only for its place.
func (s *Stream) noteArrears(first *ring.Entry, owed bool) {
	due := arrears{first.Start(), first.Arrived}
	if !owed {
		due = arrears{first.End.Offset(), time.Now()}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.arrears = due
}

// Open yields the open streams, each as it stands when its turn comes.
func (e *Engine) Open() iter.Seq[Info] {
	return func(yield func(Info) bool) {
		for _, s := range e.streams.list(nil) {
			if !s.life.ended() && !yield(s.inspect()) {
				return
			}
		}
	}
}

// Use yields the tenant and the watches of each open stream, for less than Open takes.
func (e *Engine) Use() iter.Seq2[string, uint64] {
	return func(yield func(string, uint64) bool) {
		for _, s := range e.streams.list(nil) {
			if !s.life.ended() && !yield(s.life.session.Tenant(), s.entries.Load()) {
				return
			}
		}
	}
}

// End ends a stream, and returns how it stood. It also finds one that has ended lately.
func (e *Engine) End(id ID) (_ Info, found bool) {
	for _, s := range e.streams.list(nil) {
		if s.life.id == id {
			s.End(ErrOperator)
			s.life.noted.Wait()
		}
	}
	for info := range e.Ended() {
		if info.ID == id {
			return info, true
		}
	}
	return Info{}, false
}

func (s *Stream) inspect() Info {
	info := Info{Identity: s.life.session.Identity(), ID: s.life.id, Transport: s.transport, Address: s.life.address, Opened: s.life.opened}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.out.sink == nil {
		info.Waiting = ForOpening
		return info
	}
	totals := &s.out.totals
	info.Watches, info.Sent, info.Lagged, info.Refusals = s.entries.Load(), totals.sent.Load(), totals.lagged.Load(), totals.refusals.Load()

	var due arrears
	if info.Waiting, due = s.waitingLocked(); !due.since.IsZero() {
		head := s.engine.ring.Head()
		if info.Lag, info.LagEvents = time.Since(due.since), uint64(head.Seq); head.Era == due.after.Era {
			info.LagEvents -= uint64(min(head.Seq, due.after.Seq))
		}
	}
	return info
}

// waitingLocked goes by the shards' answers and not by the place of a stream that has no pump, since an idle
// stream does not move past records that are of no interest to it.
func (s *Stream) waitingLocked() (Wait, arrears) {
	switch {
	case s.writes.inProgress():
		return ForClient, s.arrears
	case s.pumping:
		return Wait(s.task.Load()), s.arrears
	}
	next, w := s.controls.first(), s.watches
	if w != nil {
		answered := w.watcher.Answered()
		if since := s.engine.ring.Arrival(answered); !since.IsZero() {
			return ForShards, arrears{answered, since}
		}
	}
	switch {
	case s.cursors.waiting != nil, s.phase().CatchingUp():
		return ForNode, s.stoppedAt(s.read)
	case next != nil && next.decoding:
		return ForControl, s.stoppedAt(next.at.Offset())
	case next != nil:
		return ForShards, s.stoppedAt(next.at.Offset())
	case w != nil && w.rescan != nil:
		return ForHistory, arrears{}
	}
	return ForEvents, arrears{}
}

func (s *Stream) stoppedAt(at record.Offset) arrears { return arrears{at, s.engine.ring.Arrival(at)} }

// doing names the pump's work, until the caller calls done.
func (s *Stream) doing(work Wait) (done func()) {
	s.task.Store(uint32(work))
	return func() { s.task.Store(uint32(ForProcessor)) }
}
