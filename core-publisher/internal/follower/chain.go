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

const (
	hashPage = 1_000
	// rollbackPause lets invalidateblock finish. Core shows each tip on its way down, and each
	// would be told as a reorg of its own.
	rollbackPause = 100 * time.Millisecond
)

// followChain publishes what lies between the tip and Core's. Blocks are read by hash, so they
// are of one chain even if Core leaves it meanwhile.
func (f *Follower) followChain(ctx context.Context, status *corerpc.Status) error {
	target := status.Tip()
	stale, fork, err := f.divergence(ctx, target)
	if err != nil {
		return err
	}
	if len(stale) > 0 {
		if err := f.reorganize(ctx, stale, fork, status); err != nil {
			return err
		}
		f.judge(status)
	}
	return f.readBlocks(ctx, f.tip, target, target.Height, func(block *source.Block) {
		f.change(func() source.Step {
			f.tip = block.Ref
			return append(f.pool.Confirm(block), source.Connected{Block: block})
		})
		f.judge(status)
	})
}

// readBlocks passes on the blocks of target's chain from after one of them up to a height.
func (f *Follower) readBlocks(ctx context.Context, parent, target chain.BlockRef, last uint32, use func(*source.Block)) error {
	for parent.Height < last {
		hashes, err := f.live.hashes(ctx, target, parent.Height+1, min(last, parent.Height+hashPage))
		if err != nil {
			return err
		}
		for _, hash := range hashes {
			if err := f.pace(ctx); err != nil {
				return err
			}
			block, err := f.live.Block(ctx, chain.BlockRef{Hash: hash, Height: parent.Height + 1})
			if err != nil {
				return err
			}
			if block.Header.PrevBlock != parent.Hash {
				return corerpc.ErrMoved
			}
			use(block)
			parent = block.Ref
		}
	}
	return nil
}

// reorg is all that a reorg's step is made from.
type reorg struct {
	disconnected []*source.Block // newest first
	connected    []*source.Block // oldest first
	tip          chain.BlockRef
	// unconfirmed is the old blocks' transactions that the new ones lack, oldest first.
	unconfirmed []*source.Tx
	returned    map[chainhash.Hash]source.Entered // those of them that Core's mempool has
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
	r, confirmed := reorg{tip: fork}, map[chainhash.Hash]bool{}
	err := f.readBlocks(ctx, fork, target, min(target.Height, f.tip.Height+1), func(block *source.Block) {
		r.connected, r.tip = append(r.connected, block), block.Ref
		for _, tx := range block.Txs {
			confirmed[tx.ID] = true
		}
	})
	if err != nil {
		return err
	}
	for _, ref := range stale {
		block, err := f.live.BareBlock(ctx, ref)
		if errors.Is(err, source.ErrNotFound) {
			block, err = f.cfg.Journal.StaleBlock(ref)
		}
		if err != nil {
			return err
		}
		r.disconnected = append(r.disconnected, block)
	}
	for _, block := range slices.Backward(r.disconnected) {
		for _, tx := range block.Txs {
			if !confirmed[tx.ID] {
				r.unconfirmed = append(r.unconfirmed, tx)
			}
		}
	}
	// Core's mempool fits Core's tip alone. If that is further on, nothing returns in this step,
	// and what Core still has then enters afterwards. Until it has, the mempool is not whole.
	if r.tip != target {
		f.work.load = unlisted
		f.judge(status)
	} else if err := f.readRepairs(ctx, &r); err != nil {
		return err
	}
	f.change(func() source.Step { return f.applyReorg(&r) })
	return nil
}

// readRepairs asks what the reorg did to Core's mempool.
func (f *Follower) readRepairs(ctx context.Context, r *reorg) error {
	txids, err := f.readListing(ctx, r.tip)
	if err != nil {
		return err
	}
	held := setOf(txids)
	var back []chainhash.Hash
	for _, tx := range r.unconfirmed {
		if held[tx.ID] {
			back = append(back, tx.ID)
		}
	}
	returned, err := f.fetch(ctx, r.tip, back)
	if err != nil {
		return err
	}
	r.returned = map[chainhash.Hash]source.Entered{}
	for _, e := range returned {
		r.returned[e.Tx.ID] = e
	}
	// What has a rival stays until the next round, in which the rival replaces it.
	r.dropped, _, err = f.examine(ctx, r.tip, f.lacking(held))
	return err
}

// applyReorg makes the changes in Core's order.
func (f *Follower) applyReorg(r *reorg) (step source.Step) {
	for _, block := range r.disconnected {
		step = append(step, source.Disconnected{Block: block})
	}
	for _, block := range r.connected {
		step = append(step, f.pool.Confirm(block)...)
	}
	forgotten := map[chainhash.Hash]bool{}
	for _, tx := range r.unconfirmed {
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
