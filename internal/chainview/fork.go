package chainview

import (
	"context"
	"errors"
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

// Fork returns the nearest ancestor of a block, or the block itself, that is on the chain at a point.
// It gives ErrBehind if that chain may only have yet to reach the block.
func (v *View) Fork(ctx context.Context, block chain.BlockRef, at record.Point) (chain.BlockRef, error) {
	tip := at.Tip
	if block.Height <= tip.Height {
		if hash, err := v.hashAt(ctx, tip, block.Height); err != nil || hash == block.Hash {
			return block, err
		}
	}
	branch, err := v.branchTo(ctx, block, at)
	if err != nil {
		return block, err
	}
	if len(branch.Disconnected) == 0 || branch.Disconnected[0] != block {
		return block, bus.ErrNotFound // the node has the hash at another height
	}
	return branch.Fork, nil
}

// branchTo is branch, but gives ErrBehind rather than take away a block that the chain at a point may
// only have yet to reach. A node that is not in sync may yet learn of any block.
func (v *View) branchTo(ctx context.Context, block chain.BlockRef, at record.Point) (*record.Reorg, error) {
	ahead := block.Height > at.Tip.Height
	if ahead {
		t, err := v.timeline(ctx)
		if err != nil {
			return nil, err
		}
		ahead = !t[:t.upTo(at.Position)].disconnected(block)
	}
	if ahead && !at.InSync() {
		return nil, ErrBehind
	}
	reorg, err := v.branch(ctx, block.Hash[:], at.Tip)
	if errors.Is(err, bus.ErrNotFound) {
		if remembered, failure := v.rememberedBranch(ctx, block, at.Tip); remembered != nil || failure != nil {
			reorg, err = remembered, failure
		}
	}
	// Another publisher may have had the block first, and a longer branch is not given up for a shorter one.
	unknown := errors.Is(err, bus.ErrNotFound)
	if unknown && (!at.InSync() || ahead && block.Height-at.Tip.Height <= lineageDepth) || err == nil && ahead && slices.Contains(reorg.Disconnected, block) {
		return nil, ErrBehind
	}
	return reorg, err
}

// branch returns the reorg that would lead from a block to tip, which callers must not change. It
// disconnects nothing if the block is on tip's chain. After a reorg every assured stream asks the same.
func (v *View) branch(ctx context.Context, block []byte, tip chain.BlockRef) (*record.Reorg, error) {
	return v.branches.get(ctx, chainhash.HashH(slices.Concat(block, tip.Hash[:])), func() (*record.Reorg, error) {
		reply, err := ask(ctx, v, bus.Branch, &clusterv1.BranchRequest{BlockHash: block, Tip: record.EncodeBlockRef(tip)})
		if err != nil {
			return nil, err
		}
		fork, err1 := record.DecodeBlockRef(reply.Fork)
		stale, err2 := record.DecodeBlockRefs(reply.Stale)
		return &record.Reorg{Disconnected: stale, Fork: fork, NewTip: tip}, errors.Join(err1, err2)
	})
}
