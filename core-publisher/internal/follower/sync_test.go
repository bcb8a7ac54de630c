package follower

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/insync"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/coretest"
)

func (r *rig) expectUnsynced(cause string) {
	r.t.Helper()
	if got := r.unsynced(); !strings.Contains(got, cause) || (got == "") != (cause == "") {
		r.t.Fatalf("the verdict is %q, want %q", got, cause)
	}
}

// expectBehind takes a round as Run would.
func (r *rig) expectBehind() {
	r.t.Helper()
	err := r.round(ctx, true)
	if steps := r.seen.Take(); !errors.Is(err, errBehind) || len(steps) > 0 {
		r.t.Fatalf("the round gave %v, and %d steps", err, len(steps))
	}
	r.fail(err)
	r.expectUnsynced(errBehind.Error())
}

func (r *rig) blocks(refs ...chain.BlockRef) (blocks []*wire.MsgBlock) {
	for _, ref := range refs {
		block, err := r.core.RPC.Block(ctx, ref.Hash)
		check(r.t, err)
		blocks = append(blocks, block)
	}
	return blocks
}

// unseen makes blocks on a parent that Core is not given. The first holds txs.
func (r *rig) unseen(parent chain.BlockRef, n int, txs ...*regtest.Tx) (blocks []*wire.MsgBlock) {
	for range n {
		block, err := regtest.NewBlock(parent, time.Now(), regtest.NewAddress(), txs...)
		check(r.t, err)
		blocks, parent, txs = append(blocks, block), chain.BlockRef{Hash: block.BlockHash(), Height: parent.Height + 1}, nil
	}
	return blocks
}

func (r *rig) submit(blocks ...*wire.MsgBlock) {
	for _, block := range blocks {
		check(r.t, r.core.RPC.Submit(ctx, block))
	}
}

func (r *rig) announce(blocks ...*wire.MsgBlock) {
	for _, block := range blocks {
		check(r.t, r.core.RPC.SubmitHeader(ctx, &block.Header))
	}
}

func TestInSyncOnlyWithTheWholeMempool(t *testing.T) {
	r := newCore(t, coretest.Settings{LoadingMempool: true}, 2*batchSize+1)
	r.open(r.config())
	r.settle()
	r.expectUnsynced("mempool is loading")
	for range 2*batchSize + 1 {
		r.send(r.draft())
	}
	r.core.Set(func(s *coretest.Settings) { s.LoadingMempool = false })
	for rounds := 0; r.unsynced() != "" && rounds < 5; rounds++ {
		check(t, r.round(ctx, true))
	}
	if r.expectUnsynced(""); !r.agrees() || r.work.load != whole {
		t.Error("in sync before the mempool was whole")
	}
}

func TestHeadersWithoutBlocksHoldSyncAndEvictions(t *testing.T) {
	r := newRig(t, coretest.Settings{})
	tx := r.send(r.draft())
	r.expect(entered(tx))
	r.expectUnsynced("")
	ahead := r.unseen(r.Tip(), 100, tx)
	r.announce(ahead...)
	r.core.Evict(tx.ID()) // as a restart without its file does
	r.expect()
	r.expectUnsynced("headers of 100 blocks")
	r.submit(ahead...)
	if first := r.settle()[0].(source.Left); first.Reason != source.Mined {
		t.Errorf("the payment left for reason %d", first.Reason)
	}
	r.expectUnsynced("")
}

// A pruned Core would delete the blocks of a follower that waited for the end.
func TestASyncPastThePublishedTipIsFollowed(t *testing.T) {
	r := newRig(t, coretest.Settings{})
	r.core.Set(func(s *coretest.Settings) { s.Downloading, s.HeadersAhead = true, 5 })
	r.expect(connected(r.mine()))
	r.expectUnsynced("initial block download")
}

func TestAnInvalidationIsToldThoughCoreHasARivalsHeader(t *testing.T) {
	r := newRig(t, coretest.Settings{})
	fork, tx := r.Tip(), r.draft()
	tip := r.mine(tx)
	r.settle()
	r.announce(r.unseen(fork, 1)...)
	child := r.mine() // so that the invalid tip is not the published one
	check(t, r.core.RPC.Invalidate(ctx, tip.Hash))
	r.expect(disconnected(tip), entered(tx))
	if r.expectUnsynced(""); r.Tip() != fork {
		t.Errorf("the tip is %s, with %s invalid", r.Tip(), child)
	}
}

func TestAReindexIsNoReorg(t *testing.T) {
	r := newRig(t, coretest.Settings{})
	tip := r.mine()
	r.settle()
	// Core has the block, has not connected it yet, and calls no branch invalid.
	check(t, r.core.RPC.Invalidate(ctx, tip.Hash))
	r.core.Set(func(s *coretest.Settings) {
		s.HeadersAhead = 1
		s.OnCall = func(method, _ string) string { return map[string]string{"getchaintips": `{"result":[]}`}[method] }
	})
	r.expectBehind()
	r.core.Set(func(s *coretest.Settings) { *s = coretest.Settings{} })
	check(t, r.core.RPC.Reconsider(ctx, tip.Hash))
	r.expect()
	r.expectUnsynced("")
}

func TestARollbackForASnapshotIsNoReorg(t *testing.T) {
	r := newCore(t, coretest.Settings{Chain: "signet"}, 1)
	cfg := r.config()
	cfg.Network = chain.Signet
	r.open(cfg)
	tip := r.Tip()
	r.core.Set(func(s *coretest.Settings) { s.NetworkOff = true })
	check(t, r.core.RPC.Invalidate(ctx, tip.Hash))
	r.expectBehind()
}

func TestACrashedCoreIsWaitedFor(t *testing.T) {
	r := newRig(t, coretest.Settings{NoPeers: true})
	r.core.Flush()
	lost := r.blocks(r.mine(r.draft()), r.mine())
	r.publish(r.coreTip(), r.settle()...)
	r.core.Crash()
	r.expectBehind()

	published := r.Tip()
	f, err := Open(ctx, r.config()) // satcast was killed too
	check(t, err)
	t.Cleanup(f.Close)
	if r.Follower = f; f.Attach(r.seen).Tip != published {
		t.Fatalf("it starts from %s", f.Tip())
	}
	r.expectBehind()
	r.announce(lost...)
	r.expectBehind()
	r.submit(lost[0])
	r.expectBehind()
	r.submit(lost[1])
	r.expect()
	r.expectUnsynced("")
}

func TestABlockThatCoreForgotIsDisconnectedFromTheJournal(t *testing.T) {
	for _, rivals := range []int{2, 3} {
		r := newRig(t, coretest.Settings{NoPeers: true})
		r.core.Flush()
		fork, paid := r.Tip(), r.draft()
		first, second := r.mine(paid), r.mine()
		orphan := r.send(child(paid))
		r.publish(second, r.settle()...)
		r.core.Crash()
		branch := r.unseen(fork, rivals, paid.Rival())
		r.submit(branch[0])
		r.expectBehind()
		r.submit(branch[1:]...)
		want := []told{disconnected(second), disconnected(first), left(orphan, source.Reorged)}
		for _, block := range branch {
			want = append(want, connected(chain.BlockRef{Hash: block.BlockHash()}))
		}
		var historyErr error
		r.before("getrawmempool", 2, func() { _, _, historyErr = r.Branch(ctx, fork.Hash, fork) }) // after the reorg, in its round
		if r.expect(want...); historyErr != nil {
			t.Errorf("history fails after the reorg is published: %v", historyErr)
		}

		// A client that was away still holds the block.
		stale, at, err := r.journal.Backs(r).Branch(ctx, second.Hash, r.Tip())
		if err != nil || at != fork || len(stale) != 2 {
			t.Errorf("its branch is %v from %s: %v", stale, at, err)
		}
	}
}

func TestARivalOfEqualLengthWaitsForTheNetwork(t *testing.T) {
	r := newRig(t, coretest.Settings{})
	fork, stale := r.Tip(), r.mine()
	r.core.Flush()
	check(t, r.core.RPC.Invalidate(ctx, stale.Hash))
	winner := r.blocks(r.extend(fork, 1)...)
	r.publish(r.coreTip(), r.settle()...)
	r.core.Crash()
	r.core.Set(func(s *coretest.Settings) { s.NoPeers = true })
	r.fail(errSilent)
	r.expectBehind()
	r.submit(winner...)
	r.submit(r.unseen(r.Tip(), 1)...)
	r.expect(connected(r.coreTip()))
}

func TestARestartedCoreMustHearFromAPeer(t *testing.T) {
	r := newRig(t, coretest.Settings{})
	tx := r.send(r.draft())
	r.settle()
	r.core.Set(func(s *coretest.Settings) { s.NoPeers = true })
	r.expect()
	r.expectUnsynced("") // it has not just started
	r.core.Evict(tx.ID())
	r.fail(errSilent)
	r.expect()
	r.expectUnsynced("heard from no peer")
	r.core.Set(func(s *coretest.Settings) { s.NoPeers = false })
	r.startup.aloneAt = time.Now().Add(time.Hour)
	r.expect()
	r.expectUnsynced("heard from no peer")
	r.startup.aloneAt = time.Now().Add(-greetingTime)
	r.expect(left(tx, source.Policy))
	r.expectUnsynced("")
}

func TestARestartBetweenTwoRoundsEvictsNothing(t *testing.T) {
	r := newRig(t, coretest.Settings{})
	r.core.Flush()
	tx := r.send(r.draft())
	r.expect(entered(tx))
	r.mine(tx)
	r.core.Crash()
	r.core.Set(func(s *coretest.Settings) { s.NoPeers = true })
	err := r.round(ctx, true)
	if !errors.Is(err, errRestarted) {
		t.Fatalf("the round gave %v", err)
	}
	r.fail(err)
	r.expect()
	r.expectUnsynced("heard from no peer")
}

func TestCoresPeersAreRememberedThroughACrashOfBoth(t *testing.T) {
	r := newRig(t, coretest.Settings{})
	r.publish(r.Tip(), r.settle()...)
	r.core.Set(func(s *coretest.Settings) { s.NoPeers = true })
	r.open(r.config())
	r.expect()
	r.expectUnsynced("heard from no peer")
}

func TestWithheldBlocksAreGivenUp(t *testing.T) {
	r := newCore(t, coretest.Settings{HeadersAhead: 100}, 1)
	cfg := r.config()
	cfg.Judge = insync.NewJudge(insync.Options{Wait: time.Nanosecond}, chain.Regtest, cfg.Log)
	r.open(cfg)
	r.settle()
	r.expectUnsynced("")
}

func TestAReplacementIsToldWhileTheSpenderIndexIsBuilt(t *testing.T) {
	for _, settings := range []coretest.Settings{{BuildingSpenders: true}, {Version: 300000}} {
		r := newRig(t, settings)
		first := r.draft()
		wide := r.send(regtest.NewTx(append(first.Inputs, r.draft().Inputs...), owner))
		r.settle()
		r.expect(replaced(wide, r.send(first)), entered(first))
	}
}

// verdicts is a sink that notes, at each disconnect, whether the source was in sync.
type verdicts struct {
	*auditor
	last         source.Verdict
	atDisconnect []source.Verdict
}

func (v *verdicts) Offer(step source.Step) {
	switch first := step[0].(type) {
	case source.Verdict:
		v.last = first
		return
	case source.Disconnected:
		v.atDisconnect = append(v.atDisconnect, v.last)
	}
	v.auditor.Offer(step)
}

func TestAReorgWhoseTransactionsReturnLateIsNotInSync(t *testing.T) {
	r := newRig(t, coretest.Settings{})
	fork := r.Tip()
	r.mine(r.draft())
	r.settle()
	sink := &verdicts{auditor: r.seen}
	r.cfg.Judge.Watch(r).Attach(sink)
	r.extend(fork, 3)
	if r.settle(); len(sink.atDisconnect) != 1 || sink.atDisconnect[0].Unsynced == "" || sink.last.Unsynced != "" || !r.agrees() {
		t.Errorf("the verdict was %q at the reorg, and is %q", sink.atDisconnect, sink.last)
	}
}
