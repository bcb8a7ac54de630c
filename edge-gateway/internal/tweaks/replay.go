package tweaks

import (
	"context"
	"errors"

	"github.com/satcast/satcast/edge-gateway/internal/event"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/chainview"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// CheckIndex refuses a replay from an index that has not reached a tip.
func (f *Feed) CheckIndex(ctx context.Context, tip chain.BlockRef) error {
	if tip.Height < f.View.Network().TaprootHeight {
		return nil
	}
	_, err := f.View.Rows(tip, tip.Height).At(ctx, tip.Height)
	return err
}

// Replay is the tweaks that go among a replay's chain events.
type Replay struct {
	feed *Feed
	plan *chainview.Replay
	rows *chainview.Rows
	next uint32
}

// Replay is for a plan from a cursor to a tip, on a stream with those categories.
func (f *Feed) Replay(plan *chainview.Replay, from *eventsv1.Cursor, tip chain.BlockRef, mask event.Categories) *Replay {
	next := plan.Earliest
	switch {
	case mask&(event.Chain|event.Mempool) == 0:
		next = plan.Needed // nothing else is replayed, so nothing is clamped
	case mask&event.Chain != 0 && !plan.Clamped && from.TxIndex != afterTweaks && next == from.Height+1:
		next-- // the client may have been cut off between its last block and that block's tweaks
	}
	return &Replay{f, plan, f.View.Rows(tip, tip.Height), max(next, f.View.Network().TaprootHeight)}
}

// SendThrough sends those of the blocks up to a height that have not been sent. A nil Replay has none.
func (r *Replay) SendThrough(ctx context.Context, height uint32, send func(*eventsv1.NodeEvent)) error {
	for ; r != nil && r.next <= height && ctx.Err() == nil; r.next++ {
		msg, err := r.read(ctx, r.next)
		if err != nil {
			return err
		}
		send(msg)
	}
	return ctx.Err()
}

func (r *Replay) read(ctx context.Context, height uint32) (*eventsv1.NodeEvent, error) {
	f := r.feed
	row, err := r.rows.At(ctx, height)
	if err != nil {
		return nil, err
	}
	var txs []record.Tx
	if (f.Outputs || f.UnspentOnly) && len(row.Entries) > 0 {
		f.Flush()
		// For a block that is gone, the protocol has the entries go out whole and without outputs.
		if txs, err = f.View.Block(ctx, row.Block); err != nil && !errors.Is(err, bus.ErrNotFound) {
			return nil, err
		}
	}
	return f.block(ctx, row, txs, r.plan.Cursor(row.Block))
}
