package mempool

import (
	"errors"
	"slices"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
)

const (
	// MaxPackage is how many transactions a package may have: a child and its parents.
	MaxPackage       = 25
	maxPackageWeight = 404_000

	// Two of Core's verdicts on a package.
	packageAccepted = "success"
	memberFailed    = "transaction failed"
)

var (
	// ErrTopology refuses a package that is not a child behind its parents.
	ErrTopology     = Refusal{Policy, "package topology disallowed. not child-with-parents or parents depend on each other."}
	errNotValidated = Refusal{Policy, "package-not-validated"}
)

// memberError is a refusal that is the fault of one transaction, and not of its whole package.
type memberError struct {
	error
	txid    chainhash.Hash
	verdict string // on the package
}

func (e memberError) Unwrap() error { return e.error }

func blame(txid chainhash.Hash, err error) error { return memberError{err, txid, memberFailed} }

// CheckPackage applies the rules on a package's shape. One transaction always passes.
func CheckPackage(msgs []*wire.MsgTx) error {
	switch {
	case len(msgs) == 1:
		return nil
	case len(msgs) == 0:
		return ErrTopology
	case len(msgs) > MaxPackage:
		return refuse(Policy, "package-too-many-transactions")
	}
	parents, child := msgs[:len(msgs)-1], msgs[len(msgs)-1]
	isParent := map[chainhash.Hash]bool{}
	for _, parent := range parents {
		id := parent.TxHash()
		if isParent[id] = true; !spendsFrom(child, id) {
			return ErrTopology
		}
	}
	var weight int64
	var conflict bool
	spender := map[wire.OutPoint]*wire.MsgTx{}
	for _, msg := range msgs {
		weight += blockchain.GetTransactionWeight(btcutil.NewTx(msg))
		for _, in := range msg.TxIn {
			from := in.PreviousOutPoint
			if msg != child && isParent[from.Hash] {
				return ErrTopology
			}
			conflict = conflict || spender[from] != nil && spender[from] != msg
			spender[from] = msg
		}
	}
	switch {
	case weight > maxPackageWeight:
		return refuse(Policy, "package-too-large")
	case len(isParent) < len(parents):
		return refuse(Policy, "package-contains-duplicates")
	case conflict:
		return refuse(Policy, "conflict-in-package")
	}
	return nil
}

func spendsFrom(msg *wire.MsgTx, parent chainhash.Hash) bool {
	return slices.ContainsFunc(msg.TxIn, func(in *wire.TxIn) bool { return in.PreviousOutPoint.Hash == parent })
}

// PackageOutcome is how SubmitPackage ended.
type PackageOutcome struct {
	Verdict string // in Core's words
	// Refusals has one for each transaction that did not enter.
	Refusals map[chainhash.Hash]error
	Changes  []source.Change
}

// Sender admits transactions as one Submission.
type Sender func(...*wire.MsgTx) (source.Step, error)

// SubmitPackage offers a child and its parents as Core does: each alone, and then as one those that
// only lacked a fee or a parent. So a parent that pays for itself stays even if its child fails, and
// its fee helps no other. The error is ErrTopology, or the node's own.
func SubmitPackage(msgs []*wire.MsgTx, send Sender) (PackageOutcome, error) {
	o := PackageOutcome{Verdict: packageAccepted, Refusals: map[chainhash.Hash]error{}}
	if err := CheckPackage(msgs); errors.Is(err, ErrTopology) {
		return o, err
	} else if err != nil {
		o.Verdict = err.Error()
		for _, msg := range msgs {
			o.Refusals[msg.TxHash()] = errNotValidated
		}
		return o, nil
	}

	if err := o.admit(msgs, send); err != nil {
		return o, err
	}
	// A later member may have pushed out an earlier one. Core has one reason for that, whatever the cause.
	for _, msg := range msgs {
		id, gone := msg.TxHash(), false
		for _, change := range o.Changes {
			switch c := change.(type) {
			case source.Left:
				gone = gone || c.Tx.ID == id
			case source.Entered:
				gone = gone && c.Tx.ID != id
			}
		}
		if gone && o.Refusals[id] == nil {
			o.Verdict, o.Refusals[id] = memberFailed, errFull
		}
	}
	return o, nil
}

func (o *PackageOutcome) admit(msgs []*wire.MsgTx, send Sender) error {
	var waiting []*wire.MsgTx
	for _, msg := range msgs {
		step, err := send(msg)
		switch kind := KindOf(err); {
		case err == nil:
			o.Changes = append(o.Changes, step...)
			continue
		case kind == NotRefused:
			return err
		case kind == LowFee || kind == MissingInputs:
			waiting = append(waiting, msg)
		}
		o.Verdict, o.Refusals[msg.TxHash()] = memberFailed, err
	}
	hopeless := len(o.Refusals) > len(waiting)
	if hopeless || len(waiting) < 2 || !slices.Contains(waiting, msgs[len(msgs)-1]) {
		return nil
	}

	step, err := send(waiting...)
	member, isMembers := errors.AsType[memberError](err)
	switch {
	case err == nil:
		o.Verdict, o.Changes = packageAccepted, append(o.Changes, step...)
		clear(o.Refusals)
	case !isRefusal(err):
		return err
	case isMembers:
		o.Verdict, o.Refusals[member.txid] = member.verdict, err
	default:
		o.Verdict = err.Error()
	}
	return nil
}
