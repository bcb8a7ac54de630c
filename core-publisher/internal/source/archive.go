package source

import (
	"context"
	"fmt"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/internal/chain"
)

// Archive reads a source's blocks for the address index, which needs less of them than History gives.
type Archive interface {
	// Hashes is History's.
	Hashes(ctx context.Context, tip chain.BlockRef, from, to uint32) ([]chainhash.Hash, error)
	// Unhashed is History's Block, but may leave out the transactions' IDs, which cost as much as decoding them.
	Unhashed(ctx context.Context, ref chain.BlockRef) (*Block, error)
	// Parts returns some of a block's transactions, with their IDs and prevouts, or ErrNotFound.
	Parts(ctx context.Context, ref chain.BlockRef, parts []Part) ([]*Tx, error)
}

// Part is a transaction's place in its block.
type Part struct {
	Index int
	// Offset and Size are in bytes of the block, with its witnesses.
	Offset, Size int
}

// PartsOf is Archive's Parts by way of the whole block.
func PartsOf(ctx context.Context, a Archive, ref chain.BlockRef, parts []Part) ([]*Tx, error) {
	block, err := a.Unhashed(ctx, ref)
	if err != nil {
		return nil, err
	}
	txs := make([]*Tx, len(parts))
	for i, part := range parts {
		if part.Index >= len(block.Txs) {
			return nil, fmt.Errorf("block %s has no transaction %d", ref, part.Index)
		}
		tx := block.Txs[part.Index]
		txs[i] = &Tx{ID: tx.Msg.TxHash(), Msg: tx.Msg, Prevouts: tx.Prevouts}
	}
	return txs, nil
}
