package mempool

import (
	"errors"
	"fmt"

	"github.com/btcsuite/btcd/blockchain"
)

// Kind is what a refusal means for whoever received the transaction.
type Kind uint8

// A Kind may rest on the witness, which anyone can change without changing the txid. So whoever
// remembers refusals must do it by wtxid.
const (
	// NotRefused is the kind of nil, and of an error that is the node's own.
	NotRefused Kind = iota
	// MissingInputs: a parent is unknown, or a block has spent its output.
	MissingInputs
	// LowFee: it pays too little for the floor, a full pool or what it would replace. A child may
	// make that up in a package. Its scripts may not have been run.
	LowFee
	// Invalid: no block could ever hold it, so an honest node would not have sent it.
	Invalid
	// Policy: the rest, which an honest node with other rules or another tip may send.
	Policy
)

// Refusal is why a transaction may not enter. Any other error is the Chain's.
type Refusal struct {
	Kind   Kind
	Reason string // in Core's words
}

func (r Refusal) Error() string { return r.Reason }

// The refusals to which the RPCs give codes of their own.
var (
	ErrMissingInputs = Refusal{MissingInputs, "bad-txns-inputs-missingorspent"}
	ErrConfirmed     = Refusal{Policy, "Transaction outputs already in utxo set"}
	ErrFeeTooHigh    = Refusal{Policy, "Fee exceeds maximum configured by user (e.g. -maxtxfee, maxfeerate)"}
)

var errFull = Refusal{LowFee, "mempool full"}

// KindOf returns the kind of the Refusal in err, or NotRefused.
func KindOf(err error) Kind {
	refusal, _ := errors.AsType[Refusal](err)
	return refusal.Kind
}

func isRefusal(err error) bool { return KindOf(err) != NotRefused }

func refuse(kind Kind, format string, args ...any) error {
	return Refusal{kind, fmt.Sprintf(format, args...)}
}

// ruleNames holds the consensus rules that do not depend on the tip.
var ruleNames = map[blockchain.ErrorCode]string{
	blockchain.ErrNoTxInputs:        "bad-txns-vin-empty",
	blockchain.ErrNoTxOutputs:       "bad-txns-vout-empty",
	blockchain.ErrTxTooBig:          "bad-txns-oversize",
	blockchain.ErrBadTxOutValue:     "bad-txns-vout-toolarge",
	blockchain.ErrDuplicateTxInputs: "bad-txns-inputs-duplicate",
	blockchain.ErrBadTxInput:        "bad-txns-prevout-null",
	blockchain.ErrSpendTooHigh:      "bad-txns-in-belowout",
}

// brokenRule puts Core's name for the rule before btcd's account of how it was broken.
func brokenRule(err error) error {
	if rule, ok := errors.AsType[blockchain.RuleError](err); ok && ruleNames[rule.ErrorCode] != "" {
		return refuse(Invalid, "%s, %.300s", ruleNames[rule.ErrorCode], rule.Description)
	}
	return refuse(Policy, "%.300s", err)
}
