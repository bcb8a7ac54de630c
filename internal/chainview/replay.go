package chainview

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// Replay is the chain events between a cursor and a point.
type Replay struct {
	// Needed is the first height that the client lacks, and Earliest the first to be sent. Clamped
	// says that they differ.
	Needed, Earliest uint32
	Clamped          bool
	// MempoolAfter is the seq after which the client has not seen the mempool's events.
	MempoolAfter record.Seq

	position record.Position // of every cursor in the replay
	reorgs   []*record.Reorg
	base     chain.BlockRef // the last block that the client keeps; set only with reorgs
	blocks   []chainhash.Hash
}

// Plan works out the replay from a cursor up to a point that Reach allows.
func (v *View) Plan(ctx context.Context, c *eventsv1.Cursor, to record.Point) (*Replay, error) {
	return unlessUncopied(ctx, v, c, func() (*Replay, error) { return v.plan(ctx, c, to) })
}

func (v *View) plan(ctx context.Context, c *eventsv1.Cursor, to record.Point) (*Replay, error) {
	// Read after the point was chosen, the journal has every reorg up to it.
	t, c, err := v.resolve(ctx, c)
	if err != nil {
		return nil, err
	}
	seen, now := t.seenBy(c), t.upTo(to.Position)
	if now == 0 || seen > now {
		return nil, ErrBehind
	}
	r := &Replay{position: t[now-1].Position}
	if position(c).Instance == to.Instance {
		r.MempoolAfter = position(c).Seq
		r.position.Seq = max(r.position.Seq, r.MempoolAfter)
	}

	base := c.Height
	switch {
	case seen > 0:
		base = lowestFork(base, t[seen:now])
		for _, e := range t[seen:now] {
			if e.Reorg != nil {
				r.reorgs = append(r.reorgs, e.Reorg)
			}
		}
	case len(c.BlockHash) > 0:
		if base, r.reorgs, err = v.findBranch(ctx, c, to); err != nil {
			return nil, err
		}
	case position(c).Instance.Issued():
		// Its journal is lost, or is another publisher's. By height alone, a reorg since would go untold.
		return nil, ErrUnknownBlock
	}
	return r, v.listBlocks(ctx, r, base, to.Tip)
}

// findBranch places a cursor by its block hash.
func (v *View) findBranch(ctx context.Context, c *eventsv1.Cursor, at record.Point) (base uint32, reorgs []*record.Reorg, _ error) {
	if len(c.BlockHash) != chainhash.HashSize {
		return 0, nil, ErrUnknownBlock
	}
	reorg, err := v.branchTo(ctx, cursorBlock(c), at)
	switch {
	case errors.Is(err, bus.ErrNotFound) && c.Height > at.Tip.Height:
		return 0, nil, ErrBehind // it may simply be ahead of this node, and satd's SDKs take a refusal as final
	case errors.Is(err, bus.ErrNotFound):
		return 0, nil, ErrUnknownBlock
	case err != nil:
		return 0, nil, err
	}
	base = min(c.Height, reorg.Fork.Height)
	if len(reorg.Disconnected) > 0 {
		reorgs = append(reorgs, reorg)
	}
	// The client may have been cut off within one of these, and so lack blocks that this chain never lost.
	foreign, err := v.foreignReorgs(ctx, c)
	if lowest := lowestFork(base, foreign); lowest < base {
		base = lowest
		for _, e := range foreign {
			reorgs = append(reorgs, e.Reorg)
		}
	}
	return base, reorgs, err
}

// listBlocks fills in the blocks above base.
func (v *View) listBlocks(ctx context.Context, r *Replay, base uint32, tip chain.BlockRef) (err error) {
	r.Needed = min(base, math.MaxUint32-1) + 1
	r.Earliest = r.Needed
	if base < tip.Height {
		if tip.Height-base > MaxBlocks {
			r.Earliest, r.Clamped = tip.Height-MaxBlocks+1, true
		}
		if r.blocks, err = v.hashes(ctx, tip, r.Earliest, tip.Height); err != nil {
			return err
		}
	}
	if len(r.reorgs) == 0 {
		return nil
	}
	if base > tip.Height {
		return fmt.Errorf("the journal has a fork at height %d, above the tip", base)
	}
	hashes, err := v.hashes(ctx, tip, base, base)
	if err == nil {
		r.base = chain.BlockRef{Hash: hashes[0], Height: base}
	}
	return err
}

// Cursor returns that of a client which has had the replay up to a block.
func (r *Replay) Cursor(block chain.BlockRef) *eventsv1.Cursor {
	return record.Point{Position: r.position, Tip: block}.Cursor()
}

// Events yields the missed reorgs, and then the blocks.
//
// Of the reorgs' events only the very last has a cursor. That cursor says that all of them were
// seen, so a client that is cut off before it hears them again.
func (r *Replay) Events() iter.Seq[*eventsv1.NodeEvent] {
	return func(yield func(*eventsv1.NodeEvent) bool) {
		for i, reorg := range r.reorgs {
			if !yield(reorg.Event()) {
				return
			}
			for j, block := range reorg.Disconnected {
				msg := record.DisconnectedEvent(block)
				if i == len(r.reorgs)-1 && j == len(reorg.Disconnected)-1 {
					msg.Cursor = r.Cursor(r.base)
				}
				if !yield(msg) {
					return
				}
			}
		}
		for i, hash := range r.blocks {
			block := chain.BlockRef{Hash: hash, Height: r.Earliest + uint32(i)}
			if !yield(record.ConnectedEvent(record.Point{Position: r.position, Tip: block})) {
				return
			}
		}
	}
}
