package follower

import (
	"errors"
	"fmt"
	"testing"

	"github.com/satcast/satcast/core-publisher/internal/corerpc"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/coretest"
)

// vigil is a sink that objects if the source is in sync without a payment that Core always has.
type vigil struct {
	*auditor
	payment *regtest.Tx
	verdict source.Verdict
}

func (v *vigil) Offer(step source.Step) {
	if verdict, ok := step[0].(source.Verdict); ok {
		v.verdict = verdict
	} else {
		v.auditor.Offer(step)
	}
	if id := v.payment.ID(); v.verdict.Unsynced == "" && v.mined[id] == nil && v.pool[id] == nil {
		v.t.Errorf("in sync, and the payment is in neither the chain nor the mempool")
	}
}

// Core mines the payment just before one of the follower's calls, and may take that block back
// some calls later. Each call has its turn.
func TestAPaymentThatIsMinedWhileItIsFetchedIsNeverMissing(t *testing.T) {
	t.Parallel()
	scenes := map[string]func(*rig, *regtest.Tx){
		"in a load": func(r *rig, payment *regtest.Tx) {
			r.send(payment)
			r.open(r.config())
		},
		"in a reorg": func(r *rig, payment *regtest.Tx) {
			fork := r.coreTip()
			r.mine(payment)
			r.open(r.config())
			r.settle()
			r.extend(fork, 2)
		},
	}
	for name, prepare := range scenes {
		for _, lasts := range []int{2, 1000} {
			for at, reached := 1, true; reached; at++ {
				t.Run(fmt.Sprint(name, ", from call ", at, " for ", lasts), func(t *testing.T) {
					r := newCore(t, coretest.Settings{}, 1)
					payment := r.draft()
					prepare(r, payment)
					sink := &vigil{auditor: r.seen, payment: payment}
					sink.verdict = r.cfg.Judge.Watch(r).Attach(sink).Verdict
					reached = r.followWhileMined(sink, at, lasts)
				})
			}
		}
	}
}

// followWhileMined takes rounds until the follower is in sync, and reports whether they made that many calls.
func (r *rig) followWhileMined(sink *vigil, at, lasts int) (reached bool) {
	var block chain.BlockRef
	calls := 0
	r.core.Set(func(s *coretest.Settings) {
		s.OnCall = func(string, string) string {
			if calls++; calls == at {
				block = r.mine(sink.payment)
			} else if calls == at+lasts {
				check(r.t, r.core.RPC.Invalidate(ctx, block.Hash))
			}
			return ""
		}
	})
	for rounds := 0; rounds == 0 || sink.verdict.Unsynced != ""; rounds++ {
		if rounds == 10 {
			r.t.Fatalf("still out of sync: %s", sink.verdict.Unsynced)
		}
		if err := r.round(ctx, true); errors.Is(err, corerpc.ErrMoved) {
			r.work.relist = true
		} else {
			check(r.t, err)
		}
	}
	r.core.Set(func(s *coretest.Settings) { s.OnCall = nil })
	return calls >= at
}
