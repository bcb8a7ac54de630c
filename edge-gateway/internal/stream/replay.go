package stream

import (
	"github.com/satcast/satcast/edge-gateway/internal/event"
	"github.com/satcast/satcast/edge-gateway/internal/ring"
	"github.com/satcast/satcast/edge-gateway/internal/tweaks"
	"github.com/satcast/satcast/internal/chainview"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// replay is the firehose events that a client has missed.
type replay struct {
	from *eventsv1.Cursor
	to   record.Place
	plan *chainview.Replay
	mask event.Categories
}

// replay passes send the missed reorgs, the blocks with their tweaks, and then the mempool's events.
func (f *firehose) replay(r *replay, send func(*event.Event)) error {
	ctx := f.out.life.ctx
	emit := func(msg *eventsv1.NodeEvent) {
		send(f.out.stamp(msg))
		f.out.pace()
	}
	var missedTweaks *tweaks.Replay
	if r.mask&event.Tweaks != 0 {
		missedTweaks = f.tweaks.Replay(r.plan, r.from, r.to.Tip, r.mask)
	}
	if r.mask&event.Chain != 0 {
		for msg := range r.plan.Events() {
			// A block's tweaks go between it and the next.
			if block := msg.GetChain().GetBlockConnected(); block != nil {
				if err := missedTweaks.SendThrough(ctx, block.Height-1, emit); err != nil {
					return err
				}
			}
			emit(msg)
		}
	}
	if err := missedTweaks.SendThrough(ctx, r.to.Tip.Height, emit); err != nil {
		return err
	}
	if r.mask&event.Mempool != 0 {
		f.replayMempool(r.plan.MempoolAfter, r.to.Offset(), send)
	}
	return nil
}

// replayMempool passes send the mempool's events after a seq, as far as the ring has them.
func (f *firehose) replayMempool(after record.Seq, to record.Offset, send func(*event.Event)) {
	at, buf := record.Offset{Era: to.Era, Seq: after}, make([]*ring.Entry, 0, batchSize)
	// What was gone at the start is not announced: satd's SDKs would reconnect for ever.
	for whole, first := true, true; at.Seq < to.Seq && !f.out.life.ended(); first = false {
		entries, batch := f.out.engine.ring.Read(at, to.Seq, event.Mempool, buf)
		if batch.Missed && whole && !first {
			send(f.lagged(lagSlow, max(batch.Tail.Seq, at.Seq)-at.Seq))
		}
		whole = whole && !batch.Missed
		if len(entries) == 0 {
			return
		}
		for _, entry := range entries {
			for _, item := range entry.Events {
				if item.Category == event.Mempool && item.Seq > after {
					send(item.Event)
				}
			}
			at.Seq = entry.End.Seq
			f.out.pace()
		}
	}
}
