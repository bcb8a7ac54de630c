package mempool

import (
	"time"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/wire/v2"
)

// Submission is one transaction, or a child with parents that it pays for, on the way into a pool.
// It enters whole or not at all, and is not safe for concurrent use.
type Submission struct {
	// MaxFeeRate is the sender's guard against a mistake, in satoshis per 1,000 virtual bytes.
	// Zero is none.
	MaxFeeRate int64

	txs    []*candidate // the child last
	origin origin
	// returned is the entries that came back before it in the same reorg, and otherwise nil.
	returned *entrySet
}

type origin uint8

const (
	fromSender origin = iota
	// fromBlock was mined or admitted once, so it replaces nothing, and is spared the fee floor,
	// the rules of version 3, and spending its parents' dust.
	fromBlock
)

type candidate struct {
	*btcutil.Tx
	arrived time.Time // zero is the time of admission
	// nonStandard and dust are worked out early, to keep that out of the pool's lock.
	nonStandard error
	dust        []uint32

	// An outpoint names one output for ever, so these two stay true whatever the chain does.
	prevouts []wire.TxOut
	verified bool

	restored bool // it need not be standard
}

// NewSubmission applies the rules of consensus and of packages that need nothing but the
// transactions. The pool keeps those that it admits, so the caller must not change them afterwards.
func NewSubmission(msgs ...*wire.MsgTx) (*Submission, error) {
	if err := CheckPackage(msgs); err != nil {
		return nil, err
	}
	s := &Submission{origin: fromSender}
	for _, msg := range msgs {
		tx := btcutil.NewTx(msg)
		id := *tx.Hash() // cached, so that it is not worked out under the pool's lock
		if err := blockchain.CheckTransactionSanity(tx); err != nil {
			return nil, blame(id, brokenRule(err))
		}
		if blockchain.IsCoinBase(tx) {
			return nil, blame(id, refuse(Invalid, "coinbase"))
		}
		s.txs = append(s.txs, &candidate{Tx: tx, nonStandard: checkStandardForm(tx), dust: dustOf(msg)})
	}
	return s, nil
}

// Verify runs the scripts of a submission that has passed Check, which Admit then need not do.
// They can take seconds, so unlike the pool's other methods it may run beside any of them.
func (p *Pool) Verify(s *Submission) error {
	for _, c := range s.txs {
		if c.prevouts != nil && !c.verified {
			if err := runScripts(c.MsgTx(), c.prevouts, p.cfg.SigCache); err != nil {
				return blame(*c.Hash(), err)
			}
			c.verified = true
		}
	}
	return nil
}
