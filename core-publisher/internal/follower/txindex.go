package follower

import (
	"context"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
)

// TxIndex says how Core's transaction index stands. It asks each time, as each of Core's starts may change that.
func (f *Follower) TxIndex(ctx context.Context) (source.TxIndex, error) {
	return consult(f, func(r reader) (source.TxIndex, error) { return r.TxIndex(ctx) })
}

// TxBlocks implements source.History.
func (f *Follower) TxBlocks(ctx context.Context, tip chain.BlockRef, txids []chainhash.Hash) (map[chainhash.Hash]chain.BlockRef, error) {
	return consult(f, func(r reader) (map[chainhash.Hash]chain.BlockRef, error) { return r.txBlocks(ctx, tip, txids) })
}

// txBlocks is source.History's TxBlocks.
func (r reader) txBlocks(ctx context.Context, tip chain.BlockRef, txids []chainhash.Hash) (map[chainhash.Hash]chain.BlockRef, error) {
	p, err := r.path(ctx, tip)
	if err != nil {
		return nil, err
	}
	found, err := r.TxBlocks(ctx, p.anchor, txids)
	if err != nil {
		return nil, err
	}
	blocks := make(map[chainhash.Hash]chain.BlockRef, len(found))
	for id, h := range found {
		if h.Active && h.Height <= p.anchor.Height || p.onSide(h.BlockRef) {
			blocks[id] = h.BlockRef
		}
	}
	return blocks, nil
}
