package backfill

import (
	"context"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/internal/chain"
)

// Lister is the part of source.History that names a chain's blocks.
type Lister interface {
	Hashes(ctx context.Context, tip chain.BlockRef, from, to uint32) ([]chainhash.Hash, error)
}

// Ancestor returns the block of tip's chain at a height.
func Ancestor(ctx context.Context, blocks Lister, tip chain.BlockRef, height uint32) (chain.BlockRef, error) {
	if height == tip.Height {
		return tip, nil
	}
	hashes, err := blocks.Hashes(ctx, tip, height, height)
	if err != nil {
		return chain.BlockRef{}, err
	}
	return chain.BlockRef{Hash: hashes[0], Height: height}, nil
}

// Locate finds the newest indexed block of tip's chain between two heights, inclusive. If there is none,
// the result has no hash, and the height before from. It asks the source about that chain alone, so it does
// not matter whether the source still knows the blocks that were indexed last.
func Locate(ctx context.Context, blocks Lister, tip chain.BlockRef, from, to uint32, indexed func(chain.BlockRef) (bool, error)) (chain.BlockRef, error) {
	head, missing := chain.BlockRef{Height: from - 1}, to+1
	// The answer is usually close to the top: stride down from there, and then bisect.
	for stride := uint32(1); head.Height+1 < missing; stride *= 2 {
		stride = min(stride, (missing-head.Height)/2)
		block, err := Ancestor(ctx, blocks, tip, missing-stride)
		if err != nil {
			return head, err
		}
		found, err := indexed(block)
		if err != nil {
			return head, err
		}
		if found {
			head = block
		} else {
			missing = block.Height
		}
	}
	return head, nil
}
