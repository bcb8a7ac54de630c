package follower

import (
	"context"
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/corerpc"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
)

// examine finds out what became of published transactions that may have left Core's mempool. It
// returns the rivals that now spend their inputs, and those of them that left without one.
//
// Their ancestors are examined too, because a descendant shares no input with what replaced it.
func (f *Follower) examine(ctx context.Context, tip chain.BlockRef, txids []chainhash.Hash) (gone, rivals []chainhash.Hash, _ error) {
	lineage := f.pool.Lineage(txids)
	var outpoints []wire.OutPoint
	for _, e := range lineage {
		for _, in := range e.Tx.Msg.TxIn {
			outpoints = append(outpoints, in.PreviousOutPoint)
		}
	}
	spenders, err := f.live.Spenders(ctx, tip.Hash, outpoints)
	if err != nil {
		return nil, nil, err
	}
	var absent, replaced []chainhash.Hash
	for _, e := range lineage {
		present := false
		for _, in := range e.Tx.Msg.TxIn {
			if spender, spent := spenders.Of[in.PreviousOutPoint]; spender == e.Tx.ID {
				present = true
			} else if spent {
				rivals, replaced = append(rivals, spender), append(replaced, e.Tx.ID)
			}
		}
		// After a restart, what is absent may yet be read from Core's file, or come in a block.
		if !present && spenders.Complete && f.work.chainComplete {
			absent = append(absent, e.Tx.ID)
		}
	}
	explained := map[chainhash.Hash]bool{}
	for _, e := range f.pool.Progeny(replaced) {
		explained[e.Tx.ID] = true
	}
	return slices.DeleteFunc(absent, func(id chainhash.Hash) bool { return explained[id] }), rivals, nil
}

// fetch returns those of the transactions, and of their ancestors, that are unpublished and in
// Core's mempool, parents first. They were all there at one moment at which tip was the last
// block, so they conflict neither with each other nor with its chain. That one is not returned proves
// nothing: it may have been in a block meanwhile.
func (f *Follower) fetch(ctx context.Context, tip chain.BlockRef, txids []chainhash.Hash) ([]source.Entered, error) {
	entries, err := f.readEntries(ctx, txids)
	if err != nil {
		return nil, err
	}
	coins, err := f.readCoins(ctx, tip, entries)
	if err != nil {
		return nil, err
	}
	// Asked last and in one call. A transaction is in the mempool if it is the spender of its first input.
	firsts := make([]wire.OutPoint, len(entries))
	for i, e := range entries {
		firsts[i] = e.Msg.TxIn[0].PreviousOutPoint
	}
	spenders, err := f.live.Spenders(ctx, tip.Hash, firsts)
	if err != nil {
		return nil, err
	}

	var entering []source.Entered
	accepted := map[chainhash.Hash]*source.Tx{}
	find := func(out wire.OutPoint) *wire.TxOut {
		parent := accepted[out.Hash]
		if parent == nil {
			parent = f.pool.Tx(out.Hash)
		}
		if parent != nil && int64(out.Index) < int64(len(parent.Msg.TxOut)) {
			return parent.Msg.TxOut[out.Index]
		}
		return coins[out]
	}
	for i, e := range entries {
		if entered, whole := withPrevouts(e, find); whole && spenders.Of[firsts[i]] == e.ID {
			entering, accepted[e.ID] = append(entering, entered), entered.Tx
		}
	}
	return entering, nil
}

// readEntries returns the unpublished transactions with their unpublished ancestors, parents first.
func (f *Follower) readEntries(ctx context.Context, txids []chainhash.Hash) (ordered []corerpc.Entry, _ error) {
	asked, found := map[chainhash.Hash]bool{}, map[chainhash.Hash]corerpc.Entry{}
	for next := txids; len(next) > 0; {
		var fresh []chainhash.Hash
		for _, id := range next {
			if !asked[id] && !f.published(id) {
				asked[id], fresh = true, append(fresh, id)
			}
		}
		entries, err := f.live.Entries(ctx, fresh)
		if err != nil {
			return nil, err
		}
		next = nil
		for _, e := range entries {
			found[e.ID], next = e, append(next, e.Parents...)
		}
	}
	var place func([]chainhash.Hash)
	place = func(txids []chainhash.Hash) {
		for _, id := range txids {
			if e, ok := found[id]; ok {
				delete(found, id)
				place(e.Parents)
				ordered = append(ordered, e)
			}
		}
	}
	place(txids)
	return ordered, nil
}

// readCoins returns the confirmed outputs that the entries spend. It needs no transaction index.
func (f *Follower) readCoins(ctx context.Context, tip chain.BlockRef, entries []corerpc.Entry) (map[wire.OutPoint]*wire.TxOut, error) {
	var outpoints []wire.OutPoint
	for _, e := range entries {
		for _, in := range e.Msg.TxIn {
			if out := in.PreviousOutPoint; !slices.Contains(e.Parents, out.Hash) {
				outpoints = append(outpoints, out)
			}
		}
	}
	coins, err := f.live.Coins(ctx, outpoints)
	found := make(map[wire.OutPoint]*wire.TxOut, len(coins))
	for i, coin := range coins {
		if coin != nil && coin.Tip != tip.Hash {
			return nil, corerpc.ErrMoved
		} else if coin != nil {
			found[outpoints[i]] = &coin.TxOut
		}
	}
	return found, err
}

// withPrevouts reports false if any is not found, which means that Core changed while it was asked.
func withPrevouts(e corerpc.Entry, find func(wire.OutPoint) *wire.TxOut) (_ source.Entered, whole bool) {
	entered := source.Entered{Tx: &source.Tx{ID: e.ID, Msg: e.Msg, Prevouts: make([]wire.TxOut, len(e.Msg.TxIn))}, Time: e.Time}
	for i, in := range e.Msg.TxIn {
		prevout := find(in.PreviousOutPoint)
		if prevout == nil {
			return entered, false
		}
		entered.Tx.Prevouts[i] = *prevout
		entered.Fee += prevout.Value
	}
	for _, out := range e.Msg.TxOut {
		entered.Fee -= out.Value
	}
	return entered, true
}
