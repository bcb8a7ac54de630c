package stream

import (
	"time"

	"github.com/satcast/satcast/edge-gateway/internal/event"
	"github.com/satcast/satcast/edge-gateway/internal/ring"
	"github.com/satcast/satcast/internal/limit"
	"github.com/satcast/satcast/internal/record"
)

// wireBytes is about what a mempool event takes in JSON.
const wireBytes = 400

// interest returns the categories whose records must be read, whether or not a shard has a hit in them.
func (s *Stream) interest() event.Categories {
	if s.watches == nil {
		return s.firehose.interest()
	}
	return s.firehose.interest() | s.watches.interest(s.read)
}

// advance delivers a batch of the records up to limit, as far as the shards have answered.
func (s *Stream) advance(limit record.Place) error {
	through, hits := limit.Seq, []uint32(nil)
	if s.watches != nil {
		through, hits = s.watches.nextStop(s.read, limit.Seq)
	}
	var buf [batchSize]*ring.Entry
	interest := s.interest()
	entries, batch := s.engine.ring.Read(s.read, through, interest, buf[:0])
	evicted := through <= batch.Tail.Seq
	switch {
	case batch.Missed || evicted && hits != nil:
		if s.phase().Assured() {
			return s.skip(limit) // at the tail it would fall off again while it catches up
		}
		return s.skip(batch.Tail)
	case evicted && through == limit.Seq: // the records were of no interest
		s.reach(limit)
	case evicted:
		s.read.Seq = max(s.read.Seq, through)
	}
	if len(entries) > 0 {
		first := entries[0]
		s.noteArrears(first, hits != nil || first.Has(interest))
	}
	for _, entry := range entries {
		var own []uint32
		if entry.End.Seq == through {
			own = hits
		}
		if err := s.deliver(entry, own); err != nil {
			return err
		}
		if entry.Reorg && s.phase().CatchingUp() {
			break
		}
		s.out.pace()
	}
	return nil
}

// deliver sends a record's firehose events, each followed by what it means for the watches. Hits are
// the indexes of the transactions that may match, in order.
func (s *Stream) deliver(entry *ring.Entry, hits []uint32) error {
	w := s.watches
	if w != nil && entry.Reorg {
		w.tracker.Reorg()
	}
	if bytes := wireBytes * int64(len(entry.Events)); bytes > limit.SocketBytes && s.firehose.mask&event.Mempool != 0 {
		s.slack.Widen(bytes)
	}
	for rest := entry.Events; len(rest) > 0; {
		var err error
		if run := rest[0].Confirmations; run != nil && rest[0].Seq > s.firehose.sinceSeq {
			err, rest = s.deliverConfirmations(rest[:len(run.Events)]), rest[len(run.Events):]
		} else {
			err, rest = s.deliverItem(&rest[0], hits), rest[1:]
		}
		if err != nil {
			return err
		}
	}
	if len(hits) > 0 {
		s.engine.metrics.matchLatency.Observe(time.Since(entry.Arrived).Seconds())
	}
	s.reach(entry.End)
	return nil
}

func (s *Stream) deliverItem(item *ring.Item, hits []uint32) error {
	if err := s.firehose.deliver(item); err != nil || s.watches == nil {
		return err
	}
	return s.watches.track(s.life.ctx, item, hits)
}

// deliverConfirmations sends a run whole, since the tracker has nothing to say between its events.
func (s *Stream) deliverConfirmations(run []ring.Item) (err error) {
	if s.firehose.mask&event.Mempool != 0 {
		s.out.sendRun(run[0].Confirmations)
	}
	for i := 0; i < len(run) && err == nil && s.watches != nil && s.watches.tracker.NeedsConfirmations(); i++ {
		err = s.watches.track(s.life.ctx, &run[i], nil)
	}
	return err
}

// reach moves the stream to a place, once it has dealt with all the records that it needs up to there.
func (s *Stream) reach(place record.Place) {
	s.place, s.read = place, place.Offset()
	if s.watches != nil {
		s.watches.tracker.Reach(place)
	}
}

// skip gives up the records before a place, and says so: with Lagged, or by the Rewound of a catch-up.
func (s *Stream) skip(to record.Place) error {
	from := s.read
	s.firehose.skip(from, s.place.Instance, to, !s.phase().Assured())
	s.place, s.read = to, to.Offset()
	if s.watches == nil {
		return nil
	}
	if to.Era != from.Era {
		s.watches.hitsLostThrough = 0
	}
	return s.watches.tracker.Skip(s.life.ctx, to)
}
