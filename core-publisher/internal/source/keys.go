package source

import (
	"bytes"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
)

// Keys returns the transaction as the log holds it, without its raw bytes.
func (t *Tx) Keys() record.Tx {
	tx := record.Tx{
		ID:        t.ID,
		Outpoints: make([]wire.OutPoint, len(t.Prevouts)),
		Prevouts:  make([]record.Coin, len(t.Prevouts)),
		Outputs:   make([]record.Coin, len(t.Msg.TxOut)),
	}
	for i := range t.Prevouts {
		tx.Outpoints[i] = t.Msg.TxIn[i].PreviousOutPoint
		tx.Prevouts[i] = coin(&t.Prevouts[i])
	}
	for i, out := range t.Msg.TxOut {
		tx.Outputs[i] = coin(out)
	}
	return tx
}

// Record returns the whole transaction as the log holds it.
func (t *Tx) Record() record.Tx {
	tx := t.Keys()
	raw := bytes.NewBuffer(make([]byte, 0, t.Msg.SerializeSize()))
	_ = t.Msg.Serialize(raw) // a buffer takes every write
	tx.Raw = raw.Bytes()
	return tx
}

// Records returns the block's transactions as the log holds them.
func (b *Block) Records() []record.Tx {
	txs := make([]record.Tx, len(b.Txs))
	for i, tx := range b.Txs {
		txs[i] = tx.Record()
		txs[i].BlockTime = uint32(b.Header.Timestamp.Unix())
	}
	return txs
}

func coin(out *wire.TxOut) record.Coin {
	return record.Coin{ScriptHash: chain.HashScript(out.PkScript), Amount: uint64(out.Value), Script: out.PkScript}
}
