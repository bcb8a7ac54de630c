package tweakindex

import (
	"context"
	"encoding/hex"
	"errors"
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/core-publisher/internal/rpc"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/bip352"
)

// maxWaitingRPCs leaves most of the RPC server's few workers to other methods.
const maxWaitingRPCs = 4

type blockJSON[T string | entryJSON] struct {
	BlockHash string `json:"block_hash"`
	Height    uint32 `json:"height"`
	Tweaks    []T    `json:"tweaks"`
}

type entryJSON struct {
	Txid     string `json:"txid"`
	Tweak    string `json:"tweak"`
	MaxValue uint64 `json:"max_value"`
}

// Methods returns the RPC that reads x, which is nil if the index is off.
func Methods(x *Index) rpc.Methods {
	call := func(context.Context, *rpc.Args) (any, error) {
		return nil, rpc.Errorf(rpc.CodeInvalidParameter, "The silent payment index is off. Start with --silentpaymentindex")
	}
	if x != nil {
		call = x.blockData
	}
	return rpc.Methods{"getsilentpaymentblockdata": {Params: []string{"blockhash", "verbosity", "dust_limit"}, Required: 1, Call: call}}
}

func (x *Index) blockData(ctx context.Context, args *rpc.Args) (any, error) {
	hash, verbosity, dustLimit := args.Hash(0), args.Verbosity(1, 0), args.Int(2, 0)
	switch {
	case args.Err() != nil:
		return nil, args.Err()
	case verbosity != 0 && verbosity != 1:
		return nil, rpc.Errorf(rpc.CodeInvalidParameter, "verbosity must be 0 or 1")
	case dustLimit < 0:
		return nil, rpc.Errorf(rpc.CodeInvalidParameter, "dust_limit must not be negative")
	}
	row, err := x.activeRow(ctx, hash)
	if err != nil {
		return nil, err
	}
	entries, err := bip352.ParseEntries(row.Entries)
	if err != nil {
		return nil, x.damaged(row.Block, err)
	}
	entries = slices.DeleteFunc(entries, func(e bip352.Entry) bool { return e.MaxValue < uint64(dustLimit) })
	if verbosity == 0 {
		return render(row, entries, tweakHex), nil
	}
	return render(row, entries, func(e bip352.Entry) entryJSON { return entryJSON{e.Txid.String(), tweakHex(e), e.MaxValue} }), nil
}

// activeRow answers during a backfill too: one block's row claims nothing about any other.
func (x *Index) activeRow(ctx context.Context, hash chainhash.Hash) (Row, error) {
	stale, block, err := x.cfg.Source.Branch(ctx, hash, *x.loop.Tip())
	switch {
	case errors.Is(err, source.ErrNotFound):
		return Row{}, rpc.Errorf(rpc.CodeAddressOrKey, "Block not found")
	case err != nil:
		return Row{}, err
	case len(stale) > 0:
		return Row{}, rpc.Errorf(rpc.CodeAddressOrKey, "Block is not in the active chain")
	case block.Height < x.first:
		// Nothing was examined, so an empty list would claim too much.
		return Row{}, rpc.Errorf(rpc.CodeMisc, "Block is not indexed: the index starts with taproot, at height %d", x.first)
	}
	if err := x.await(ctx, block, x.waitingRPCs); errors.Is(err, ErrIncomplete) || errors.Is(err, errLagging) {
		return Row{}, rpc.Errorf(rpc.CodeMisc, "Block is not indexed yet: the index is at height %d", x.height())
	} else if err != nil {
		return Row{}, err
	}
	row, err := x.store.get(block)
	if err != nil {
		return Row{}, x.damaged(block, err)
	}
	return row, nil
}

func render[T string | entryJSON](row Row, entries []bip352.Entry, item func(bip352.Entry) T) blockJSON[T] {
	tweaks := make([]T, len(entries))
	for i, e := range entries {
		tweaks[i] = item(e)
	}
	return blockJSON[T]{row.Block.Hash.String(), row.Block.Height, tweaks}
}

func tweakHex(e bip352.Entry) string { return hex.EncodeToString(e.Tweak[:]) }
