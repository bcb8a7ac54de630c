package source

import (
	"bytes"
	"slices"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
)

// Keys returns the transaction as the log holds it, without its raw bytes.
func (t *Tx) Keys() record.Tx { return newArena(t).keys(t) }

// Record returns the whole transaction as the log holds it.
func (t *Tx) Record() record.Tx { return records(make([]record.Tx, 1), t)[0] }

// Records returns the block's transactions as the log holds them. Each keeps the others' memory alive.
func (b *Block) Records() []record.Tx { return b.FillRecords(make([]record.Tx, len(b.Txs))) }

// FillRecords is Records into a list of the right length.
func (b *Block) FillRecords(out []record.Tx) []record.Tx {
	for i := range records(out, b.Txs...) {
		out[i].BlockTime = uint32(b.Header.Timestamp.Unix())
	}
	return out
}

func records(out []record.Tx, txs ...*Tx) []record.Tx {
	size := 0
	for _, tx := range txs {
		size += tx.Msg.SerializeSize()
	}
	a, raw := newArena(txs...), bytes.NewBuffer(make([]byte, 0, size))
	for i, tx := range txs {
		start := raw.Len()
		_ = tx.Msg.Serialize(raw) // a buffer takes every write
		out[i] = a.keys(tx)
		out[i].Raw = slices.Clip(raw.Bytes()[start:])
	}
	return out
}

// arena spares a block's transactions from being allocated one by one.
type arena struct {
	outpoints []wire.OutPoint
	coins     []record.Coin
}

func newArena(txs ...*Tx) *arena {
	var inputs, outputs int
	for _, tx := range txs {
		inputs, outputs = inputs+len(tx.Prevouts), outputs+len(tx.Msg.TxOut)
	}
	return &arena{make([]wire.OutPoint, inputs), make([]record.Coin, inputs+outputs)}
}

func (a *arena) keys(t *Tx) record.Tx {
	inputs := len(t.Prevouts)
	tx := record.Tx{ID: t.ID, Outpoints: carve(&a.outpoints, inputs), Prevouts: carve(&a.coins, inputs), Outputs: carve(&a.coins, len(t.Msg.TxOut))}
	for i := range t.Prevouts {
		tx.Outpoints[i] = t.Msg.TxIn[i].PreviousOutPoint
		tx.Prevouts[i] = coin(&t.Prevouts[i])
	}
	for i, out := range t.Msg.TxOut {
		tx.Outputs[i] = coin(out)
	}
	return tx
}

func carve[T any](from *[]T, n int) (part []T) {
	part, *from = (*from)[:n:n], (*from)[n:]
	return part
}

func coin(out *wire.TxOut) record.Coin {
	return record.Coin{ScriptHash: chain.HashScript(out.PkScript), Amount: uint64(out.Value), Script: out.PkScript}
}
