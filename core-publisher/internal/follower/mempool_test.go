package follower

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/satcast/satcast/core-publisher/internal/corerpc"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/core-publisher/internal/zmq"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/coretest"
)

// family publishes a parent and its child.
func (r *rig) family() (parent, kid *regtest.Tx) {
	parent = r.send(r.draft())
	kid = r.send(child(parent))
	r.expect(entered(parent), entered(kid))
	return parent, kid
}

func (r *rig) expectMoved() {
	r.t.Helper()
	if err := r.round(ctx, true); !errors.Is(err, corerpc.ErrMoved) {
		r.t.Fatalf("the round gave %v, though the chain moved", err)
	}
}

func TestAHintedChildBringsItsParent(t *testing.T) {
	r := newRig(t, coretest.Settings{})
	check(t, r.core.RPC.Call(ctx, nil, "setmocktime", 1234))
	parent := r.send(r.draft())
	kid := r.send(child(parent))
	r.hints.hear(zmq.Notice{Hash: kid.ID(), Added: true})
	check(t, r.round(ctx, false))
	steps := r.seen.Take()
	for i, tx := range []*regtest.Tx{parent, kid} {
		if e := steps[i][0].(source.Entered); e.Tx.ID != tx.ID() || e.Fee != tx.Fee || !e.Time.Equal(time.Unix(1234, 0)) {
			t.Errorf("step %d is %+v, want %s with a fee of %d", i, e, tx.ID(), tx.Fee)
		}
	}
}

func TestADescendantsRemovalFindsItsCause(t *testing.T) {
	r := newRig(t, coretest.Settings{})
	parent, kid := r.family()
	rival := r.send(parent.Rival())
	r.hints.hear(zmq.Notice{Hash: kid.ID(), Removed: true}) // the other messages are yet to come
	r.expect(replaced(parent, rival), replaced(kid, rival), entered(rival))
}

func TestARivalThatVanishesLeavesTheReasonOpen(t *testing.T) {
	r := newRig(t, coretest.Settings{})
	parent, kid := r.family()
	first := r.send(parent.Rival())
	second := first.Rival()
	r.before("getrawtransaction", 1, func() { r.send(second) })
	r.expect()
	r.expect(replaced(parent, second), replaced(kid, second), entered(second))
}

func TestAnEvictionTakesDescendants(t *testing.T) {
	r := newRig(t, coretest.Settings{})
	parent, kid := r.family()
	r.hints.hear(zmq.Notice{Hash: parent.ID(), Removed: true}) // a late one, from before it returned
	r.expect()
	r.core.Evict(parent.ID())
	r.expect(left(parent, source.Policy), left(kid, source.Policy))
}

func TestABlockBetweenTwoCallsIsNoEviction(t *testing.T) {
	r := newRig(t, coretest.Settings{})
	parent, kid := r.family()
	r.hints.hear(zmq.Notice{Hash: parent.ID(), Removed: true})
	r.before("gettxspendingprevout", 1, func() { r.mine(parent.Rival()) })
	r.expectMoved()
	r.expect(left(parent, source.BlockConflict), left(kid, source.BlockConflict), connected(r.coreTip()))
}

func TestCoinsOfAnotherTipAreNotUsed(t *testing.T) {
	r := newRig(t, coretest.Settings{})
	parent := r.draft()
	block := r.mine(parent)
	check(t, r.core.RPC.Invalidate(ctx, block.Hash))
	kid := r.send(child(parent))
	// The chain goes there and back, so the child is read with a parent that seems to be confirmed.
	r.core.Set(func(s *coretest.Settings) {
		s.OnCall = func(method, _ string) string {
			if rpc, ok := map[string]string{"getrawtransaction": "reconsiderblock", "getbestblockhash": "invalidateblock"}[method]; ok {
				check(t, r.core.RPC.Call(ctx, nil, rpc, block.Hash))
			}
			return ""
		}
	})
	r.expectMoved()
	r.core.Set(func(s *coretest.Settings) { s.OnCall = nil })
	check(t, r.core.RPC.Invalidate(ctx, block.Hash))
	r.expect(entered(parent), entered(kid))
}

func TestWhatIsReplacedWhileItIsReadDoesNotEnter(t *testing.T) {
	r := newRig(t, coretest.Settings{})
	tx := r.send(r.draft())
	r.before("gettxout", 1, func() { r.send(tx.Rival()) })
	r.expect()
	r.expect(entered(tx.Rival()))
}

func TestNothingLeavesWhileCoreReadsItsSavedMempool(t *testing.T) {
	r := newRig(t, coretest.Settings{})
	parent, kid := r.family()
	r.core.Restart()
	r.core.Set(func(s *coretest.Settings) { s.LoadingMempool = true })
	r.core.Evict(parent.ID())
	r.expect()
	r.send(parent)
	r.core.Set(func(s *coretest.Settings) { s.LoadingMempool = false })
	r.expect(left(kid, source.Policy))
}

func TestAChangeThatKeepsTheTotalsIsFoundInTheEnd(t *testing.T) {
	r := newRig(t, coretest.Settings{})
	old := r.send(r.draft())
	r.expect(entered(old))
	r.core.Evict(old.ID())
	twin := r.send(r.draft())
	for range relistPolls - 1 {
		r.expect() // which also shows that a quiet poll lists nothing
	}
	r.expect(entered(twin), left(old, source.Policy))
}

func TestLostHintsListTheMempool(t *testing.T) {
	for name, notices := range map[string][]zmq.Notice{
		"a gap": {{AfterGap: true}}, "too many": slices.Repeat([]zmq.Notice{{Added: true}}, maxHints+1),
	} {
		r := newRig(t, coretest.Settings{})
		r.send(r.draft())
		for _, n := range notices {
			r.hints.hear(n)
		}
		if check(t, r.round(ctx, false)); !r.agrees() || r.pending() > 0 {
			t.Errorf("%s: the mempool was not listed, or %d hints are left", name, r.pending())
		}
	}
}

func TestALoadHoldsUpNeitherBlocksNorNewTransactions(t *testing.T) {
	r := newCore(t, coretest.Settings{}, 2*batchSize+11)
	for range 2*batchSize + 10 {
		r.send(r.draft())
	}
	r.open(r.config())
	r.Attach(r.seen.Recorder) // the auditor's checks are quadratic
	check(t, r.round(ctx, true))
	if steps := r.seen.Take(); len(steps) != batchSize || r.Ready() != nil || r.log.Count("loaded=250 left=260") != 1 {
		t.Fatalf("one round made %d steps, and Ready gives %v:\n%s", len(steps), r.Ready(), &r.log)
	}
	block, fresh := r.mine(), r.send(r.draft())
	r.hints.hear(zmq.Notice{Hash: fresh.ID(), Added: true})
	check(t, r.round(ctx, false))
	if steps := r.seen.Take(); steps[0][0].(source.Connected).Block.Ref != block || steps[1][0].(source.Entered).Tx.ID != fresh.ID() || r.agrees() {
		t.Errorf("the block and the new transaction did not come first")
	}
	if r.settle(); !r.agrees() || r.log.Count("transactions=511") != 1 {
		t.Errorf("the load did not finish:\n%s", &r.log)
	}
}
