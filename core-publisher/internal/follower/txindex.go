package follower

import (
	"context"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/internal/chain"
)

// TxIndex reports whether Core had a transaction index when the follower was opened.
func (f *Follower) TxIndex() bool { return f.txIndex }

// TxBlocks implements source.History.
func (f *Follower) TxBlocks(ctx context.Context, tip chain.BlockRef, txids []chainhash.Hash) (map[chainhash.Hash]chain.BlockRef, error) {
	if !f.txIndex {
		return nil, nil
	}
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
