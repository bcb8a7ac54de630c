package follower

import (
	"context"

	"github.com/satcast/satcast/core-publisher/internal/corerpc"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
)

const hashPage = 1_000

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
