package follower

import (
	"context"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/core-publisher/internal/zmq"
)

// Send implements source.Sender. It uses history's places, so nothing that Core answers is a fault of the follower.
func (f *Follower) Send(ctx context.Context, s source.Sending) ([]source.Refusal, error) {
	refusals, err := consult(f, func(r reader) ([]source.Refusal, error) { return r.Send(ctx, s) })
	if err == nil && len(refusals) == 0 && !s.DryRun {
		for _, tx := range s.Txs { // without ZMQ, they would wait for the next poll
			f.hints.hear(zmq.Notice{Hash: tx.TxHash(), Added: true})
		}
	}
	return refusals, err
}

// FeeRates implements source.Sender.
func (f *Follower) FeeRates(ctx context.Context, targets []uint32) (minimum int64, estimates []int64, err error) {
	estimates, err = consult(f, func(r reader) (estimates []int64, err error) {
		minimum, estimates, err = r.FeeRates(ctx, targets)
		return estimates, err
	})
	return minimum, estimates, err
}
