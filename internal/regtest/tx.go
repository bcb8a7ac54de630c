package regtest

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"
)

// feeRate is what a first attempt pays, in satoshis per byte, witness included.
const feeRate = 2

// Coin is an output to an Address.
type Coin struct {
	OutPoint wire.OutPoint
	Amount   int64
	Owner    Address
}

// CoinsOf returns the outputs of a transaction that pay the owner.
func CoinsOf(tx *wire.MsgTx, owner Address) []Coin {
	var coins []Coin
	id, script := tx.TxHash(), owner.Script()
	for vout, out := range tx.TxOut {
		if bytes.Equal(out.PkScript, script) {
			coins = append(coins, Coin{wire.OutPoint{Hash: id, Index: uint32(vout)}, out.Value, owner})
		}
	}
	return coins
}

// Output returns an output that pays the address.
func (a Address) Output(amount int64) *wire.TxOut { return wire.NewTxOut(amount, a.Script()) }

// Tx is a complete transaction. Its last output is the change.
type Tx struct {
	Msg    *wire.MsgTx
	Inputs []Coin
	Fee    int64
	change Address
}

// NewTx spends the coins to the outputs, and what the fee leaves of them to change.
func NewTx(coins []Coin, change Address, outputs ...*wire.TxOut) *Tx {
	return newTx(coins, change, outputs, 0)
}

// Rival spends the same coins to other outputs, and pays enough to replace tx in the mempool,
// together with a few small descendants.
func (tx *Tx) Rival(outputs ...*wire.TxOut) *Tx {
	const forDescendants = 2000
	return newTx(tx.Inputs, tx.change, outputs, tx.Fee+forDescendants)
}

func newTx(coins []Coin, change Address, outputs []*wire.TxOut, extraFee int64) *Tx {
	msg := wire.NewMsgTx(2)
	rest := change.Output(0)
	for _, coin := range coins {
		msg.AddTxIn(wire.NewTxIn(&coin.OutPoint, nil, wire.TxWitness{coin.Owner.witnessScript()}))
		rest.Value += coin.Amount
	}
	for _, out := range outputs {
		rest.Value -= out.Value
	}
	msg.TxOut = append(slices.Clone(outputs), rest)
	fee := feeRate*int64(msg.SerializeSize()) + extraFee
	rest.Value -= fee
	return &Tx{Msg: msg, Inputs: coins, Fee: fee, change: change}
}

// Padded adds a first output of about that many bytes, which no mempool would take, and no fee for it.
func (tx *Tx) Padded(size int) *Tx {
	// It is one push, since a node goes through a script's operations many times.
	script := binary.LittleEndian.AppendUint32([]byte{txscript.OP_RETURN, txscript.OP_PUSHDATA4}, uint32(size))
	tx.Msg.TxOut = slices.Insert(tx.Msg.TxOut, 0, wire.NewTxOut(0, append(script, make([]byte, size)...)))
	return tx
}

// ID returns the txid.
func (tx *Tx) ID() chainhash.Hash { return tx.Msg.TxHash() }

// Bytes returns the consensus serialization, with witnesses.
func (tx *Tx) Bytes() []byte {
	var raw bytes.Buffer
	_ = tx.Msg.Serialize(&raw) // Writing to memory cannot fail.
	return raw.Bytes()
}

// Change returns the last output.
func (tx *Tx) Change() Coin {
	coins := CoinsOf(tx.Msg, tx.change)
	return coins[len(coins)-1]
}
