package follower

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/core-publisher/internal/corerpc"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
)

// rollbackPause lets invalidateblock finish. Core shows each tip on its way down, and each
// would be told as a reorg of its own.
const rollbackPause = 100 * time.Millisecond

// reorg is all that a reorg's step is made from. Beyond its first blocks, it keeps only the
// transactions that touch our mempool or Core's.
type reorg struct {
	holder       source.Holder
	disconnected []*source.Block // oldest first
	connected    []*source.Block // oldest first
	excerpts     []*source.Block // of connected
	tip          chain.BlockRef
	// undone is the old blocks' transactions that may return or leave orphans, oldest first.
	undone      []*source.Tx
	unconfirmed map[chainhash.Hash]bool           // those of them that the new blocks lack
	returned    map[chainhash.Hash]source.Entered // those of these that Core's mempool has
	dropped     []chainhash.Hash                  // published, and no longer in Core's mempool
}

// reorganize publishes one reorg, which ends at the first block that passes the old tip.
func (f *Follower) reorganize(ctx context.Context, stale []chain.BlockRef, fork chain.BlockRef, status *corerpc.Status) error {
	target := status.Tip()
	if target.Height < f.tip.Height {
		if err := sleep(ctx, rollbackPause); err != nil {
			return err
		}
	}
	// Core's mempool fits Core's tip alone. If that is further on, nothing returns in this step.
	end := min(target.Height, f.tip.Height+1)
	var held map[chainhash.Hash]bool
	if end == target.Height {
		txids, err := f.readListing(ctx, target)
		if err != nil {
			return err
		}
		held = setOf(txids)
	}
	r := &reorg{tip: fork, unconfirmed: map[chainhash.Hash]bool{}}
	if err := f.readStale(ctx, r, stale, held); err != nil {
		return err
	}
	err := f.readBlocks(ctx, fork, target, end, func(block *source.Block) {
		r.connected, r.tip = append(r.connected, r.holder.Hold(block, f.live)), block.Ref
		if excerpt := f.pool.Excerpt(block); len(excerpt.Txs) > 0 {
			r.excerpts = append(r.excerpts, excerpt)
		}
		for _, tx := range block.Txs {
			delete(r.unconfirmed, tx.ID)
		}
	})
	if err != nil {
		return err
	}
	r.undone = slices.DeleteFunc(r.undone, func(tx *source.Tx) bool { return !r.unconfirmed[tx.ID] })
	repaired := false
	if r.tip == target {
		if repaired, err = f.readRepairs(ctx, r, held); err != nil {
			return err
		}
	}
	// What did not return may still be in Core's mempool, or in its next block. Until that is known,
	// the mempool is not whole.
	if !repaired {
		f.work.load = unlisted
		f.judge(status)
	}
	f.change(func() source.Step { return f.applyReorg(r) })
	return nil
}

// readStale reads the blocks that have left the chain. held is Core's mempool.
func (f *Follower) readStale(ctx context.Context, r *reorg, stale []chain.BlockRef, held map[chainhash.Hash]bool) error {
	for _, ref := range slices.Backward(stale) {
		block, err := f.live.BareBlock(ctx, ref)
		if errors.Is(err, source.ErrNotFound) {
			block, err = f.cfg.Journal.StaleBlock(ref)
		}
		if err != nil {
			return err
		}
		r.disconnected = append(r.disconnected, r.holder.Hold(block, f.live))
		for _, tx := range block.Txs {
			if block.Forgotten || held[tx.ID] || f.pool.HasChild(tx) {
				r.undone, r.unconfirmed[tx.ID] = append(r.undone, tx), true
			}
		}
	}
	return nil
}

// readRepairs asks what the reorg did to Core's mempool. It reports whether all that was listed as
// having returned could be fetched.
func (f *Follower) readRepairs(ctx context.Context, r *reorg, held map[chainhash.Hash]bool) (complete bool, _ error) {
	var back []chainhash.Hash
	for _, tx := range r.undone {
		if held[tx.ID] {
			back = append(back, tx.ID)
		}
	}
	returned, err := f.fetch(ctx, r.tip, back)
	if err != nil {
		return false, err
	}
	r.returned = map[chainhash.Hash]source.Entered{}
	for _, e := range returned {
		r.returned[e.Tx.ID] = e
	}
	// What has a rival stays until the next round, in which the rival replaces it.
	r.dropped, _, err = f.examine(ctx, r.tip, f.lacking(held))
	return !slices.ContainsFunc(back, func(id chainhash.Hash) bool { return r.returned[id].Tx == nil }), err
}

// applyReorg makes the changes in Core's order.
func (f *Follower) applyReorg(r *reorg) (step source.Step) {
	for _, block := range slices.Backward(r.disconnected) {
		step = append(step, source.Disconnected{Block: block})
	}
	for _, block := range r.excerpts {
		step = append(step, f.pool.Confirm(block)...)
	}
	forgotten := map[chainhash.Hash]bool{}
	for _, tx := range r.undone {
		switch e, ok := r.returned[tx.ID]; {
		case ok:
			step = append(step, f.pool.Add(e)...)
		case tx.Msg == nil:
			forgotten[tx.ID] = true
		default:
			step = append(step, f.pool.Orphan(tx)...)
		}
	}
	if len(forgotten) > 0 {
		step = append(step, f.pool.OrphanByID(forgotten)...)
	}
	step = append(step, f.pool.Evict(r.dropped, source.Reorged)...)
	for _, block := range r.connected {
		step = append(step, source.Connected{Block: block})
	}
	f.tip = r.tip
	return step
}
