package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
)

// The address index has only scripts. A txid is found by the transaction index, and an outpoint's spend by the
// script of its coin.

func (r *request) pointKeys() (keys []record.Fingerprint) {
	for txid := range r.txids {
		keys = append(keys, record.TxFingerprint(txid))
	}
	for out := range r.outpoints {
		keys = append(keys, record.OutpointFingerprint(out))
	}
	return keys
}

// locatePoints lists, in order, the blocks that have one of the request's txids or spend one of its outpoints.
func (s *snapshot) locatePoints(ctx context.Context) (blocks []chain.BlockRef, _ error) {
	needed := maps.Clone(s.txids)
	for out, e := range s.outpoints {
		needed[out.Hash] = e
	}
	if len(needed) == 0 {
		return nil, nil
	}
	mined, err := s.locateTxs(ctx, needed)
	if err != nil {
		return nil, err
	}
	for txid := range s.txids {
		if block, found := mined[txid]; found {
			blocks = append(blocks, block)
		}
	}
	for out, e := range s.outpoints {
		if funded, found := mined[out.Hash]; found {
			block, err := s.locateSpend(ctx, e, out, funded)
			if err != nil {
				return nil, err
			} else if block != nil {
				blocks = append(blocks, *block)
			}
		}
	}
	slices.SortFunc(blocks, func(a, b chain.BlockRef) int { return cmp.Compare(a.Height, b.Height) })
	return slices.Compact(blocks), nil
}

// locateTxs fails unless it can say of each transaction whether it is mined.
func (s *snapshot) locateTxs(ctx context.Context, needed map[chainhash.Hash]*entry) (map[chainhash.Hash]chain.BlockRef, error) {
	mined, coverage, err := s.view.TxBlocks(ctx, s.at.Tip, slices.Collect(maps.Keys(needed)))
	if err != nil || coverage.Extent == chain.Exhaustive {
		return mined, err
	}
	var keys []record.Fingerprint
	for txid := range needed {
		keys = append(keys, record.TxFingerprint(txid))
	}
	maps.DeleteFunc(needed, func(txid chainhash.Hash, _ *entry) bool { _, found := mined[txid]; return found })
	err = s.searchMempool(ctx, query(keys), func(_ chain.BlockRef, txs []*record.Tx) error {
		for _, tx := range txs {
			delete(needed, tx.ID)
		}
		return nil
	})
	if err != nil || len(needed) == 0 {
		return mined, err
	}
	first := slices.MinFunc(slices.Collect(maps.Values(needed)), func(a, b *entry) int { return a.index - b.index })
	if coverage.Extent != chain.RecentOnly {
		return nil, fmt.Errorf("items[%d]: the node is still indexing transactions", first.index)
	}
	return nil, status.Errorf(codes.FailedPrecondition,
		"items[%d]: the transaction is not in the mempool or the last %d blocks, and looking further needs the node's txindex", first.index, chain.RecentBlocks)
}

// locateSpend returns nil if no block spends the output.
func (s *snapshot) locateSpend(ctx context.Context, e *entry, out wire.OutPoint, funded chain.BlockRef) (spent *chain.BlockRef, _ error) {
	var script []record.Fingerprint
	err := s.searchBlock(ctx, query([]record.Fingerprint{record.TxFingerprint(out.Hash)}), funded, func(_ chain.BlockRef, txs []*record.Tx) error {
		i := slices.IndexFunc(txs, func(tx *record.Tx) bool { return tx.ID == out.Hash })
		if i < 0 || out.Index >= uint32(len(txs[i].Outputs)) {
			return e.invalid(errors.New("the transaction has no such output"))
		}
		script = append(script, record.ScriptFingerprint(txs[i].Outputs[out.Index].ScriptHash))
		return nil
	})
	if err != nil {
		return nil, err
	}
	if unspent, err := s.view.UnspentAt(ctx, s.at.Tip, []wire.OutPoint{out}); err != nil || unspent[out] {
		return nil, err
	}
	err = s.searchChain(ctx, query(script), max(funded.Height, s.fromHeight), s.at.Tip.Height, func(block chain.BlockRef, txs []*record.Tx) error {
		if !slices.ContainsFunc(txs, func(tx *record.Tx) bool { return slices.Contains(tx.Outpoints, out) }) {
			return nil
		}
		spent = &block
		return errEnough
	})
	return spent, unlessEnough(err)
}
