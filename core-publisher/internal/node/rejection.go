package node

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/btcsuite/btcd/blockchain"
)

// Rejection is why a block was not accepted.
type Rejection struct {
	// Reason is Bitcoin Core's name for the rule (BIP 22), and Detail is how it was broken.
	Reason, Detail string
}

func (r *Rejection) Error() string { return fmt.Sprintf("%s, %.300s", r.Reason, r.Detail) }

// Malleable reports whether another copy of the block, with the same hash, might pass. It is for
// a block that has passed CheckBody.
func (r *Rejection) Malleable() bool {
	return r.Reason == reasons[blockchain.ErrUnexpectedWitness] || r.Reason == reasons[blockchain.ErrInvalidWitnessCommitment]
}

// Circumstantial reports whether the cause may be this node's clock, or its operator's invalidation.
func (r *Rejection) Circumstantial() bool {
	return r.Reason == reasons[blockchain.ErrTimeTooNew] || r.Reason == reasons[blockchain.ErrInvalidAncestorBlock] || r.Reason == unknownParent
}

const unknownParent = "prev-blk-not-found"

var reasons = map[blockchain.ErrorCode]string{
	blockchain.ErrBadCoinbaseHeight:         "bad-cb-height",
	blockchain.ErrBadCoinbaseScriptLen:      "bad-cb-length",
	blockchain.ErrBadCoinbaseValue:          "bad-cb-amount",
	blockchain.ErrBadFees:                   "bad-txns-accumulated-fee-outofrange",
	blockchain.ErrBadMerkleRoot:             "bad-txnmrklroot",
	blockchain.ErrBadTxInput:                "bad-txns-prevout-null",
	blockchain.ErrBadTxOutValue:             "bad-txns-vout-toolarge",
	blockchain.ErrBlockTooBig:               "bad-blk-length",
	blockchain.ErrBlockVersionTooOld:        "bad-version",
	blockchain.ErrBlockWeightTooHigh:        "bad-blk-weight",
	blockchain.ErrDuplicateTx:               "bad-txns-duplicate",
	blockchain.ErrDuplicateTxInputs:         "bad-txns-inputs-duplicate",
	blockchain.ErrFirstTxNotCoinbase:        "bad-cb-missing",
	blockchain.ErrHighHash:                  "high-hash",
	blockchain.ErrImmatureSpend:             "bad-txns-premature-spend-of-coinbase",
	blockchain.ErrInvalidAncestorBlock:      "bad-prevblk",
	blockchain.ErrInvalidWitnessCommitment:  "bad-witness-nonce-size",
	blockchain.ErrMissingCoinbaseHeight:     "bad-cb-height",
	blockchain.ErrMissingTxOut:              "bad-txns-inputs-missingorspent",
	blockchain.ErrMultipleCoinbases:         "bad-cb-multiple",
	blockchain.ErrNoTransactions:            "bad-blk-length",
	blockchain.ErrNoTxInputs:                "bad-txns-vin-empty",
	blockchain.ErrNoTxOutputs:               "bad-txns-vout-empty",
	blockchain.ErrOverwriteTx:               "bad-txns-BIP30",
	blockchain.ErrScriptMalformed:           "block-script-verify-flag-failed",
	blockchain.ErrScriptValidation:          "block-script-verify-flag-failed",
	blockchain.ErrSpendTooHigh:              "bad-txns-in-belowout",
	blockchain.ErrTimeTooNew:                "time-too-new",
	blockchain.ErrTimeTooOld:                "time-too-old",
	blockchain.ErrTimewarpAttack:            "time-timewarp-attack",
	blockchain.ErrTooManySigOps:             "bad-blk-sigops",
	blockchain.ErrTxTooBig:                  "bad-txns-oversize",
	blockchain.ErrUnexpectedDifficulty:      "bad-diffbits",
	blockchain.ErrUnexpectedWitness:         "unexpected-witness",
	blockchain.ErrUnfinalizedTx:             "bad-txns-nonfinal",
	blockchain.ErrWitnessCommitmentMismatch: "bad-witness-merkle-match",
}

// asRejection sorts an error of btcd's into a broken rule, or a fault.
func asRejection(err error) (*Rejection, error) {
	rule, ok := errors.AsType[blockchain.RuleError](err)
	if !ok {
		return nil, err
	}
	return &Rejection{cmp.Or(reasons[rule.ErrorCode], "rejected"), rule.Description}, nil
}
