package corerpc

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/rpc"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
)

// Header is what Core knows of a block on any branch, pruned or not.
type Header struct {
	chain.BlockRef
	Parent chainhash.Hash
	Active bool
	// HeaderOnly says that Core has never had the block itself.
	HeaderOnly bool
}

// Header gives source.ErrNotFound for an unknown block.
func (c *Client) Header(ctx context.Context, hash chainhash.Hash) (Header, error) {
	headers, err := c.headers(ctx, hash)
	if err != nil {
		return Header{}, err
	}
	return headers[0], nil
}

func (c *Client) headers(ctx context.Context, hashes ...chainhash.Hash) ([]Header, error) {
	replies, calls := make([]struct {
		Height            uint32
		Confirmations     int64
		NTx               int
		PreviousBlockHash chainhash.Hash
	}, len(hashes)), make([]*call, len(hashes))
	for i, hash := range hashes {
		calls[i] = ask(&replies[i], "getblockheader", hash).unless(rpc.CodeAddressOrKey)
	}
	if err := c.do(ctx, calls...); err != nil {
		return nil, err
	}
	headers := make([]Header, len(hashes))
	for i, r := range replies {
		if calls[i].missing != nil {
			return nil, fmt.Errorf("%w: Core does not know %s", source.ErrNotFound, hashes[i])
		}
		headers[i] = Header{chain.BlockRef{Hash: hashes[i], Height: r.Height}, r.PreviousBlockHash, r.Confirmations > 0, r.NTx == 0}
	}
	return headers, nil
}

// InvalidTips lists the ends of the branches that have a failed or invalidated block.
func (c *Client) InvalidTips(ctx context.Context) (invalid []chain.BlockRef, _ error) {
	var tips []struct {
		chain.BlockRef
		Status string
	}
	err := c.do(ctx, ask(&tips, "getchaintips"))
	for _, tip := range tips {
		if tip.Status == "invalid" {
			invalid = append(invalid, tip.BlockRef)
		}
	}
	return invalid, err
}

// Hashes lists the chain of an active block, from one height to another, inclusive. It gives
// ErrMoved if that block is not active. To slip past that check, the chain would have to leave
// the block and return to it within one request.
func (c *Client) Hashes(ctx context.Context, active chain.BlockRef, from, to uint32) ([]chainhash.Hash, error) {
	at := func(hash *chainhash.Hash, height uint32) *call {
		return ask(hash, "getblockhash", height).unless(rpc.CodeInvalidParameter) // the chain has become shorter
	}
	hashes, calls := make([]chainhash.Hash, to-from+1), make([]*call, to-from+1)
	for i := range hashes {
		calls[i] = at(&hashes[i], from+uint32(i))
	}
	err := c.doWhile(ctx, active.Hash, func(hash *chainhash.Hash) *call { return at(hash, active.Height) }, calls...)
	for _, call := range calls {
		if err == nil && call.missing != nil {
			err = ErrMoved
		}
	}
	return hashes, err
}

// TxBlocks returns the blocks, which may be stale, in which Core's transaction index has the
// transactions. It gives ErrMoved if the active block is no longer that.
func (c *Client) TxBlocks(ctx context.Context, active chain.BlockRef, txids []chainhash.Hash) (map[chainhash.Hash]Header, error) {
	replies, calls := make([]struct{ BlockHash *chainhash.Hash }, len(txids)), make([]*call, len(txids))
	for i, id := range txids {
		calls[i] = ask(&replies[i], "getrawtransaction", id, 1).unless(rpc.CodeAddressOrKey)
	}
	if err := c.do(ctx, calls...); err != nil {
		return nil, err
	}
	var mined, blocks []chainhash.Hash
	for i, r := range replies {
		if r.BlockHash != nil {
			mined, blocks = append(mined, txids[i]), append(blocks, *r.BlockHash)
		}
	}
	headers, err := c.headers(ctx, blocks...)
	if err != nil {
		return nil, err
	}
	found := map[chainhash.Hash]Header{}
	for i, h := range headers {
		found[mined[i]] = h
	}
	_, err = c.Hashes(ctx, active, active.Height, active.Height)
	return found, err
}

// output is an output as Core's JSON has it.
type output struct {
	Value        *rpc.Amount
	ScriptPubKey struct{ Hex hexBytes }
}

func (o *output) decode() (wire.TxOut, error) {
	if o.Value == nil || o.ScriptPubKey.Hex == nil {
		return wire.TxOut{}, errors.New("an output in Core's reply lacks its value or its script")
	}
	return wire.TxOut{Value: int64(*o.Value), PkScript: o.ScriptPubKey.Hex}, nil
}

// Coin is an output that was unspent when Tip was the last block.
type Coin struct {
	wire.TxOut
	Tip chainhash.Hash
}

// Coins looks outputs up in the active chain, ignoring the mempool. One that is not there is nil.
func (c *Client) Coins(ctx context.Context, outpoints []wire.OutPoint) ([]*Coin, error) {
	replies, calls := make([]*struct {
		output
		BestBlock chainhash.Hash
	}, len(outpoints)), make([]*call, len(outpoints))
	for i, out := range outpoints {
		calls[i] = askCoin(&replies[i], out)
	}
	if err := c.do(ctx, calls...); err != nil {
		return nil, err
	}
	coins := make([]*Coin, len(outpoints))
	for i, r := range replies {
		if r == nil {
			continue
		}
		out, err := r.decode()
		if err != nil {
			return nil, err
		}
		coins[i] = &Coin{out, r.BestBlock}
	}
	return coins, nil
}

func askCoin(result any, out wire.OutPoint) *call {
	// Core reads the index as a signed number, and refuses one that is too large for that.
	return ask(result, "gettxout", out.Hash, min(out.Index, 1<<31-1), false)
}

// Unspent is source.History's. Its tips are those before and after each request, so it would miss only
// a block that came and went within one.
func (c *Client) Unspent(ctx context.Context, outpoints []wire.OutPoint) (unspent []bool, tips []chain.BlockRef, _ error) {
	var seen []chainhash.Hash
	for some := range slices.Chunk(outpoints, maxCalls) {
		var before, after chainhash.Hash
		coins, calls := make([]*struct{}, len(some)), []*call{ask(&before, "getbestblockhash")}
		for i, out := range some {
			calls = append(calls, askCoin(&coins[i], out))
		}
		if err := c.batch(ctx, append(calls, ask(&after, "getbestblockhash"))); err != nil {
			return nil, nil, err
		}
		for _, coin := range coins {
			unspent = append(unspent, coin != nil)
		}
		seen = append(seen, before, after)
	}
	headers, err := c.headers(ctx, slices.Compact(seen)...)
	for _, h := range headers {
		tips = append(tips, h.BlockRef)
	}
	return unspent, tips, err
}
