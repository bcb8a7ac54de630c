package record

import (
	"sync/atomic"

	"github.com/btcsuite/btcd/chainhash/v2"
)

// LazyTx is one of a record's transactions. A gateway needs few of a block's, so each is decoded when it is first
// asked for. It is safe for concurrent use.
type LazyTx struct {
	encoded []byte // nil if it was never encoded
	coins   int
	decoded atomic.Pointer[Tx]
}

// Lazy puts transactions in the form that a record has, and takes them over.
func Lazy(txs ...Tx) []LazyTx {
	lazy := make([]LazyTx, len(txs))
	for i := range txs {
		lazy[i].decoded.Store(&txs[i])
	}
	return lazy
}

// ID returns the txid, and decodes nothing.
func (l *LazyTx) ID() chainhash.Hash {
	if l.encoded == nil {
		return l.Tx().ID
	}
	return chainhash.Hash(l.encoded)
}

// Tx returns the transaction, which must not be changed.
func (l *LazyTx) Tx() *Tx {
	if l.decoded.Load() == nil {
		l.decoded.CompareAndSwap(nil, new(decodeTx(l.encoded)))
	}
	return l.decoded.Load()
}

// Decoded returns all the transactions, whose contents must not be changed.
func Decoded(lazy []LazyTx) []Tx {
	txs := make([]Tx, len(lazy))
	for i := range lazy {
		txs[i] = *lazy[i].Tx()
	}
	return txs
}
