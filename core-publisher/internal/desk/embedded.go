package desk

import (
	"context"
	"errors"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/mempool"
	"github.com/satcast/satcast/core-publisher/internal/node"
	"github.com/satcast/satcast/core-publisher/internal/source"
)

// Embedded is the source.Sender of the node in this process.
type Embedded struct {
	Node *node.Node
	// Announce has peers told of a transaction for as long as the mempool holds it.
	Announce func(txid chainhash.Hash)
}

// FeeRates implements source.Sender.
func (e Embedded) FeeRates(context.Context, []uint32) (minimum int64, estimates []int64, err error) {
	return e.Node.MinFeeRate(), nil, nil
}

// Send implements source.Sender.
func (e Embedded) Send(_ context.Context, s source.Sending) (refusals []source.Refusal, _ error) {
	if s.DryRun {
		err := e.Node.Try(s.MaxFeeRate, s.Txs...)
		if mempool.KindOf(err) == mempool.NotRefused {
			return nil, err
		}
		return []source.Refusal{refusal(mempool.Culprit(err), err)}, nil
	}
	outcome, err := mempool.SubmitPackage(s.Txs, func(txs ...*wire.MsgTx) (source.Step, error) { return e.Node.Send(s.MaxFeeRate, txs...) })
	if err != nil {
		return nil, err
	}
	for _, tx := range s.Txs {
		if txid := tx.TxHash(); outcome.Refusals[txid] == nil {
			e.Announce(txid)
		} else {
			refusals = append(refusals, refusal(txid, outcome.Refusals[txid]))
		}
	}
	if len(refusals) == 0 {
		return nil, nil
	}
	return source.WithVerdict(refusals, outcome.Verdict), nil
}

func refusal(txid chainhash.Hash, err error) source.Refusal {
	r := source.Refusal{Txid: txid, Reason: err.Error()}
	switch {
	case errors.Is(err, mempool.ErrConfirmed):
		r.Kind = source.AlreadyKnown
	case errors.Is(err, mempool.ErrMissingInputs):
		r.Kind = source.MissingInputs
	case errors.Is(err, mempool.ErrFeeTooHigh):
		r.Kind = source.OverMaxFeeRate
	}
	return r
}
