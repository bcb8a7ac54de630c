package follower

import (
	"context"
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/core-publisher/internal/corerpc"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
)

// reader answers for the chain of any tip, though Core finds blocks by height on its active chain
// alone. It gives corerpc.ErrMoved if a reorg gets in the way.
type reader struct{ *corerpc.Client }

// StaleBlock makes a reader a source.Shelf. Unlike the follower's, it answers while Run waits for the sink.
func (r reader) StaleBlock(ctx context.Context, ref chain.BlockRef) (*source.Block, error) {
	return r.BareBlock(ctx, ref)
}

// header gives source.ErrNotFound unless Core knows the block, at that height.
func (r reader) header(ctx context.Context, ref chain.BlockRef) (corerpc.Header, error) {
	h, err := r.Header(ctx, ref.Hash)
	if err == nil && h.BlockRef != ref {
		err = source.ErrNotFound
	}
	return h, err
}

// path is a tip's chain: Core's active one up to anchor, and then side.
type path struct {
	anchor chain.BlockRef
	side   []chain.BlockRef // oldest first
}

func (r reader) path(ctx context.Context, tip chain.BlockRef) (p path, _ error) {
	h, err := r.header(ctx, tip)
	for ; err == nil && !h.Active; h, err = r.Header(ctx, h.Parent) {
		p.side = append(p.side, h.BlockRef)
	}
	slices.Reverse(p.side)
	p.anchor = h.BlockRef
	return p, err
}

// onSide reports whether a block is on the path above its anchor.
func (p path) onSide(ref chain.BlockRef) bool {
	i := int64(ref.Height) - int64(p.anchor.Height) - 1
	return i >= 0 && i < int64(len(p.side)) && p.side[i] == ref
}

// hashes lists tip's chain from one height to another, inclusive.
func (r reader) hashes(ctx context.Context, tip chain.BlockRef, from, to uint32) (hashes []chainhash.Hash, _ error) {
	p, err := r.path(ctx, tip)
	if err == nil && from <= p.anchor.Height {
		hashes, err = r.Hashes(ctx, p.anchor, from, min(to, p.anchor.Height))
	}
	for _, ref := range p.side {
		if from <= ref.Height && ref.Height <= to {
			hashes = append(hashes, ref.Hash)
		}
	}
	return hashes, err
}

// branch is source.History's Branch.
func (r reader) branch(ctx context.Context, block chainhash.Hash, tip chain.BlockRef) (stale []chain.BlockRef, fork chain.BlockRef, _ error) {
	p, err := r.path(ctx, tip)
	if err != nil {
		return nil, fork, err
	}
	h, err := r.Header(ctx, block)
	for ; err == nil && (!h.Active || h.Height > p.anchor.Height); h, err = r.Header(ctx, h.Parent) {
		if p.onSide(h.BlockRef) {
			return stale, h.BlockRef, nil
		}
		stale = append(stale, h.BlockRef)
	}
	if err != nil {
		return nil, fork, err
	}
	// The headers were read one by one, and "active" must have meant the anchor's chain.
	hashes, err := r.Hashes(ctx, p.anchor, h.Height, h.Height)
	if err == nil && hashes[0] != h.Hash {
		err = corerpc.ErrMoved
	}
	return stale, h.BlockRef, err
}
