package corerpc

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/rpc"
)

// maxOutpoints bounds one call, for which Core locks its mempool.
const maxOutpoints = 50_000

// From Core 31, gettxspendingprevout also searches -txospenderindex, and fails while that is being
// built, unless it is told not to. Earlier versions refuse the option.
const spenderIndexVersion = 310000

// atTip makes calls about the mempool, whose answers do not say which tip they belong to. It would miss
// a block that came and was invalidated between two calls of one batch, which Core offers no way to see.
func (c *Client) atTip(ctx context.Context, tip chainhash.Hash, calls ...*call) error {
	return c.doWhile(ctx, tip, func(hash *chainhash.Hash) *call { return ask(hash, "getbestblockhash") }, calls...)
}

// Listing is the whole mempool.
type Listing struct {
	Txids []chainhash.Hash
	// Sequence counts the entries and exits since Core started.
	Sequence uint64 `json:"mempool_sequence"`
}

// Mempool lists the mempool, or gives ErrMoved if tip is not the last block.
func (c *Client) Mempool(ctx context.Context, tip chainhash.Hash) (listing Listing, _ error) {
	err := c.atTip(ctx, tip, ask(&listing, "getrawmempool", false, true))
	return listing, err
}

// Spenders is which transactions of the mempool spend some outputs.
type Spenders struct {
	Of map[wire.OutPoint]chainhash.Hash
	// Complete is false if Core had yet to read all of its saved mempool.
	Complete bool
}

// Spenders answers for one moment, up to maxOutpoints, or gives ErrMoved if tip is not the last block.
func (c *Client) Spenders(ctx context.Context, tip chainhash.Hash, outpoints []wire.OutPoint) (Spenders, error) {
	type spend struct {
		Txid    chainhash.Hash  `json:"txid"`
		Vout    uint32          `json:"vout"`
		Spender *chainhash.Hash `json:"spendingtxid,omitempty"`
	}
	s := Spenders{map[wire.OutPoint]chainhash.Hash{}, true}
	for some := range slices.Chunk(outpoints, maxOutpoints) {
		asked := make([]spend, len(some))
		for i, out := range some {
			asked[i] = spend{Txid: out.Hash, Vout: out.Index}
		}
		params := []any{asked}
		if c.version.Load() >= spenderIndexVersion {
			params = append(params, map[string]bool{"mempool_only": true})
		}
		var info MempoolInfo
		var spends []spend
		if err := c.atTip(ctx, tip, ask(&info, "getmempoolinfo"), ask(&spends, "gettxspendingprevout", params...)); err != nil {
			return s, err
		}
		if len(spends) != len(asked) {
			return s, fmt.Errorf("gettxspendingprevout: Core answers for %d outputs of %d", len(spends), len(asked))
		}
		s.Complete = s.Complete && info.Loaded
		for _, spend := range spends {
			if spend.Spender != nil {
				s.Of[wire.OutPoint{Hash: spend.Txid, Index: spend.Vout}] = *spend.Spender
			}
		}
	}
	return s, nil
}

// Entry is a transaction that was in the mempool. Core gives no prevouts for one.
type Entry struct {
	ID      chainhash.Hash
	Msg     *wire.MsgTx
	Time    time.Time
	Parents []chainhash.Hash // those in the mempool
}

// Entries returns those of the transactions that are in the mempool, in the same order.
func (c *Client) Entries(ctx context.Context, txids []chainhash.Hash) (entries []Entry, _ error) {
	replies := make([]struct {
		raw     hexBytes
		Time    int64
		Depends []chainhash.Hash
	}, len(txids))
	var calls []*call
	for i, id := range txids {
		calls = append(calls,
			ask(&replies[i].raw, "getrawtransaction", id, 0).unless(rpc.CodeAddressOrKey),
			ask(&replies[i], "getmempoolentry", id).unless(rpc.CodeAddressOrKey))
	}
	if err := c.do(ctx, calls...); err != nil {
		return nil, err
	}
	for i, r := range replies {
		if calls[2*i].missing != nil || calls[2*i+1].missing != nil {
			continue
		}
		msg := new(wire.MsgTx)
		if err := msg.Deserialize(bytes.NewReader(r.raw)); err != nil || len(msg.TxIn) == 0 || msg.TxHash() != txids[i] {
			return nil, fmt.Errorf("what Core sent is not transaction %s", txids[i])
		}
		entries = append(entries, Entry{txids[i], msg, time.Unix(r.Time, 0), r.Depends})
	}
	return entries, nil
}
