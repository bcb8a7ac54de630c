package stream

import (
	"time"

	"github.com/satcast/satcast/internal/record"
)

// batchSize is how many records, or rescan matches, are sent before the pump looks at its other work.
const batchSize = 64

// wake starts a pump if there is work and no pump. Whatever makes work calls it afterwards; a
// running pump looks again, under the same lock, before it stops.
func (s *Stream) wake() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wakeLocked()
}

func (s *Stream) wakeLocked() {
	if s.out.sink != nil && !s.pumping && !s.life.ended() && !s.restLocked() && s.dueLocked() {
		s.heeds.Store(0) // the pump looks again when it ends
		s.pumping, s.arrears = true, arrears{s.engine.ring.Head().Offset(), time.Now()}
		s.workers.Add(1)
		s.life.client.Go(s.pump)
	}
}

// pump works until there is nothing to do.
func (s *Stream) pump() {
	defer s.workers.Done()
	for !s.life.ended() {
		if err := s.step(); err != nil {
			s.fail(err)
		}
		if !s.busy() {
			break
		}
		s.out.pace()
	}
	s.out.flush()
	s.life.client.EndJob()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.pumping, s.arrears = false, arrears{}
	s.wakeLocked()
}

// fail ends the stream, after the events that came before the failure.
func (s *Stream) fail(cause error) {
	s.out.flush()
	s.End(cause)
}

// restLocked tells the dispatcher what the stream waits for. It reports whether that is only for something new: a
// control, an era, a record of interest or a hit. If so, no step is due.
func (s *Stream) restLocked() (rests bool) {
	interest := s.interest()
	s.heeds.Store(uint64(interest)) // first, so that whatever comes from now on is seen either below or by the dispatcher
	head, w := s.engine.ring.Head(), s.watches
	rests = head.Era == s.read.Era && head.Newest(interest) <= s.read.Seq && s.controls.first() == nil && s.cursors.waiting == nil &&
		(w == nil || w.rescan == nil && w.tracker.Settled() && !w.watcher.HasNews(s.read))
	if !rests {
		s.heedEveryPoke()
	}
	return rests
}

func (s *Stream) heedEveryPoke() { s.heeds.Store(anyPoke) }

func (s *Stream) busy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.dueLocked()
}

// dueLocked reports whether a step would get anywhere.
func (s *Stream) dueLocked() bool {
	head, next, move, w := s.engine.ring.Head(), s.controls.first(), s.cursors.waiting, s.watches
	switch {
	case w != nil && w.due(), move != nil && s.reached(move.at):
		return true
	case next != nil && s.reached(next.at):
		return !next.decoding && !s.engine.router.Busy()
	case head.Era != s.read.Era:
		return true
	case head.Seq == s.read.Seq:
		return false
	}
	// There are records to read. That is worth it if one is of interest, or if something waits for a later place.
	eager := next != nil || move != nil || s.phase().CatchingUp() || head.Newest(s.interest()) > s.read.Seq
	if w == nil {
		return eager
	}
	return w.watcher.Due(s.read, eager)
}

func (s *Stream) reached(at record.Place) bool { return s.read.Compare(at.Offset()) >= 0 }

// step lets the tracker work, applies one control, or sends one batch.
func (s *Stream) step() error {
	if w := s.watches; w != nil {
		if w.tracker.Due() {
			defer s.doing(ForHistory)()
			return w.tracker.Work(s.life.ctx)
		}
		if err := s.sendRescanned(); err != nil {
			return err
		}
	}
	// Read together, so that no control can turn up with a place before this head.
	s.mu.Lock()
	limit, next := s.engine.ring.Head().Place, s.controls.first()
	decoding := next != nil && next.decoding
	s.mu.Unlock()

	if move := s.cursors.waiting; move != nil {
		if s.reached(move.at) {
			s.cursors.waiting = nil
			defer s.doing(ForHistory)()
			return s.finishMove(move)
		}
		limit = earlier(limit, move.at)
	}
	if next != nil {
		if s.reached(next.at) {
			if decoding || s.engine.router.Busy() {
				return nil
			}
			defer s.dequeue()
			defer s.doing(ForControl)()
			return s.apply(next)
		}
		limit = earlier(limit, next.at)
	}
	return s.advance(limit)
}

func earlier(a, b record.Place) record.Place {
	if b.Offset().Compare(a.Offset()) < 0 {
		return b
	}
	return a
}
