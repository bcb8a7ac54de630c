package chainview

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/chainview/digest"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

// ErrOutdated means that a block has left the node's chain, or is more than chain.RecentBlocks under its tip.
var ErrOutdated = errors.New("the chain has moved on from the block")

// Unspent reports which outputs are unspent on the node's chain as it is now, ignoring the mempool.
func (v *View) Unspent(ctx context.Context, outpoints []wire.OutPoint) ([]bool, error) {
	unspent, _, err := v.askUnspent(ctx, outpoints)
	return unspent, err
}

func (v *View) askUnspent(ctx context.Context, outpoints []wire.OutPoint) (unspent []bool, tips []chain.BlockRef, _ error) {
	for some := range slices.Chunk(outpoints, bus.MaxOutpoints) {
		reply, err := read(ctx, v, noHeight, bus.Unspent, &clusterv1.UnspentRequest{Outpoints: record.EncodeOutpoints(some)})
		if err != nil {
			return nil, nil, err
		}
		if len(reply.Unspent) != len(some) {
			return nil, nil, fmt.Errorf("the publisher answered for %d of %d outputs", len(reply.Unspent), len(some))
		}
		seen, err := record.DecodeBlockRefs(reply.Tips)
		if err != nil {
			return nil, nil, err
		}
		unspent, tips = append(unspent, reply.Unspent...), append(tips, seen...)
	}
	return unspent, slices.Compact(tips), nil
}

// UnspentAt reports which outputs were unspent at a block. Each must be of that block's chain.
// The node answers for its own tip, so what the blocks since then have spent is put back.
func (v *View) UnspentAt(ctx context.Context, block chain.BlockRef, outpoints []wire.OutPoint) (map[wire.OutPoint]bool, error) {
	answers, tips, err := v.askUnspent(ctx, outpoints)
	if err != nil {
		return nil, err
	}
	unspent := make(map[wire.OutPoint]bool, len(outpoints))
	for i, out := range outpoints {
		unspent[out] = answers[i]
	}
	for _, tip := range tips {
		if descends, err := v.OnChain(ctx, block, tip); err != nil {
			return nil, err
		} else if !descends || tip.Height-block.Height > chain.RecentBlocks {
			return nil, ErrOutdated
		}
		for later, err := range v.Chain(ctx, tip, block.Height+1, tip.Height) {
			var txs []record.Tx
			if err == nil {
				txs, err = v.SearchBlock(ctx, later, digest.Spenders(outpoints))
			}
			if err != nil {
				return nil, err
			}
			for i := range txs {
				for _, out := range txs[i].Outpoints {
					if _, asked := unspent[out]; asked {
						unspent[out] = true
					}
				}
			}
		}
	}
	return unspent, nil
}
