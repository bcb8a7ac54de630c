package p2p

import (
	"slices"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
)

func TestBlocksComeFromSeveralPeersWithinAWindow(t *testing.T) {
	r := newRig(t)
	blocks := r.grow(r.node.Tip(), wire.MaxBlockHeadersPerMsg)
	index, slow, fast := byHash(blocks), r.guest(), r.guest()
	all[*wire.MsgGetHeaders](slow)
	slow.announce(blocks...)
	if next := expect[*wire.MsgGetHeaders](slow); *next.BlockLocatorHashes[0] != blocks[len(blocks)-1].BlockHash() {
		t.Error("a full run of headers is not continued from its end")
	}
	if held := slow.requested(); len(held) != maxPeerInFlight {
		t.Fatalf("one peer is asked for %d blocks at once", len(held))
	}

	fast.announce(blocks[len(blocks)-1])
	served := 0
	for asked := fast.requested(); len(asked) > 0; asked = fast.requested() {
		for _, hash := range asked {
			fast.send(index[hash])
			served++
		}
	}
	if p := r.Progress(); served != window-maxPeerInFlight || p.Blocks != 0 || p.Headers != uint32(len(blocks)) || !p.Initial || p.Fraction != 0 {
		t.Fatalf("with the first block missing, %d others were fetched, and the progress is %+v", served, p)
	}

	slow.conn.Close()
	fast.serve(blocks[:maxPeerInFlight]...)
	r.await("the window to connect", func() bool { return r.node.Tip().Height >= maxPeerInFlight })
}

func TestADeepReorgIsOneStep(t *testing.T) {
	r := newRig(t)
	old, branch := r.grow(r.node.Tip(), 120), r.grow(r.node.Tip(), 121)
	p := r.guest()
	p.supply(old...)
	r.awaitTip(old[119])

	p.announce(branch[:120]...)
	p.expectNoRequest() // equal work
	r.recorder.Take()
	p.announce(branch[120])
	p.serve(branch...)
	r.awaitTip(branch[120])
	r.stop()
	if steps := r.recorder.Take(); len(steps) != 1 || len(steps[0]) != 241 {
		t.Errorf("the reorg took %d steps", len(steps))
	}
}

func TestAStallerIsDroppedAndAnotherAsked(t *testing.T) {
	r := newRig(t, tuned(func(n *Network) { n.timing.stall = 0 }))
	blocks, staller, other := r.grow(r.node.Tip(), 3), r.guest(), r.guest()
	staller.announce(blocks...)
	staller.settle() // it is kept while nobody else has the blocks
	other.supply(blocks...)
	r.awaitTip(blocks[2])
	staller.expectDrop()
	r.expectBan(staller, false)
}

func TestAWithheldChainDoesNotHideTheNextBest(t *testing.T) {
	r := newRig(t)
	withheld, honest := r.grow(r.node.Tip(), 3), r.grow(r.node.Tip(), 2)
	liar, other := r.guest(), r.guest()
	liar.announce(withheld...)
	liar.settle()
	other.announce(honest...)
	other.expectNoRequest()
	liar.send(&wire.MsgNotFound{InvList: inventory(wire.InvTypeWitnessBlock, withheld[0].BlockHash())})
	other.serve(honest...)
	r.awaitTip(honest[1])
}

func TestASideBlockDoesNotShortenAPeersChain(t *testing.T) {
	r := newRig(t)
	side, blocks, p := r.grow(r.node.Tip(), 1)[0], r.grow(r.node.Tip(), 3), r.guest()
	r.submit(blocks[0], side)
	p.announce(blocks...)
	p.send(&wire.MsgInv{InvList: inventory(wire.InvTypeBlock, side.BlockHash())})
	p.announce(blocks[:2]...)
	p.serve(blocks[1:]...)
	r.awaitTip(blocks[2])
}

func TestAPrunedPeerIsAskedOnlyForRecentBlocks(t *testing.T) {
	r := newRig(t)
	p := r.knock("11.0.0.1:1").greet(func(v *wire.MsgVersion) { v.Services = wire.SFNodeWitness | wire.SFNodeNetworkLimited })
	blocks := r.grow(r.node.Tip(), prunedDepth+1)
	p.announce(blocks...)
	p.expectNoRequest()
	r.submit(blocks[0])
	p.serve(blocks[1])
}

func TestALoneStallerIsDroppedToo(t *testing.T) {
	r := newRig(t, tuned(func(n *Network) { n.timing.loneStall = 0 }))
	p := r.guest()
	p.announce(r.grow(r.node.Tip(), 1)...)
	p.expectDrop()
	r.await("its headers to be forgotten", func() bool { return r.Progress().Headers == 0 })
}

func TestOnlyASyncWaitsForTheLog(t *testing.T) {
	r := newRig(t, func(r *rig) { r.paced = make(chan struct{}) }, tuned(func(n *Network) { n.timing.report = 0 }))
	blocks, p := r.grow(r.node.Tip(), 12), r.guest()
	p.supply(blocks[:2]...)
	r.awaitTip(blocks[1])

	p.supply(blocks[2:]...)
	p.settle()
	lines := r.log.Count("msg=syncing")
	r.await("reports of progress", func() bool { return r.log.Count("msg=syncing height=2 headers=12 percent=16") > lines+10 })
	close(r.paced)
	r.awaitTip(blocks[11])
	r.await("the end of the sync", func() bool { return r.log.Count("sync finished") == 1 })
}

func TestTheEstimateFollowsTheRate(t *testing.T) {
	start := time.Unix(0, 0)
	m := meter{started: start, at: start}
	for _, c := range []struct {
		after  time.Duration
		blocks uint32
		want   time.Duration
	}{
		{10 * time.Second, 0, 0},
		{20 * time.Second, 200, 980 * time.Second},
		{1020 * time.Second, 1200, 8800 * time.Second},
	} {
		if got := m.measure(start.Add(c.after), Progress{Blocks: c.blocks, Headers: 10_000}); got != c.want {
			t.Errorf("at %d blocks, %s is left, want %s", c.blocks, got, c.want)
		}
	}
}

func TestAnnouncementsLeadToHeaders(t *testing.T) {
	r := newRig(t)
	blocks, p := r.grow(r.node.Tip(), 2), r.guest()
	all[*wire.MsgGetHeaders](p)
	for _, msg := range []wire.Message{&wire.MsgInv{InvList: inventory(wire.InvTypeBlock, blocks[1].BlockHash())}, blocks[1]} {
		p.send(msg)
		expect[*wire.MsgGetHeaders](p)
	}
	for range maxUnconnected {
		p.announce(blocks[1])
	}
	p.expectDrop()
	r.expectBan(p, false)
}

func TestPeersArePolled(t *testing.T) {
	p := newRig(t, tuned(func(n *Network) { n.timing.poll = 5 * time.Millisecond })).guest()
	for range 3 {
		expect[*wire.MsgGetHeaders](p)
		expect[*wire.MsgPing](p)
	}
}

func TestHeadersInMemoryAreBounded(t *testing.T) {
	r := newRig(t, tuned(func(n *Network) { n.syncer.limits = headerLimits{ahead: 30, inboundBranch: 5} }))
	genesis := r.node.Tip()
	r.submit(r.grow(genesis, 10)...)
	weak, long, p := r.grow(genesis, 6), r.grow(r.node.Tip(), 31), r.guest()
	p.announce(weak[:5]...)
	p.expectNoRequest()
	p.announce(weak[5])
	p.expectDrop()

	p = r.guest()
	p.announce(long[:30]...)
	p.announce(long[30])
	p.settle()
	if got := r.Progress().Headers; got != 40 {
		t.Errorf("headers reach %d, want 40", got)
	}
}

func TestCheckpoints(t *testing.T) {
	r := newRig(t)
	payment := spend(r.fund(1)...)
	blocks := r.grow(r.node.Tip(), 5, payment)
	r.stop()
	r.nodeCfg.Params.Checkpoints = []chaincfg.Checkpoint{{Height: 3, Hash: new(blocks[0].BlockHash())}, {Height: 6, Hash: new(blocks[3].BlockHash())}}
	r.options.AssumeValid = blocks[0].BlockHash().String()
	r.nodeCfg.Params.TargetTimePerBlock = burial
	r.start()
	fork, p := r.node.Tip(), r.guest()
	p.announce(r.grow(fork, 1)...)
	p.expectDrop()

	p = r.guest()
	p.announce(blocks[:3]...)
	p.expectRequest(blocks[0].BlockHash()) // the rest lead to no checkpoint yet
	stripped := blocks[0].Copy()
	for _, tx := range stripped.Transactions {
		tx.TxIn[0].Witness = nil
	}
	p.send(stripped)
	p.expectDrop()

	p = r.guest()
	p.supply(blocks...)
	r.awaitTip(blocks[4])
	for _, step := range r.recorder.Take() {
		if c := step[0].(source.Connected); c.Block.Ref.Height == 3 && !c.Block.Txs[1].Msg.HasWitness() {
			t.Error("the stripped block was kept")
		}
	}
	p.announce(r.grow(chain.BlockRef{Hash: blocks[0].BlockHash(), Height: 3}, 1)...)
	p.expectDrop()
	r.expectBan(p, true)
}

func TestTheChainIsServedAndAnnounced(t *testing.T) {
	r := newRig(t)
	genesis := r.node.Tip()
	stale, blocks, p := r.grow(genesis, 1)[0], r.grow(genesis, 4), r.guest()
	r.submit(stale)
	if got := expect[*wire.MsgInv](p).InvList[0].Hash; got != stale.BlockHash() {
		t.Errorf("announced %s", got)
	}
	r.submit(blocks[:3]...)
	for expect[*wire.MsgInv](p).InvList[0].Hash != blocks[2].BlockHash() {
		t.Log("an earlier tip was announced")
	}
	p.send(wire.NewMsgSendHeaders())
	p.settle()
	r.submit(blocks[3])
	if got := expect[*wire.MsgHeaders](p).Headers; *got[0] != blocks[3].Header {
		t.Errorf("announced %v", got[0])
	}

	locator := []*chainhash.Hash{{1}, new(stale.BlockHash()), new(blocks[0].BlockHash())}
	p.send(&wire.MsgGetHeaders{BlockLocatorHashes: locator, HashStop: blocks[2].BlockHash()}, &wire.MsgGetBlocks{BlockLocatorHashes: locator[:2]})
	if got := expect[*wire.MsgHeaders](p).Headers; len(got) != 2 || *got[0] != blocks[1].Header {
		t.Errorf("getheaders gave %v", got)
	}
	if got := hashesOf(expect[*wire.MsgInv](p).InvList); len(got) != 4 || got[0] != blocks[0].BlockHash() {
		t.Errorf("getblocks gave %v", got)
	}
	p.send(&wire.MsgGetData{InvList: slices.Concat(
		inventory(wire.InvTypeWitnessBlock, stale.BlockHash(), chainhash.Hash{1}),
		inventory(wire.InvTypeBlock, stale.BlockHash()), inventory(wire.InvTypeTx, chainhash.Hash{2}),
	)})
	for _, witness := range []bool{true, false} {
		if got := expect[*wire.MsgBlock](p); got.Header != stale.Header || got.Transactions[0].HasWitness() != witness {
			t.Errorf("the block that should have witness=%t is wrong", witness)
		}
	}
	if got := hashesOf(expect[*wire.MsgNotFound](p).InvList); !slices.Equal(got, []chainhash.Hash{{1}, {2}}) {
		t.Errorf("not found: %v", got)
	}
}
