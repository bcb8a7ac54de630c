package chainview

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// An assured stream is stricter about cursors than a replay. It needs the one block that the client's
// ledger ends with, and refuses a cursor that leaves any doubt about it.

// ReachExactly is Reach for a cursor that Locate will be given. It never waits for a height that
// the cursor's own run has not had, and it lets Locate refuse what does not arrive.
func (v *View) ReachExactly(ctx context.Context, c *eventsv1.Cursor, from record.Place) (record.Place, error) {
	place, err := v.reach(ctx, c, 0, from)
	if errors.Is(err, ErrBehind) {
		if head, err := v.publisherHead(ctx); err == nil && head.Instance == position(c).Instance && head.Seq < position(c).Seq {
			return from, ErrUnknownBlock
		}
	}
	return place, err
}

// Locate returns the nearest ancestor of a cursor's block that is on the chain at a point.
func (v *View) Locate(ctx context.Context, c *eventsv1.Cursor, at record.Point) (chain.BlockRef, error) {
	return unlessUncopied(ctx, v, c, func() (chain.BlockRef, error) { return v.locate(ctx, c, at) })
}

func (v *View) locate(ctx context.Context, c *eventsv1.Cursor, at record.Point) (chain.BlockRef, error) {
	t, c, err := v.resolve(ctx, c)
	if err != nil {
		return chain.BlockRef{}, err
	}
	block, err := v.blockOf(ctx, t, c, at)
	if err != nil {
		return block, err
	}
	// A block that the journal vouches for is not unknown, whatever the node says of it for the moment.
	fork, err := v.Fork(ctx, block, at)
	if errors.Is(err, bus.ErrNotFound) && t.seenBy(c) == 0 {
		err = ErrUnknownBlock
	}
	return fork, err
}

func (v *View) blockOf(ctx context.Context, t timeline, c *eventsv1.Cursor, at record.Point) (block chain.BlockRef, err error) {
	block.Height = c.Height
	seen, now := t.seenBy(c), t.upTo(at.Position)
	switch {
	case now == 0 || seen > now:
		return block, ErrBehind
	case seen > 0:
		block.Hash, err = v.hashBefore(ctx, t[seen:now], c.Height, at.Tip)
		if err == nil && len(c.BlockHash) > 0 && !bytes.Equal(c.BlockHash, block.Hash[:]) {
			err = ErrUnknownBlock
		}
	case len(c.BlockHash) == 0 && c.InstanceId == 0: // a height to start from, typed by hand
		block.Hash, err = v.hashBefore(ctx, nil, c.Height, at.Tip)
	case block.Hash.SetBytes(c.BlockHash) != nil:
		err = ErrUnknownBlock // by its height alone, a reorg since would go unnoticed
	}
	return block, err
}

// hashBefore returns the block that was at a height before the entries that led to tip.
func (v *View) hashBefore(ctx context.Context, since timeline, height uint32, tip chain.BlockRef) (chainhash.Hash, error) {
	for _, e := range since {
		if r := e.Reorg; r != nil && r.Fork.Height < height {
			if i := slices.IndexFunc(r.Disconnected, func(b chain.BlockRef) bool { return b.Height == height }); i >= 0 {
				return r.Disconnected[i].Hash, nil
			}
			return chainhash.Hash{}, ErrUnknownBlock
		}
	}
	if height > tip.Height {
		return chainhash.Hash{}, ErrUnknownBlock
	}
	return v.hashAt(ctx, tip, height)
}

// hashAt lists the blocks above a recent height too, since its caller will want them next.
func (v *View) hashAt(ctx context.Context, tip chain.BlockRef, height uint32) (chainhash.Hash, error) {
	to := tip.Height
	if to-height > MaxBlocks {
		to = height
	}
	hashes, err := v.hashes(ctx, tip, height, to)
	if err != nil {
		return chainhash.Hash{}, err
	}
	return hashes[0], nil
}
