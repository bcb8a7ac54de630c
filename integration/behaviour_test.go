package integration

import (
	"fmt"
	"slices"
	"testing"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/want"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// behaviour is the suite that every transport passes, also with a client written for satd.
type behaviour struct {
	scene
	other *cluster.Gateway // where clients resume
}

func TestBehaviourInOneProcess(t *testing.T) {
	t.Parallel()
	s := runScene(t)
	behaviour{s, s.gateway}.run(t)
}

func TestBehaviourInACluster(t *testing.T) {
	t.Parallel()
	publisher := cluster.StartPublisher(t, t.TempDir())
	cluster.StartMatcher(t, publisher.Bus)
	cluster.StartMatcher(t, publisher.Bus)
	first, second := cluster.StartGateway(t, publisher.Bus), cluster.StartGateway(t, publisher.Bus)
	first.AwaitShards(t, 2)
	behaviour{scene{cluster.NewChain(t, publisher, sceneCoins), first}, second}.run(t)
}

func (b behaviour) run(t *testing.T) {
	t.Run("payment", b.payment)
	t.Run("spend", b.spend)
	t.Run("time and fee", b.timeAndFee)
	t.Run("replacement", b.replacement)
	t.Run("block conflict", b.blockConflict)
	for _, depth := range []int{1, 2, 100} {
		t.Run(fmt.Sprint("reorg of depth ", depth), func(t *testing.T) { b.reorg(t, depth) })
	}
	t.Run("invalidateblock alone", b.invalidate)
	t.Run("resume", b.resume)
	t.Run("reorg while away", b.reorgWhileAway)
	t.Run("reorg and back while away", b.reorgAndBackWhileAway)
}

func (b behaviour) payment(t *testing.T) {
	g, shop := b.open(t, everyone, changes), regtest.NewAddress()
	g.Apply(t, addScripts(shop))

	tx := b.Pay(t, regtest.NewAddress().Output(1000), shop.Output(2000), shop.Output(3000))
	g.Expect(t, want.Enter(tx), want.Paid(tx, 1), want.Paid(tx, 2))
	block := b.Mine(t)
	g.Expect(t, want.Mined(tx, block), want.Block(block), want.In(block, want.Paid(tx, 1)), want.In(block, want.Paid(tx, 2)))
	b.quiet(t, g)
}

func (b behaviour) spend(t *testing.T) {
	shop := regtest.NewAddress()
	tx := sweep(b.Pay(t, shop.Output(20_000), shop.Output(30_000)), shop)
	g := b.open(t, everyone, changes)
	g.Apply(t, addScripts(shop))
	g.Apply(t, &pb.AddOutpoints{Outpoints: outpoints(tx.Inputs[1].OutPoint)})

	b.Send(t, tx)
	g.Expect(t, want.Enter(tx), want.OutpointSpent(tx, 1), want.Spent(tx, 0), want.Spent(tx, 1))
	block := b.Mine(t)
	g.Expect(t, want.Mined(tx, block), want.Block(block),
		want.In(block, want.OutpointSpent(tx, 1)), want.In(block, want.Spent(tx, 0)), want.In(block, want.Spent(tx, 1)))
	b.quiet(t, g)
}

// timeAndFee takes each kind of match from the mempool, a live block and a rescan.
func (b behaviour) timeAndFee(t *testing.T) {
	g, shop := b.open(t, watchers, matchesOnly), regtest.NewAddress()
	tx := b.Draft(t, shop.Output(1000))
	g.Apply(t, &pb.SetWatchSet{
		Categories: matchesOnly.Categories, Scripthashes: hashes(shop), Outpoints: outpoints(tx.Inputs[0].OutPoint),
		Prefixes: []*pb.ScriptPrefix{prefix28(shop)}, Lifecycles: []*pb.WatchLifecycle{{Txid: want.ID(tx)}},
	}, &pb.WatchSetAccepted{Added: 4})
	expect := func(blockTime int64) {
		t.Helper()
		for _, s := range g {
			for range 4 {
				e := s.Next(t)
				if gotTime, gotFee := probe.TimeAndFee(e); gotTime != blockTime || gotFee != tx.Fee {
					t.Errorf("%s: want time %d and fee %d in %s", s, blockTime, tx.Fee, probe.Describe(e))
				}
			}
		}
	}
	b.Send(t, tx)
	expect(0)
	ref := b.Mine(t)
	block, err := b.RPC.Block(t.Context(), ref.Hash)
	check(t, err)
	expect(block.Header.Timestamp.Unix())
	g.Apply(t, &pb.RescanBlocks{FromHeight: ref.Height, ToHeight: ref.Height}, &pb.RescanAccepted{FromHeight: ref.Height, ToHeight: ref.Height})
	expect(block.Header.Timestamp.Unix())
}

// pending leaves a watched payment in the mempool, and returns it with a rival that was not sent.
func (b behaviour) pending(t *testing.T, g probe.Group) (tx, rival *regtest.Tx) {
	shop := regtest.NewAddress()
	tx = b.Draft(t, shop.Output(2000))
	g.Apply(t, addScripts(shop))
	g.Apply(t, &pb.AddTransactions{Txids: txids(tx)})
	b.Send(t, tx)
	g.Expect(t, want.Enter(tx), want.Paid(tx, 0), want.Seen(tx))
	return tx, tx.Rival(shop.Output(1000))
}

func (b behaviour) replacement(t *testing.T) {
	g := b.open(t, everyone, changes)
	tx, rival := b.pending(t, g)

	b.Send(t, rival)
	g.Expect(t,
		&pb.MempoolLeaveReplaced{Txid: want.ID(tx), ReplacingTxid: want.ID(rival)},
		&pb.TxidReplaced{Txid: want.ID(tx), ReplacingTxid: want.ID(rival)},
		want.Enter(rival), want.Paid(rival, 0))
	block := b.Mine(t)
	g.Expect(t, want.Mined(rival, block), want.Block(block), want.In(block, want.Paid(rival, 0)))
	b.quiet(t, g)
}

func (b behaviour) blockConflict(t *testing.T) {
	g := b.open(t, everyone, changes)
	tx, rival := b.pending(t, g)

	block := b.MineOnly(t, rival)
	g.Expect(t,
		&pb.MempoolLeaveEvicted{Txid: want.ID(tx), Reason: pb.EvictReason_EVICT_REASON_BLOCK_CONFLICT},
		&pb.TxidEvicted{Txid: want.ID(tx), Reason: "block_conflict"},
		want.Block(block), want.In(block, want.Paid(rival, 0)))
	b.quiet(t, g)
}

// confirm mines two watched payments, and as many more blocks as give them that depth.
func (b behaviour) confirm(t *testing.T, g probe.Group, depth int) (first, second *regtest.Tx, blocks []chain.BlockRef) {
	shop := regtest.NewAddress()
	first, second = b.Draft(t, shop.Output(1000)), b.Draft(t, shop.Output(2000))
	g.Apply(t, addScripts(shop))
	g.Apply(t, &pb.AddTransactions{Txids: txids(first, second)})
	block := b.MineOnly(t, first, second)
	g.Expect(t, want.Block(block),
		want.In(block, want.Paid(first, 0)), want.In(block, want.Seen(first)),
		want.In(block, want.Paid(second, 0)), want.In(block, want.Seen(second)))
	above := b.MineMany(t, depth-1)
	g.Expect(t, want.Connected(above...)...)
	return first, second, slices.Insert(above, 0, block)
}

func (b behaviour) reorg(t *testing.T, depth int) {
	g, fork := b.open(t, everyone, changes), b.Tip(t)
	kept, dropped, stale := b.confirm(t, g, depth)

	branch := b.Reorg(t, depth, kept)
	g.Expect(t, want.Reorg(fork, stale, branch[depth])...)
	g.Expect(t, want.Unconfirmed(kept, stale[0]), want.Unconfirmed(dropped, stale[0]),
		want.Enter(dropped), want.Paid(dropped, 0), want.Seen(dropped),
		want.Block(branch[0]), want.In(branch[0], want.Paid(kept, 0)), want.In(branch[0], want.Seen(kept)))
	g.Expect(t, want.Connected(branch[1:]...)...)
	b.quiet(t, g)
}

func (b behaviour) invalidate(t *testing.T) {
	g, fork := b.open(t, everyone, changes), b.Tip(t)
	first, second, stale := b.confirm(t, g, 2)

	check(t, b.RPC.Invalidate(t.Context(), stale[0].Hash))
	g.Expect(t, want.Reorg(fork, stale, fork)...)
	g.Expect(t, want.Unconfirmed(first, stale[0]), want.Unconfirmed(second, stale[0]),
		want.Enter(first), want.Paid(first, 0), want.Seen(first),
		want.Enter(second), want.Paid(second, 0), want.Seen(second))
	b.quiet(t, g)
}

// leave returns closed streams whose cursors are at the last of two new blocks.
func (b behaviour) leave(t *testing.T) (g probe.Group, fork chain.BlockRef, seen []chain.BlockRef) {
	g, fork = b.open(t, everyone, changes), b.Tip(t)
	seen = b.MineMany(t, 2)
	g.Expect(t, want.Connected(seen...)...)
	g.Close()
	return g, fork, seen
}

// witness returns a stream that stays. A follower of Core does not see what is undone at once, so
// a test waits for this stream before it undoes anything.
func (b behaviour) witness(t *testing.T) *probe.Stream {
	return subscribe.Open(t, b.gateway.Endpoint, changes)
}

func (b behaviour) resume(t *testing.T) {
	g, _, _ := b.leave(t)
	present := b.witness(t)
	tx := b.Pay(t)
	present.Expect(t, want.Enter(tx))
	missed := b.MineMany(t, 3)
	b.other.AwaitBlock(t, missed[2])

	g = g.Resume(t, b.other.Endpoint, changes.Categories)
	g.Expect(t, want.Connected(missed...)...)
	g.Expect(t, want.Enter(tx), want.Mined(tx, missed[0]))
	b.quiet(t, g)
}

func (b behaviour) reorgWhileAway(t *testing.T) {
	g, fork, stale := b.leave(t)
	branch := b.Reorg(t, 2)
	b.gateway.AwaitBlock(t, branch[2])
	b.other.AwaitBlock(t, branch[2])

	g = g.Resume(t, b.other.Endpoint, probe.Chain)
	g.Expect(t, want.Reorg(fork, stale, branch[2])...)
	g.Close()

	// Having heard of the reorg once, a client does not hear of it again, wherever it was cut off.
	for _, block := range branch {
		g = g.Resume(t, b.gateway.Endpoint, probe.Chain)
		g.Expect(t, want.Block(block))
		g.Close()
	}
	b.quiet(t, g.Resume(t, b.other.Endpoint, probe.Chain))
}

func (b behaviour) reorgAndBackWhileAway(t *testing.T) {
	g, fork, blocks := b.leave(t)
	present := b.witness(t)
	check(t, b.RPC.Invalidate(t.Context(), blocks[0].Hash))
	present.Expect(t, want.Reorg(fork, blocks, fork)...)
	check(t, b.RPC.Reconsider(t.Context(), blocks[0].Hash))
	tip := b.Settle(t, b.other)

	g = g.Resume(t, b.other.Endpoint, probe.Chain)
	g.Expect(t, want.Reorg(fork, blocks, fork)...)
	g.Expect(t, want.Connected(blocks[0], blocks[1], tip)...)
	b.quiet(t, g)
}
