package stream_test

import (
	"errors"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/chainview"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

func assureFrom(c *eventsv1.Cursor) *eventsv1.Assure { return &eventsv1.Assure{Cursor: c} }

// checkpoint returns the cursor that a Checkpoint would have now.
func (w *world) checkpoint() *eventsv1.Cursor {
	c := w.at.Cursor()
	c.TxIndex = wholeBlock
	return c
}

// assured returns a live stream that watches a script.
func (g *gateway) assured(script []byte) *client {
	c := g.watcher("free")
	c.ask(addScripts(script))
	c.send(control(assureFrom(nil)))
	c.untilLive()
	return c
}

// untilLive takes the events up to a live Checkpoint at the world's tip.
func (c *client) untilLive() []*eventsv1.NodeEvent {
	c.t.Helper()
	return c.until(func(e *eventsv1.NodeEvent) bool {
		return e.GetCheckpoint().GetLive() && blockOf(e.Cursor) == c.g.at.Tip
	})
}

func (c *client) expectUntilLive(want ...string) {
	c.t.Helper()
	if got := describeAll(c.untilLive()); !slices.Equal(got, want) {
		c.t.Fatalf("got\n%q, want\n%q", got, want)
	}
}

func blockOf(c *eventsv1.Cursor) chain.BlockRef {
	return chain.BlockRef{Hash: chainhash.Hash(c.GetBlockHash()), Height: c.GetHeight()}
}

func TestAssureTellsWhatWasMissedAndThenFollows(t *testing.T) {
	g, script := newGateway(t, 100), newScript()
	g.mine(payment(script, 1))
	from, waiting := g.checkpoint(), payment(script, 4)
	g.mine(payment(script, 2))
	g.mineEmpty(3)
	g.mine(payment(script, 3))
	g.enter(waiting)

	c := g.watcher("free")
	c.ask(addScripts(script))
	c.ask(assureFrom(from), "replay from 2", "rewound to 1", "script 2", "through 2", "script 3", "through 6", "script 4", "live at 6")
	g.enter(payment(newScript(), 9))
	g.replace(waiting)
	c.expect("retracted as replaced", "live at 6")
	g.mine()
	c.expect("live at 7")
	g.reorg(2, []record.Tx{payment(script, 5)}, nil, nil)
	c.expect("rewound to 5", "script 5", "through 6", "through 8", "live at 8")
	g.newRun()
	c.expect("rewound to 8", "through 8")
	g.judge("")
	c.expect("live at 8")
}

func TestEachBlockGetsACheckpointThoughNothingElseIsDue(t *testing.T) {
	g := newGateway(t, 100)
	c := g.assured(newScript())
	g.mine()
	g.mine()
	c.expectUntilLive("live at 1", "live at 2")
}

func TestACursorFromInsideABlockGetsThatBlockAgain(t *testing.T) {
	g, script := newGateway(t, 100), newScript()
	g.mine(payment(script, 1))
	c := g.watcher("free")
	c.ask(addScripts(script))
	c.ask(assureFrom(g.at.Cursor()), "replay from 1", "rewound to 1", "script 1", "through 1", "live at 1")
	c.ask(assureFrom(&eventsv1.Cursor{Height: 1}), "replay from 2", "rewound to 1", "live at 1")
}

func TestFourNumbersNameTheBlockThatAReorgTook(t *testing.T) {
	g, script := newGateway(t, 100), newScript()
	g.mineEmpty(3)
	from := g.checkpoint()
	from.BlockHash = nil
	g.reorg(2, []record.Tx{payment(script, 1)}, nil, nil)
	c := g.watcher("free")
	c.ask(addScripts(script))
	c.ask(assureFrom(from), "replay from 2", "rewound to 1", "script 1", "through 2", "through 4", "live at 4")
}

func TestAssureRefusesDoubtfulCursors(t *testing.T) {
	g := newGateway(t, 100)
	g.mineEmpty(3)
	stale := g.checkpoint()
	g.reorg(1, nil, nil, nil)
	ours, seq, tip := uint64(g.at.Instance), uint64(g.at.Seq), g.at.Tip.Hash
	clients := map[string]*client{}
	for name, cursor := range map[string]*eventsv1.Cursor{
		"another chain":              {Height: 2, InstanceId: 99, BlockHash: nthHash(1)},
		"a longer chain":             {Height: 900, InstanceId: 99, BlockHash: nthHash(1)},
		"another cluster's numbers":  {Height: 2, InstanceId: 99},
		"half a hash":                {Height: 5, BlockHash: tip[:16]},
		"a height above the tip":     {Height: math.MaxUint32},
		"a hash at another height":   {Height: 4, BlockHash: tip[:]},
		"a stale hash, likewise":     {Height: 4, BlockHash: stale.BlockHash},
		"our run, with another hash": {Height: 5, InstanceId: ours, MempoolSeq: seq, BlockHash: nthHash(1)},
		"our run, above the tip":     {Height: 6, InstanceId: ours, MempoolSeq: seq},
		"our run, above an old tip":  {Height: 4, InstanceId: ours, MempoolSeq: stale.MempoolSeq},
		"our run, in the future":     {Height: 5, InstanceId: ours, MempoolSeq: seq + 1000},
	} {
		clients[name] = g.watcher("free")
		clients[name].send(control(assureFrom(cursor))) // all at once, since some wait for what might yet come
	}
	for name, c := range clients {
		if got := describeAll(c.drain()); !slices.Equal(got, []string{"no replay UNKNOWN_BLOCK"}) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

func TestOurOwnCursorIsNeverRefusedForWhatTheNodeSaysOfItsBlock(t *testing.T) {
	g := newGateway(t, 100)
	g.mineEmpty(2)
	from, c := g.checkpoint(), g.watcher("free")
	g.reorg(1)
	g.mu.Lock()
	delete(g.blocks, blockOf(from).Hash)
	g.mu.Unlock()
	c.send(control(assureFrom(from)))
	c.expect("replay from 2", "rewound to 1", "live at 1") // the gateway remembers the block itself

	g.mineEmpty(200)
	c = g.watcher("free")
	c.send(control(assureFrom(from)))
	if events, cause := c.ended(); !errors.Is(cause, bus.ErrNoHistory) {
		t.Errorf("ended with %v after %q", cause, events)
	}
}

func TestAssureRefusesWhatIsTooOld(t *testing.T) {
	g := newGateway(t, 100)
	g.mineEmpty(chainview.MaxBlocks + 1)
	g.setOnRead(g.likeANode())
	g.pruneBelow(chainview.MaxBlocks)
	c := g.watcher("free")
	refusal := c.ask(assureFrom(&eventsv1.Cursor{}), "no replay TOO_OLD")[0].GetSetCursorResult().GetRejected()
	if refusal.CurrentHead.Height != g.at.Tip.Height {
		t.Errorf("the current head is %v", refusal.CurrentHead)
	}
	c.ask(assureFrom(&eventsv1.Cursor{Height: chainview.MaxBlocks - 2}), "no replay TOO_OLD") // pruned
	g.mine()
	c.expect() // the stream is still a plain one
	c.ask(assureFrom(&eventsv1.Cursor{Height: chainview.MaxBlocks - 1}), "replay from 10000", "rewound to 9999", "through 10002", "live at 10002")

	g.pruneBelow(0)
	c.ask(assureFrom(&eventsv1.Cursor{Height: 1}), "no replay TOO_OLD")
	g.holdReadsAbove(3)
	c.send(control(assureFrom(&eventsv1.Cursor{Height: 2})))
	c.until(func(e *eventsv1.NodeEvent) bool { return describe(e) == "rewound to 2" })
}

// holdReadsAbove makes reads of higher blocks wait until the result is called, and then go as on a node.
func (w *world) holdReadsAbove(height uint32) (release func()) {
	gate, read := make(chan struct{}), w.likeANode()
	w.setOnRead(func(ref chain.BlockRef) error {
		if ref.Height > height {
			<-gate
		}
		return read(ref)
	})
	release = sync.OnceFunc(func() { close(gate) })
	w.t.Cleanup(release)
	return release
}

func TestReorgDuringACatchUp(t *testing.T) {
	g, script := newGateway(t, 100), newScript()
	g.mine(payment(script, 1))
	g.mine(payment(script, 2))
	g.mine(payment(script, 3))
	release := g.holdReadsAbove(2)
	c := g.watcher("free")
	c.ask(addScripts(script))
	c.send(control(assureFrom(&eventsv1.Cursor{})))
	c.until(func(e *eventsv1.NodeEvent) bool { return describe(e) == "through 2" })
	g.reorg(2, nil, nil, []record.Tx{payment(script, 4)})
	release()
	c.expectUntilLive("rewound to 1", "script 4", "through 4", "live at 4")
}

func TestABlockThatCannotBeReadEndsAnAssuredStream(t *testing.T) {
	g, script := newGateway(t, 100), newScript()
	g.mineEmpty(3)
	g.setOnRead(func(ref chain.BlockRef) error {
		if ref.Height == 2 {
			return bus.ErrNotFound
		}
		return nil
	})
	c := g.watcher("free")
	c.ask(addScripts(script))
	c.send(control(assureFrom(&eventsv1.Cursor{})))
	if events, cause := c.ended(); !errors.Is(cause, bus.ErrNoHistory) || slices.Contains(events, "live at 3") {
		t.Errorf("ended with %v after %q", cause, events)
	}
}

// The block is refused while it is off the chain, and is back before the gateway can ask why.
func TestABlockThatLeavesAndReturnsIsNotTakenForPruned(t *testing.T) {
	g, script := newGateway(t, 100), newScript()
	g.mine(payment(script, 1))
	var refusals atomic.Int32
	g.setOnRead(func(chain.BlockRef) error {
		if refusals.Add(1) == 1 {
			return bus.ErrNotFound
		}
		return nil
	})
	c := g.watcher("free")
	c.ask(addScripts(script))
	c.ask(assureFrom(&eventsv1.Cursor{}), "replay from 1", "rewound to 0", "script 1", "through 1", "live at 1")
}

func TestARemovalKeepsItsPlaceWhenTheClientFallsOffTheRing(t *testing.T) {
	g, script, later := newGateway(t, 2), newScript(), newScript()
	c := g.assured(script)
	resume := c.stall()
	g.mine(payment(script, 1), payment(later, 7))
	c.send(control(&eventsv1.RemoveScripts{Scripthashes: [][]byte{hashOf(script)}}))
	c.send(control(addScripts(later)))
	for range 5 {
		g.mine(payment(script, 2))
	}
	g.mine(payment(later, 3))
	g.settle()
	resume()
	c.expectUntilLive("ack true", "rewound to 0", "script 1", "through 1", "script 3", "through 7", "live at 7")
}

func TestChangedWatchesAreMatchedAgainstTheMempool(t *testing.T) {
	g, old, derived := newGateway(t, 100), newScript(), derivedScripts()[1]
	first, second, w := derived[0].Script, derived[1].Script, wallet(1)
	g.enter(payment(old, 1), payment(first, 2), payment(second, 3), w.pay(t, 4), w.pay(t, 5, 7))
	c := g.assured(old)
	window := func(start uint32) *eventsv1.AddDescriptor {
		return &eventsv1.AddDescriptor{Descriptor_: modelDescriptors()[1], Start: start, GapLimit: 1}
	}

	c.ask(addScripts(first), "script 2", "live at 0")
	c.ask(window(0), "script 2", "live at 0")
	c.ask(&eventsv1.RemoveScripts{Scripthashes: [][]byte{hashOf(first)}}, "script 2", "live at 0") // the descriptor has it still
	c.ask(window(1), "rewound to 0", "script 1", "script 3", "live at 0")
	c.ask(&eventsv1.RemoveDescriptor{Descriptor_: modelDescriptors()[1]}, "live at 0")
	c.ask(&eventsv1.AddScripts{Scripthashes: [][]byte{hashOf(old)}, MinValues: []uint64{2}}, "rewound to 0", "live at 0")
	c.ask(addWallets(w, w+1), "silent 4", "live at 0")
	c.ask(&eventsv1.AddSilentPayments{Targets: []*eventsv1.SilentPaymentTarget{w.target(7)}}, "rewound to 0", "silent 4", "silent 5", "live at 0")
}

func TestAnAddSeesTheMempoolOfItsOwnPlace(t *testing.T) {
	g, script := newGateway(t, 100), newScript()
	c, gone := g.assured(newScript()), payment(script, 1)
	g.enter(gone)
	resume := c.stall()
	c.send(control(addScripts(script)))
	g.replace(gone)
	g.enter(payment(script, 2))
	g.settle()
	resume()
	c.expect("ack true", "script 1", "live at 0", "retracted as replaced", "live at 0", "script 2", "live at 0")
}

func TestAGatewayThatStartsLateLoadsTheMempool(t *testing.T) {
	t.Parallel()
	w, script := newWorld(t), newScript()
	txs := []record.Tx{payment(script, 1), payment(script, 2), payment(script, 3), payment(script, 4), payment(script, 5)}
	w.enter(txs...)
	asked, answer, failed := make(chan struct{}, 9), make(chan struct{}), false
	w.onPage = func(after record.Seq) error {
		if !failed {
			failed = true
			return errors.New("not yet")
		}
		if after > 0 {
			asked <- struct{}{}
			<-answer
		}
		return nil
	}
	release := sync.OnceFunc(func() { close(answer) })
	t.Cleanup(release)
	g := gatewayOf(w, 100)
	<-asked
	c := g.watcher("free")
	c.ask(addScripts(script))
	c.ask(assureFrom(nil), "replay from 1", "rewound to 0")

	slow := g.watcher("free")
	slow.ask(addScripts(script))
	resume := slow.stall()
	slow.send(control(assureFrom(nil)))

	// The first page has been read, and the second has not.
	g.replace(txs[0])
	g.replace(txs[2])
	g.mine(txs[4])
	g.enter(payment(script, 6), txs[0])
	c.expect("script 5", "through 1")
	release()
	c.expectUntilLive("script 2", "script 4", "script 6", "script 1", "live at 1")
	// At its Assure's place the mempool had transactions that the load never saw.
	resume()
	if events := describeAll(slow.untilLive()); slices.Contains(events, "live at 0") {
		t.Errorf("got %q", events)
	}
	g.replace(txs[1])
	c.expect("retracted as replaced", "live at 1")
}

func TestASilentPaymentThatEnteredDuringACatchUpIsConfirmed(t *testing.T) {
	t.Parallel()
	w, loading := newWorld(t), make(chan struct{})
	w.mine()
	w.onPage = func(record.Seq) error { <-loading; return nil }
	release := sync.OnceFunc(func() { close(loading) })
	t.Cleanup(release)
	g, tx := gatewayOf(w, 100), wallet(1).pay(t, 1)
	c := g.watcher("free")
	c.ask(addWallets(1, 2))
	c.ask(assureFrom(nil), "replay from 2", "rewound to 1")
	g.enter(tx)
	c.expect()
	release()
	c.expectUntilLive("silent 1", "live at 1")
	g.mine(tx)
	c.expectUntilLive("silent 1 at 2", "live at 2")
}

func TestAnAssuredRescanLeavesReorgedBlocksToTheCatchUp(t *testing.T) {
	g, script := newGateway(t, 100), newScript()
	g.mine(payment(script, 1))
	g.mine(payment(script, 2))
	first := g.tip().parent.ref
	c, release := g.assured(script), g.holdReadsAbove(1)
	c.send(control(heights(1, 2)))
	events := c.until(func(e *eventsv1.NodeEvent) bool { return e.GetScriptMatched() != nil })
	if at := events[len(events)-1].Cursor; blockOf(at) != first {
		t.Errorf("the match has the cursor %v", at)
	}
	c.ask(assureFrom(nil), "no replay CONCURRENT_REANCHOR")
	g.reorg(1, nil, []record.Tx{payment(script, 3)})
	c.expect("rewound to 1", "script 3", "through 3", "live at 3")
	release()
	c.expectUntilLive("rescanned 1", "live at 3")
}

func TestDepthsAreCountedThroughACatchUp(t *testing.T) {
	g, tx := newGateway(t, 2), payment(newScript(), 1)
	c := g.assured(newScript())
	c.ask(&eventsv1.AddTransactions{Txids: [][]byte{tx.ID[:]}, AutoCloseDepth: 2}, "live at 0")
	resume := c.stall()
	g.mine(tx)
	for range 5 {
		g.mine()
	}
	g.settle()
	resume()
	c.expectUntilLive("ack true", "rewound to 0", "*eventsv1.NodeEvent_TxidMatched", "through 1", "*eventsv1.NodeEvent_TxidFinalized", "through 6", "live at 6")
}
