package chainview

import (
	"context"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

// TxBlocks finds the blocks of tip's chain that hold the transactions, and says how far the publisher
// has looked for the rest. With no txids, it says how far it would look.
func (v *View) TxBlocks(ctx context.Context, tip chain.BlockRef, txids []chainhash.Hash) (map[chainhash.Hash]chain.BlockRef, chain.Coverage, error) {
	blocks, coverage := map[chainhash.Hash]chain.BlockRef{}, chain.Coverage{Extent: chain.Exhaustive}
	for first := true; first || len(txids) > 0; first = false {
		n := min(len(txids), bus.MaxTxids)
		covered, err := v.askTxBlocks(ctx, tip, txids[:n], blocks)
		if err != nil {
			return nil, chain.Coverage{}, err
		}
		txids, coverage = txids[n:], coverage.Least(covered)
	}
	return blocks, coverage, nil
}

// askTxBlocks has a line of its own. The publisher may read blocks for it, and many users may search
// at once; neither should hold up a resume.
func (v *View) askTxBlocks(ctx context.Context, tip chain.BlockRef, txids []chainhash.Hash, blocks map[chainhash.Hash]chain.BlockRef) (none chain.Coverage, _ error) {
	if err := v.txSearches.Acquire(ctx, 1); err != nil {
		return none, err
	}
	defer v.txSearches.Release(1)
	reply, err := bus.TxBlocks.Call(ctx, v.cfg.Bus, &clusterv1.TxBlocksRequest{Tip: record.EncodeBlockRef(tip), Txids: record.EncodeHashes(txids)})
	if err != nil {
		return none, err
	}
	for _, found := range reply.Found {
		txid, err := chainhash.NewHash(found.Txid)
		if err != nil {
			return none, err
		}
		if blocks[*txid], err = record.DecodeBlockRef(found.Block); err != nil {
			return none, err
		}
	}
	return chain.Coverage{Extent: chain.Extent(reply.Extent), Progress: reply.Progress}, nil
}
