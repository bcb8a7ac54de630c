package chainview

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"
	"golang.org/x/sync/semaphore"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

// recentHashes is the top of the chain that was last asked about, so that a fleet that resumes at
// once costs the publisher one answer.
type recentHashes struct {
	turn   *semaphore.Weighted // guards the rest, and is held over a request
	tip    chain.BlockRef
	hashes []chainhash.Hash // ends with tip's; replaced, never changed
}

// Chain yields the blocks of tip's chain between two heights, inclusive. An error, which may be ctx's,
// comes last.
func (v *View) Chain(ctx context.Context, tip chain.BlockRef, from, to uint32) iter.Seq2[chain.BlockRef, error] {
	return func(yield func(chain.BlockRef, error) bool) {
		var page []chainhash.Hash
		for height := from; height <= to; height, page = height+1, page[1:] {
			err := ctx.Err()
			if err == nil && len(page) == 0 {
				page, err = v.hashes(ctx, tip, height, min(to, height+MaxBlocks-1))
			}
			if err != nil {
				yield(chain.BlockRef{}, err)
				return
			}
			if !yield(chain.BlockRef{Hash: page[0], Height: height}, nil) {
				return
			}
		}
	}
}

// hashes lists tip's chain between two heights, inclusive. Callers must not change the result.
// They may ask for up to MaxBlocks+1.
func (v *View) hashes(ctx context.Context, tip chain.BlockRef, from, to uint32) ([]chainhash.Hash, error) {
	if to < tip.Height {
		return v.askHashes(ctx, tip, from, to)
	}
	c := &v.recent
	if err := c.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.turn.Release(1)
	if c.tip != tip || c.hashes == nil {
		c.tip, c.hashes = tip, []chainhash.Hash{tip.Hash}
	}
	count := int(to-from) + 1
	if missing := count - len(c.hashes); missing > 0 {
		older, err := v.askHashes(ctx, tip, from, from+uint32(missing)-1)
		if err != nil {
			return nil, err
		}
		c.hashes = slices.Concat(older, c.hashes)
	}
	return c.hashes[len(c.hashes)-count:], nil
}

func (v *View) askHashes(ctx context.Context, tip chain.BlockRef, from, to uint32) ([]chainhash.Hash, error) {
	reply, err := ask(ctx, v, bus.Hashes, &clusterv1.HashesRequest{Tip: record.EncodeBlockRef(tip), FromHeight: from, ToHeight: to})
	if err != nil {
		return nil, err
	}
	hashes, err := record.DecodeHashes(reply.Hashes)
	if err == nil && len(hashes) != int(to-from)+1 {
		err = fmt.Errorf("the publisher listed %d blocks for heights %d to %d", len(hashes), from, to)
	}
	return hashes, err
}

// OnChain reports whether a block is tip or one of its ancestors.
func (v *View) OnChain(ctx context.Context, block, tip chain.BlockRef) (bool, error) {
	if block.Height >= tip.Height {
		return block == tip, nil
	}
	hashes, err := v.askHashes(ctx, tip, block.Height, block.Height)
	return err == nil && hashes[0] == block.Hash, err
}
