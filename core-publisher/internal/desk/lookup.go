package desk

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

// searchTime is how long one question may wait for the recent blocks to be read. A gateway waits longer.
const searchTime = 10 * time.Second

// missing is the answer that a transaction is not there, and says where it was looked for.
type missing string

func (m missing) Error() string { return string(m) }

func (d *desk) minedTx(ctx context.Context, req *clusterv1.MinedTxRequest) (*clusterv1.MinedTxReply, error) {
	reply, err := d.readTx(ctx, req)
	if where, ok := errors.AsType[missing](err); ok {
		return &clusterv1.MinedTxReply{Missing: string(where)}, nil
	}
	return reply, err
}

func (d *desk) readTx(ctx context.Context, req *clusterv1.MinedTxRequest) (*clusterv1.MinedTxReply, error) {
	tip, err := record.DecodeBlockRef(req.Tip)
	if err != nil {
		return nil, err
	}
	txid, err := chainhash.NewHash(req.Txid)
	if err != nil {
		return nil, err
	}
	var ref chain.BlockRef
	if len(req.BlockHash) > 0 {
		ref, err = d.placeBlock(ctx, tip, req.BlockHash)
	} else {
		ref, err = d.findTx(ctx, tip, *txid)
	}
	if err != nil {
		return nil, err
	}
	block, err := d.Source.StaleBlock(ctx, ref)
	if errors.Is(err, source.ErrNotFound) {
		return nil, missing(fmt.Sprintf("the node has pruned block %d", ref.Height))
	} else if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(block.Txs, func(tx *source.Tx) bool { return tx.ID == *txid })
	if i < 0 {
		return nil, missing("it is not in that block")
	}
	return &clusterv1.MinedTxReply{
		Raw: block.Txs[i].Record().Raw, Block: record.EncodeBlockRef(ref), BlockTime: uint32(block.Header.Timestamp.Unix()),
	}, nil
}

// placeBlock takes no block that was reorged away, whose transactions would look confirmed.
func (d *desk) placeBlock(ctx context.Context, tip chain.BlockRef, hash []byte) (none chain.BlockRef, _ error) {
	block, err := chainhash.NewHash(hash)
	if err != nil {
		return none, err
	}
	stale, fork, err := d.Source.Branch(ctx, *block, tip)
	switch {
	case errors.Is(err, source.ErrNotFound):
		return none, missing("that block is not known")
	case err == nil && len(stale) > 0:
		return none, missing("that block is not on the active chain")
	}
	return fork, err
}

func (d *desk) findTx(ctx context.Context, tip chain.BlockRef, txid chainhash.Hash) (none chain.BlockRef, _ error) {
	found, coverage, err := d.search(ctx, tip, txid)
	if ref, ok := found[txid]; ok || err != nil {
		return ref, err
	}
	switch coverage.Extent {
	case chain.RecentOnly:
		return none, missing(fmt.Sprintf(
			"it is not in the mempool or the last %d blocks. For an older one give block_hash, or turn on the node's txindex", chain.RecentBlocks))
	case chain.PartOfIndex:
		return none, fmt.Errorf("the node's txindex is %d%% built: try again later, or give block_hash", coverage.Progress)
	}
	return none, missing("it is not in the mempool or the chain")
}

// search looks at least through the recent blocks, or fails.
func (d *desk) search(ctx context.Context, tip chain.BlockRef, txids ...chainhash.Hash) (found map[chainhash.Hash]chain.BlockRef, coverage chain.Coverage, err error) {
	for deadline := time.Now().Add(searchTime); ; {
		before := coverage.Progress
		if found, coverage, err = d.Txs.Find(ctx, tip, txids); err != nil || coverage.Extent != chain.Unfinished {
			return found, coverage, err
		}
		if coverage.Progress <= before || time.Now().After(deadline) {
			return nil, coverage, fmt.Errorf("only %d of the recent blocks are searched so far: try again", coverage.Progress)
		}
	}
}
