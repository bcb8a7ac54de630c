package stream

import (
	"time"

	"github.com/satcast/satcast/edge-gateway/internal/control"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/schedule"
	"github.com/satcast/satcast/internal/wake"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

const (
	// minControlCost is what the smallest control counts for in the backlog, and minControlBytes in memory.
	minControlCost  = 256
	minControlBytes = 1 << 10
	// smallControl is the size up to which one is decoded and applied in no time worth sharing.
	smallControl = 8 << 10
	// byteCost is about what decoding takes.
	byteCost = 5 * time.Nanosecond
	// refusedBytePause holds a subject to 250 KB a second of large controls that are refused.
	refusedBytePause = 4 * time.Microsecond
)

// Control is a message from the client.
type Control struct {
	Msg *eventsv1.SubscribeControl
	// Size is its length on the wire.
	Size int
	// Garbled says why a frame could not be understood. Msg then has the frame's request id, and
	// an empty message of its type, as far as they could be read.
	Garbled error
}

// moves reports whether the control asks for something to be sent again, which one at a time may.
func (c Control) moves() bool {
	return c.Garbled == nil && (c.Msg.GetSetCursor().GetCursor() != nil || c.Msg.GetAssure() != nil)
}

// queued is a control with the place from which it applies: the head when it was read.
type queued struct {
	Control
	at record.Place
	// concurrent marks a SetCursor or Assure that was read before the last one's replay was over.
	concurrent bool
	// bytes is the memory that is set aside for it, until it has been answered.
	bytes int64
	// decoding says that it has only its place so far. The stream waits there.
	decoding bool
	// refused says why an Authenticate was.
	refused error
}

func (q *queued) cost() int { return max(q.Size, minControlCost) }

// queue holds the controls that the pump has not finished. Past its limit, Submit waits.
type queue struct {
	items          []*queued
	backlog, limit int           // in bytes
	room           chan struct{} // signalled when the backlog shrinks; nil until Submit first waits

	// The rest is the reader's own, and is about the control that is being read.
	expected bool // it is large, and has waited for that
	reserved int64
	// received is the last of items, from Received until Submit.
	received *queued
}

func (q *queue) first() *queued {
	if len(q.items) == 0 {
		return nil
	}
	return q.items[0]
}

// Expect says that the next control has at least that size, before more of it is read. A large one waits
// if its subject's last ones were refused.
func (s *Stream) Expect(size int) {
	if size > smallControl && !s.controls.expected {
		s.controls.expected = true
		s.life.client.AwaitDebt(s.life.ctx)
	}
}

// ChargeRefusal counts a control against its subject's next large ones. A transport calls it for one that it has
// read and will not submit. An upload that breaks off does not count, since a client must be able to resume at once.
func (s *Stream) ChargeRefusal(size int) {
	if size > smallControl {
		s.life.client.Wasted(time.Duration(size) * refusedBytePause)
	}
}

// Reserve sets aside that much memory in all for the next control: to read it, decode it and apply it. A
// transport calls it before it needs the memory, and waits meanwhile, so that its client does too. One
// goroutine calls Expect, Reserve, Received, Decode and Submit.
func (s *Stream) Reserve(bytes int64) error {
	more := bytes - s.controls.reserved
	if more <= 0 {
		return nil
	}
	if err := s.life.memory.Wait(s.life.ctx, more); err != nil {
		return err
	}
	s.controls.reserved = bytes
	return nil
}

// Received says that the next control's last byte has been read. It applies from here, however long it
// then waits for memory or a processor.
func (s *Stream) Received() {
	if s.controls.received != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.controls.received = &queued{at: s.engine.ring.Head().Place, decoding: true}
	s.controls.items = append(s.controls.items, s.controls.received)
}

// Yield is for a transport that has read a lot, and makes it wait for a turn. What never becomes a
// control, such as pings, would otherwise run outside the scheduler.
func (s *Stream) Yield() {
	var turn schedule.Turn
	_ = turn.Take(s.life.ctx, smallControl*byteCost) // an ended stream is about to be closed
	turn.End()
}

// Decode runs work on a control of that size, in a turn of the stream's if it is large.
func (s *Stream) Decode(size int, work func()) error {
	var turn schedule.Turn
	defer turn.End()
	if size > smallControl && turn.Take(s.life.ctx, time.Duration(size)*byteCost) != nil {
		return s.life.cause()
	}
	work()
	return nil
}

// Submit queues a control, and returns when there is room for the next.
func (s *Stream) Submit(c Control) error {
	s.Received()
	if err := s.Reserve(max(s.controls.reserved, minControlBytes) + control.Expansion(c.Msg)); err != nil {
		control.WipeSecrets(c.Msg)
		return err
	}
	var refused error
	if m := c.Msg.GetAuthenticate(); m != nil && c.Garbled == nil {
		refused = s.authenticate(m)
	}
	concurrent := c.moves() && s.cursors.moving.Swap(true)
	s.mu.Lock()
	if s.life.ended() {
		control.WipeSecrets(c.Msg) // Close may have been through the queue
	}
	item := s.controls.received
	item.Control, item.concurrent, item.refused, item.bytes, item.decoding = c, concurrent, refused, s.controls.reserved, false
	s.controls.received, s.controls.reserved, s.controls.expected = nil, 0, false
	s.controls.backlog += item.cost()
	s.mu.Unlock()
	s.wake()

	for room := s.full(); room != nil; room = s.full() {
		select {
		case <-room:
		case <-s.life.ctx.Done():
			return s.life.cause()
		}
	}
	return s.life.cause()
}

// full returns what to wait on while the backlog is over its bound, or nil.
func (s *Stream) full() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.controls.backlog <= s.controls.limit {
		return nil
	}
	if s.controls.room == nil {
		s.controls.room = make(chan struct{}, 1)
	}
	return s.controls.room
}

func (s *Stream) dequeue() {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := &s.controls
	control.WipeSecrets(q.items[0].Msg)
	q.backlog -= q.items[0].cost()
	s.life.memory.Return(q.items[0].bytes)
	q.items[0], q.items = nil, q.items[1:]
	wake.Up(q.room)
}

// dropControls is for those that will never be applied.
func (s *Stream) dropControls() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, item := range s.controls.items {
		control.WipeSecrets(item.Msg)
	}
}
