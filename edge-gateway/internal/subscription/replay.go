package subscription

import (
	"context"
	"iter"

	"github.com/satcast/satcast/edge-gateway/internal/event"
	"github.com/satcast/satcast/edge-gateway/internal/history"
	"github.com/satcast/satcast/edge-gateway/internal/ring"
	"github.com/satcast/satcast/internal/record"
)

// replay yields the firehose events between a plan's cursor and the subscription's place.
func (s *Subscription) replay(plan *history.Replay, mask event.Categories) iter.Seq[*event.Event] {
	return func(yield func(*event.Event) bool) {
		var tweaks *tweakReplay
		if mask&event.Tweaks != 0 {
			tweaks = s.newTweakReplay(plan, mask)
		}
		if mask&event.Chain != 0 {
			for msg := range plan.Events() {
				// A block's tweaks go between it and the next.
				if block := msg.GetChain().GetBlockConnected(); block != nil && !tweaks.through(block.Height-1, yield) {
					return
				}
				if !yield(s.hub.cfg.Stamper.Synthetic(msg)) {
					return
				}
			}
		}
		if !tweaks.through(s.place.Tip.Height, yield) {
			return
		}
		if mask&event.Mempool != 0 {
			s.replayMempool(plan.MempoolAfter, yield)
		}
	}
}

// replayMempool yields the mempool's events after a seq, as far as the ring has them.
func (s *Subscription) replayMempool(after record.Seq, yield func(*event.Event) bool) {
	at, buf := s.place, make([]*ring.Entry, 0, batchSize)
	at.Seq = after
	// What was gone at the start is not announced: satd's SDKs would reconnect for ever.
	for whole, first := true, true; at.Seq < s.place.Seq; first = false {
		batch := s.hub.ring.Read(at, s.place.Seq, event.Mempool, buf)
		if batch.Missed && whole && !first && !yield(s.lagged(lagSlow, uint64(max(batch.Tail.Seq, at.Seq)-at.Seq))) {
			return
		}
		if whole = whole && !batch.Missed; len(batch.Entries) == 0 {
			return
		}
		for _, entry := range batch.Entries {
			for _, item := range entry.Events {
				if item.Category == event.Mempool && item.Seq > after && !yield(item.Event) {
					return
				}
			}
			at.Seq = entry.End.Seq
		}
	}
}

func (s *Subscription) sendOpening() error {
	if s.opening != nil {
		for e := range s.opening {
			if s.send(e); s.ctx.Err() != nil {
				break
			}
		}
		s.opening = nil
		s.flush()
	}
	return context.Cause(s.ctx)
}
