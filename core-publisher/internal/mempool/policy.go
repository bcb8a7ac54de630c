package mempool

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
)

// The limits are Core's.
const (
	// MinFeeRate is in satoshis per 1,000 virtual bytes. A replacement pays it on top of the
	// fees that it evicts.
	MinFeeRate = 100
	// MaxCluster is how many transactions may be joined by spending. It bounds every walk.
	MaxCluster = 64

	maxVersion      = 3
	maxWeight       = 400_000
	minStrippedSize = 65
	maxScriptSig    = 1650
	maxSigOpCost    = 16_000
	maxConflicts    = 100
)

// Refusal is why a transaction may not enter, in Core's words. Any other error is the Chain's.
type Refusal string

// The refusals that a caller may want to tell from the rest.
const (
	ErrMissingInputs Refusal = "bad-txns-inputs-missingorspent"
	ErrConfirmed     Refusal = "Transaction outputs already in utxo set"
	ErrFeeTooHigh    Refusal = "Fee exceeds maximum configured by user (e.g. -maxtxfee, maxfeerate)"
)

func (r Refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

func isRefusal(err error) bool {
	_, ok := errors.AsType[Refusal](err)
	return ok
}

var ruleNames = map[blockchain.ErrorCode]string{
	blockchain.ErrNoTxInputs:        "bad-txns-vin-empty",
	blockchain.ErrNoTxOutputs:       "bad-txns-vout-empty",
	blockchain.ErrTxTooBig:          "bad-txns-oversize",
	blockchain.ErrBadTxOutValue:     "bad-txns-vout-toolarge",
	blockchain.ErrDuplicateTxInputs: "bad-txns-inputs-duplicate",
	blockchain.ErrBadTxInput:        "bad-txns-prevout-null",
	blockchain.ErrImmatureSpend:     "bad-txns-premature-spend-of-coinbase",
	blockchain.ErrSpendTooHigh:      "bad-txns-in-belowout",
	blockchain.ErrScriptMalformed:   "mempool-script-verify-flag-failed",
	blockchain.ErrScriptValidation:  "mempool-script-verify-flag-failed",
}

// brokenRule puts Core's name for the rule before btcd's account of how it was broken.
func brokenRule(err error) error {
	if rule, ok := errors.AsType[blockchain.RuleError](err); ok && ruleNames[rule.ErrorCode] != "" {
		return refuse("%s, %.300s", ruleNames[rule.ErrorCode], rule.Description)
	}
	return refuse("%.300s", err)
}

// checkForm applies the rules that need nothing but the transaction.
func checkForm(tx *btcutil.Tx) error {
	msg := tx.MsgTx()
	if err := blockchain.CheckTransactionSanity(tx); err != nil {
		return brokenRule(err)
	}
	switch {
	case blockchain.IsCoinBase(tx):
		return Refusal("coinbase")
	case msg.Version < 1 || msg.Version > maxVersion:
		return Refusal("version")
	case blockchain.GetTransactionWeight(tx) > maxWeight:
		return Refusal("tx-size")
	case msg.SerializeSizeStripped() < minStrippedSize:
		return Refusal("tx-size-small")
	}
	for _, in := range msg.TxIn {
		if len(in.SignatureScript) > maxScriptSig {
			return Refusal("scriptsig-size")
		}
		if !txscript.IsPushOnlyScript(in.SignatureScript) {
			return Refusal("scriptsig-not-pushonly")
		}
	}
	return nil
}

// feeAt is what vsize costs at a rate per 1,000 virtual bytes, rounded up.
func feeAt(rate, vsize int64) int64 { return (rate*vsize + 999) / 1000 }

// checkReplacement applies the rules of full RBF, and returns all that e would evict.
func (p *Pool) checkReplacement(e *Entry) (evicted entrySet, err error) {
	conflicts := p.graph.conflicts(e.Tx)
	if len(conflicts) == 0 {
		return evicted, nil
	}
	if len(conflicts) > maxConflicts {
		return evicted, refuse("too many potential replacements, rejecting replacement %s; %d > %d", e.Tx.ID, len(conflicts), maxConflicts)
	}
	evicted = walk(conflicts, p.graph.Children)
	for _, parent := range p.graph.Parents(e.Tx) {
		if evicted.has[parent] {
			return evicted, refuse("bad-txns-spends-conflicting-tx, %s spends conflicting transaction %s", e.Tx.ID, parent.Tx.ID)
		}
	}

	const insufficient = "insufficient fee, rejecting replacement %s, %s; %s < %s"
	oldFees, relayFee := totalRate(evicted.list).fee, feeAt(MinFeeRate, e.VSize)
	switch {
	case e.Fee < oldFees:
		return evicted, refuse(insufficient, e.Tx.ID, "less fees than conflicting txs", bitcoins(e.Fee), bitcoins(oldFees))
	case e.Fee-oldFees < relayFee:
		return evicted, refuse(insufficient, e.Tx.ID, "not enough additional fees to relay", bitcoins(e.Fee-oldFees), bitcoins(relayFee))
	}
	for _, old := range conflicts {
		if e.rate().compare(old.rate()) <= 0 {
			return evicted, refuse("insufficient fee, rejecting replacement %s, its fee rate is not above that of %s", e.Tx.ID, old.Tx.ID)
		}
	}
	return evicted, nil
}

// bitcoins formats an amount as Core's messages do: two decimals or more.
func bitcoins(sats int64) string {
	text := fmt.Sprintf("%d.%08d", sats/btcutil.SatoshiPerBitcoin, sats%btcutil.SatoshiPerBitcoin)
	for range 6 {
		text = strings.TrimSuffix(text, "0")
	}
	return text
}

// checkCluster counts the transactions that e would be joined to, once the evicted are gone.
func (p *Pool) checkCluster(e *Entry, evicted entrySet) error {
	cluster := walk([]*Entry{e}, func(tx *source.Tx) []*Entry {
		relatives := append(p.graph.Parents(tx), p.graph.Children(tx)...)
		return slices.DeleteFunc(relatives, func(r *Entry) bool { return evicted.has[r] })
	})
	if len(cluster.list) > MaxCluster {
		return refuse("too-large-cluster, %d unconfirmed transactions would be joined, and the limit is %d", len(cluster.list), MaxCluster)
	}
	return nil
}

// memoryUsage estimates what an entry costs: its bytes, and the structures and index rows around them.
func memoryUsage(msg *wire.MsgTx, prevouts []wire.TxOut) int64 {
	const perTx, perInput, perOutput = 400, 300, 50
	usage := perTx + msg.SerializeSize() + perInput*len(msg.TxIn) + perOutput*len(msg.TxOut)
	for _, prevout := range prevouts {
		usage += len(prevout.PkScript)
	}
	return int64(usage)
}
