package record

import (
	"sync/atomic"
	"weak"

	"github.com/btcsuite/btcd/chainhash/v2"
)

// LazyTx is one of a record's transactions. A gateway needs few of a block's, so each is decoded when it is asked
// for. It is safe for concurrent use.
type LazyTx struct {
	whole   *Tx // set if it was never encoded
	encoded []byte
	coins   int
	// decoded is shared by those who ask at about the same time. It is weak, or one client that matches everything
	// would triple the memory of every recent block.
	decoded atomic.Pointer[weak.Pointer[Tx]]
}

// Lazy puts transactions in the form that a record has, and takes them over.
func Lazy(txs ...Tx) []LazyTx {
	lazy := make([]LazyTx, len(txs))
	for i := range txs {
		lazy[i].whole = &txs[i]
	}
	return lazy
}

// ID returns the txid, and decodes nothing.
func (l *LazyTx) ID() chainhash.Hash {
	if l.whole != nil {
		return l.whole.ID
	}
	return chainhash.Hash(l.encoded)
}

// Tx returns the transaction, which must not be changed.
func (l *LazyTx) Tx() *Tx {
	if l.whole != nil {
		return l.whole
	}
	if shared := l.decoded.Load(); shared != nil {
		if tx := shared.Value(); tx != nil {
			return tx
		}
	}
	tx := new(decodeTx(l.encoded))
	l.decoded.Store(new(weak.Make(tx)))
	return tx
}

// Decoded returns all the transactions, whose contents must not be changed.
func Decoded(lazy []LazyTx) []Tx {
	txs := make([]Tx, len(lazy))
	for i := range lazy {
		txs[i] = *lazy[i].Tx()
	}
	return txs
}
