package source

import (
	"bytes"
	"slices"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
)

// Keys returns the transaction as the log holds it, without its raw bytes.
func (t *Tx) Keys() (tx record.Tx) {
	newArena(t).fillKeys(&tx, t)
	return tx
}

// Record returns the whole transaction as the log holds it.
func (t *Tx) Record() record.Tx {
	out := []record.Tx{t.Keys()}
	fillRaw(out, t)
	return out[0]
}

// Records returns the block's transactions as the log holds them. Each keeps the others' memory alive.
func (b *Block) Records() []record.Tx {
	out := make([]record.Tx, len(b.Txs))
	b.FillKeys(out)
	b.FillRaw(out)
	return out
}

// FillKeys sets all but Raw, in a list as long as the block's.
func (b *Block) FillKeys(out []record.Tx) {
	a := newArena(b.Txs...)
	for i, tx := range b.Txs {
		a.fillKeys(&out[i], tx)
		out[i].BlockTime = uint32(b.Header.Timestamp.Unix())
	}
}

// FillRaw sets the rest, and may run beside FillKeys.
func (b *Block) FillRaw(out []record.Tx) { fillRaw(out, b.Txs...) }

func fillRaw(out []record.Tx, txs ...*Tx) {
	size := 0
	for _, tx := range txs {
		size += tx.Msg.SerializeSize()
	}
	raw := bytes.NewBuffer(make([]byte, 0, size))
	for i, tx := range txs {
		start := raw.Len()
		_ = tx.Msg.Serialize(raw) // a buffer takes every write
		out[i].Raw = slices.Clip(raw.Bytes()[start:])
	}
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

func (a *arena) fillKeys(tx *record.Tx, t *Tx) {
	inputs := len(t.Prevouts)
	tx.ID, tx.Outpoints = t.ID, carve(&a.outpoints, inputs)
	tx.Prevouts, tx.Outputs = carve(&a.coins, inputs), carve(&a.coins, len(t.Msg.TxOut))
	for i := range t.Prevouts {
		tx.Outpoints[i] = t.Msg.TxIn[i].PreviousOutPoint
		tx.Prevouts[i] = coin(&t.Prevouts[i])
	}
	for i, out := range t.Msg.TxOut {
		tx.Outputs[i] = coin(out)
	}
}

func carve[T any](from *[]T, n int) (part []T) {
	part, *from = (*from)[:n:n], (*from)[n:]
	return part
}

func coin(out *wire.TxOut) record.Coin {
	return record.Coin{ScriptHash: chain.HashScript(out.PkScript), Amount: uint64(out.Value), Script: out.PkScript}
}
