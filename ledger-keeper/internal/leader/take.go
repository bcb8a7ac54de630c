package leader

import (
	"cmp"
	"context"
	"errors"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/chainview"
	"github.com/satcast/satcast/internal/ledger"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/wake"
)

const (
	takeAtOnce = 1_000
	// unknownDepth is how far below an add's anchor its backfill starts, if this publisher has never seen that block.
	unknownDepth = 6
)

// takeBackfills is for a checkpoint that is level with a place. Each backfill that it takes ends at that checkpoint.
// Their watches were committed before they were read here, so every later step matches them.
func (t *term) takeBackfills(ctx context.Context, at record.Place) (took bool, _ error) {
	queued, err := t.store.Queued(ctx, takeAtOnce)
	if err != nil || len(queued) == 0 {
		return false, err
	}
	oldest, err := t.view.Oldest(ctx)
	if err != nil {
		return false, err
	}
	var ready []ledger.Queued
	anchors := map[chain.BlockRef]*uint32{at.Tip: &at.Tip.Height}
	for _, q := range queued {
		if _, known := anchors[q.Anchor]; !known && q.Since == nil {
			if anchors[q.Anchor], err = t.since(ctx, q.Anchor, at.Point); err != nil {
				return false, err
			}
		}
		if q.Since = cmp.Or(q.Since, anchors[q.Anchor]); q.Since != nil {
			ready = append(ready, q)
		}
	}
	if len(ready) == 0 {
		return false, nil
	}
	err = t.commit(ctx, func(tx *ledger.LeaderTx) error {
		for _, q := range ready {
			from := min(*cmp.Or(q.FromHeight, new(*q.Since+1)), *q.Since+1)
			// A wallet's use before its from_height matters too, and the index makes that cheap to find.
			if q.Scan && (q.FromHeight == nil || t.view.Network().AddressIndex) {
				from = min(from, oldest)
			}
			if err := tx.Take(ctx, q, *q.Since, max(1, from)); err != nil {
				return err
			}
			t.unswept = append(t.unswept, q.ID)
		}
		return nil
	})
	wake.Up(t.searchDue)
	return true, err
}

// since returns the last block of the chain at a point that came before an add. It is nil if that chain has yet to reach the add.
func (t *term) since(ctx context.Context, anchor chain.BlockRef, at record.Point) (*uint32, error) {
	switch fork, err := t.view.Fork(ctx, anchor, at); {
	case errors.Is(err, chainview.ErrBehind):
		return nil, nil
	case errors.Is(err, bus.ErrNotFound):
		return new(max(min(anchor.Height, at.Tip.Height), unknownDepth) - unknownDepth), nil
	default:
		return &fork.Height, err
	}
}
