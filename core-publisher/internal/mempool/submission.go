package mempool

import (
	"time"

	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"
)

// consensusFlags are the script rules of a block on today's chain.
const consensusFlags = txscript.ScriptBip16 | txscript.ScriptVerifyDERSignatures | txscript.ScriptStrictMultiSig |
	txscript.ScriptVerifyCheckLockTimeVerify | txscript.ScriptVerifyCheckSequenceVerify |
	txscript.ScriptVerifyWitness | txscript.ScriptVerifyTaproot

// Submission is one transaction, or a parent and its child, on the way into a pool. It is not
// safe for concurrent use.
type Submission struct {
	// MaxFeeRate is the sender's guard against a mistake, in satoshis per 1,000 virtual bytes.
	// Zero is none.
	MaxFeeRate int64

	txs    []*candidate // the parent first
	origin origin
}

type origin uint8

const (
	fromSender origin = iota
	// fromBlock was mined once, so it is spared the fee floor and the rules of version 3.
	fromBlock
	// fromFile is older news than anything in the pool, so it replaces nothing.
	fromFile
)

type candidate struct {
	*btcutil.Tx
	arrived time.Time // zero is the time of admission

	// An outpoint names one output for ever, so these two stay true whatever the chain does.
	prevouts []wire.TxOut
	verified bool
}

// NewSubmission applies the rules that need nothing but the transactions. The pool keeps those
// that it admits, so the caller must not change them afterwards.
func NewSubmission(msgs ...*wire.MsgTx) (*Submission, error) {
	if len(msgs) < 1 || len(msgs) > 2 {
		return nil, refuse(Policy, "package-not-child-with-parents, a package is one parent and its child")
	}
	s := &Submission{origin: fromSender}
	for _, msg := range msgs {
		tx := btcutil.NewTx(msg)
		if err := checkForm(tx); err != nil {
			return nil, err
		}
		tx.Hash() // cached, so that it is not worked out under the pool's lock
		s.txs = append(s.txs, &candidate{Tx: tx})
	}
	if len(msgs) == 2 {
		if err := checkPair(s.txs[0].Tx, s.txs[1].Tx); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func checkPair(parent, child *btcutil.Tx) error {
	spent := map[wire.OutPoint]bool{}
	for _, in := range parent.MsgTx().TxIn {
		spent[in.PreviousOutPoint] = true
	}
	related := false
	for _, in := range child.MsgTx().TxIn {
		if spent[in.PreviousOutPoint] {
			return refuse(Policy, "conflict-in-package, both spend %s", in.PreviousOutPoint)
		}
		related = related || in.PreviousOutPoint.Hash == *parent.Hash()
	}
	if !related {
		return refuse(Policy, "package-not-child-with-parents, %s does not spend from %s", child.Hash(), parent.Hash())
	}
	return nil
}

// Verify runs the scripts of a submission that has passed Check, which Admit then need not do.
// They can take seconds, so unlike the pool's other methods it may run beside any of them.
func (p *Pool) Verify(s *Submission) error {
	for _, c := range s.txs {
		if c.prevouts != nil && !c.verified {
			if err := runScripts(c.MsgTx(), c.prevouts, p.cfg.SigCache); err != nil {
				return err
			}
			c.verified = true
		}
	}
	return nil
}

func runScripts(msg *wire.MsgTx, prevouts []wire.TxOut, signatures *txscript.SigCache) error {
	fetcher := txscript.NewMultiPrevOutFetcher(nil)
	for i, in := range msg.TxIn {
		fetcher.AddPrevOut(in.PreviousOutPoint, &prevouts[i])
	}
	hashes := txscript.NewTxSigHashes(msg, fetcher)
	run := func(i int, flags txscript.ScriptFlags) error {
		engine, err := txscript.NewEngine(prevouts[i].PkScript, msg, i, flags, signatures, hashes, prevouts[i].Value, fetcher)
		if err != nil {
			return err
		}
		return engine.Execute()
	}
	for i := range msg.TxIn {
		if err := run(i, txscript.StandardVerifyFlags); err != nil {
			kind := Policy
			if run(i, consensusFlags) != nil {
				kind = Invalid
			}
			return refuse(kind, "mempool-script-verify-flag-failed, input %d: %.300s", i, err)
		}
	}
	return nil
}
