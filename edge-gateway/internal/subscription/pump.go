package subscription

import (
	"time"

	"github.com/satcast/satcast/edge-gateway/internal/event"
	"github.com/satcast/satcast/edge-gateway/internal/ring"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// batchSize is how many records, or rescan matches, are sent before the pump looks at its other work.
const batchSize = 64

// wake starts a pump if there is work and no pump. Whatever makes work calls it afterwards; a
// running pump looks again, under the same lock, before it stops.
func (s *Subscription) wake() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sink != nil && !s.pumping && s.ctx.Err() == nil && s.dueLocked() {
		s.pumping = true
		s.workers.Go(s.pump)
	}
}

// pump works until there is nothing to do.
func (s *Subscription) pump() {
	for s.ctx.Err() == nil {
		if err := s.step(); err != nil {
			s.end(err)
		}
		if s.busy() {
			continue
		}
		s.flush()
		if s.rest() {
			return
		}
	}
}

func (s *Subscription) busy() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.dueLocked()
}

func (s *Subscription) rest() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pumping = s.dueLocked()
	return !s.pumping
}

// dueLocked reports whether a step would get anywhere.
func (s *Subscription) dueLocked() bool {
	head := s.hub.ring.Head()
	next := s.controls.first()
	switch {
	case s.catchUpDue(), s.searchDue(), s.rescan != nil && len(s.rescan.out) > 0, s.reanchor != nil && s.reached(s.reanchor.at):
		return true
	case next != nil && s.reached(next.at):
		return !s.hub.router.Busy()
	case head.Era != s.place.Era:
		return true
	case head.Seq == s.place.Seq:
		return false
	}
	eager := next != nil || s.reanchor != nil || s.adrift() || head.Newest(s.interest()) > s.place.Seq
	if s.watcher == nil {
		return eager
	}
	return s.watcher.Due(s.place, eager)
}

func (s *Subscription) reached(at ring.Place) bool { return s.place.Compare(at) >= 0 }

// arrive makes the place's tip exact, for a control that was read at a place that has been reached.
// A place beyond that one was got by falling off the ring, and is exact already.
func (s *Subscription) arrive(at ring.Place) {
	if s.place.Compare(at) == 0 {
		s.place = at
	}
}

// interest returns the categories whose records must be read, hit or not.
func (s *Subscription) interest() event.Categories {
	switch {
	case s.unknown > s.place.Seq, len(s.scanKeys()) > 0, s.mask&event.Tweaks != 0 && s.req.Tweaks.Mempool:
		return s.mask | event.Chain | event.Mempool
	case s.ledger != nil, s.set != nil && s.set.FollowsChain(), s.mask&event.Tweaks != 0:
		return s.mask | event.Chain
	}
	return s.mask
}

// step catches up, applies one control, or sends one batch.
func (s *Subscription) step() error {
	if s.catchUpDue() {
		return s.catchUp()
	}
	if s.searchDue() {
		if err := s.searchFor(s.set.TakeSought()); err != nil {
			return err
		}
	}
	if err := s.sendRescanned(); err != nil {
		return err
	}
	// Read together, so that no control can turn up with a place before this head.
	s.mu.Lock()
	limit, next := s.hub.ring.Head().Place, s.controls.first()
	s.mu.Unlock()

	if r := s.reanchor; r != nil {
		if s.reached(r.at) {
			s.arrive(r.at)
			return s.finishReanchor()
		}
		limit = earlier(limit, r.at)
	}
	if next != nil {
		if s.reached(next.at) {
			if s.hub.router.Busy() {
				return nil
			}
			s.arrive(next.at)
			defer s.dequeue()
			return s.apply(next)
		}
		limit = earlier(limit, next.at)
	}
	return s.advance(limit)
}

func earlier(a, b ring.Place) ring.Place {
	if b.Compare(a) < 0 {
		return b
	}
	return a
}

// advance sends a batch of the records up to limit, as far as the shards have answered.
func (s *Subscription) advance(limit ring.Place) error {
	through := limit.Seq
	var hits []uint32
	if s.watcher != nil {
		stop := s.watcher.Next(s.place)
		s.unknown = max(s.unknown, stop.Unknown)
		if stop.Seq <= through {
			through, hits = stop.Seq, stop.Hits
		}
	}
	var buf [batchSize]*ring.Entry
	batch := s.hub.ring.Read(s.place, through, s.interest(), buf[:0])
	if gone := through <= batch.Tail.Seq; batch.Missed || (gone && hits != nil) {
		if s.ledger != nil {
			return s.skipTo(limit) // at the tail it would fall off again while it catches up
		}
		return s.skipTo(batch.Tail)
	} else if gone {
		s.place.Seq = max(s.place.Seq, through) // the records were of no interest
	}
	for _, entry := range batch.Entries {
		var own []uint32
		if entry.End.Seq == through {
			own = hits
		}
		if entry.Reorg {
			s.setAdrift()
		}
		if err := s.deliver(entry, own); err != nil {
			return err
		}
		if len(own) > 0 {
			s.hub.metrics.matchLatency.Observe(time.Since(entry.Arrived).Seconds())
		}
		s.place.Point = entry.End
		if s.followEntry(); entry.Reorg && s.adrift() {
			break
		}
	}
	return nil
}

// skipTo gives up the records before a place, and says so: with Lagged, or by the Rewound of a catch-up.
func (s *Subscription) skipTo(to ring.Place) error {
	dropped, reason := to.Seq-min(s.place.Seq, to.Seq), lagSlow
	if to.Era != s.place.Era {
		s.unknown, reason = 0, lagGap
	}
	if to.Instance != s.place.Instance {
		s.sinceSeq, dropped, reason = 0, to.Seq, lagNewRun
	}
	s.setAdrift()
	s.place = to
	s.forgetScans()
	if s.ledger == nil {
		s.send(s.lagged(reason, uint64(dropped)))
	}
	s.statusKnown = false
	s.sendStanding()
	return s.replaceConfirmations()
}

func (s *Subscription) lagged(reason lagReason, dropped uint64) *event.Event {
	s.hub.metrics.lagged.WithLabelValues(string(reason)).Inc()
	return s.hub.cfg.Stamper.Synthetic(&eventsv1.NodeEvent{Cursor: s.resume, Body: &eventsv1.NodeEvent_Lagged{
		Lagged: &eventsv1.Lagged{DroppedCount: max(dropped, 1), ResumeCursor: s.resume},
	}})
}
