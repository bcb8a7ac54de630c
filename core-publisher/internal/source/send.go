package source

import (
	"cmp"
	"context"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
)

// Sender is a source's node, as the request API uses it. It is safe for concurrent use. Fee rates are in satoshis
// for 1,000 virtual bytes.
type Sender interface {
	// Send offers transactions, and returns nothing if the node took them all or had them in its mempool.
	// The error is the node's own fault, and leaves open whether they were sent.
	Send(ctx context.Context, s Sending) ([]Refusal, error)

	// FeeRates returns the least that the mempool takes, and what the node would pay to be mined within each
	// number of blocks. That is 0 where it has no estimate, and there are none if it never estimates.
	FeeRates(ctx context.Context, targets []uint32) (minimum int64, estimates []int64, err error)
}

// Sending is one transaction, or parents and then their child.
type Sending struct {
	Txs    []*wire.MsgTx
	DryRun bool
	// MaxFeeRate is 0 for none.
	MaxFeeRate int64
}

// Refusal is why the node did not take a transaction.
type Refusal struct {
	Txid   chainhash.Hash // zero if it is about the whole package
	Kind   RefusalKind
	Reason string // in the node's words
}

// RefusalKind sorts the refusals that need more than passing on.
type RefusalKind uint8

// The kinds.
const (
	OtherRefusal RefusalKind = iota
	// AlreadyKnown: the chain or the mempool has the transaction.
	AlreadyKnown
	// MissingInputs is also what a node says of one that is mined, once its outputs are spent.
	MissingInputs
	OverMaxFeeRate
)

// WithVerdict adds Core's verdict on a package that failed, if that says more than its members' refusals do.
func WithVerdict(members []Refusal, verdict string) []Refusal {
	if len(members) > 0 && (verdict == "" || verdict == "transaction failed") {
		return members
	}
	return append([]Refusal{{Reason: cmp.Or(verdict, "the node gives no reason")}}, members...)
}
