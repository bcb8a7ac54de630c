package tracker_test

import (
	"slices"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/edge-gateway/internal/tracker"
	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/bip352"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
)

func (c *client) expectIn(phase tracker.Phase, want ...string) {
	c.t.Helper()
	if c.expect(want...); c.tracker.Phase() != phase {
		c.t.Fatalf("the phase is %d, want %d", c.tracker.Phase(), phase)
	}
}

func liveClient(t *testing.T, w *world, items watchset.Items) *client {
	c := newClient(t, w)
	c.add(items)
	c.assure(tracker.Through(w.head.Tip))
	c.readAll()
	c.heard = nil
	return c
}

func TestAPlainClientGetsMatchesAndNothingElse(t *testing.T) {
	w := newWorld()
	c, tx := newClient(t, w), w.payment(steadyScript, 1)
	c.add(scriptItem(steadyScript, 0))
	w.enter(tx)
	w.evict(tx)
	w.mine(tx)
	w.reorg(1)
	c.tracker.Checkpoint()
	c.expectIn(tracker.Plain, "pending", "match in 1")
}

func TestACatchUpWaitsInEachPhaseForWhatItLacks(t *testing.T) {
	w := newWorld()
	w.mine()
	c, lost := liveClient(t, w, scriptItem(steadyScript, 0)), w.tip()

	w.restart(1)
	c.expectIn(tracker.Rewinding) // a source that is behind takes nothing away

	w.publish(func(l *logged) { w.connect(l, lost) })
	w.mine(w.payment(steadyScript, 1))
	w.enter(w.payment(steadyScript, 2))
	w.judge("")
	stale := len(w.log) - 1
	w.reorg(1, []record.Tx{w.payment(steadyScript, 3)}, nil, nil)
	c.skipTo(stale)
	c.work()
	if c.tracker.Phase() != tracker.ReplayingBlocks || !slices.Equal(c.heard, []string{"rewound to 1"}) {
		t.Fatalf("at a block that is gone, the phase is %d, after %q", c.tracker.Phase(), c.heard)
	}

	w.mempoolReads = 0
	c.expectIn(tracker.ReplayingMempool, "rewound to 1", "match in 2", "through 2", "through 4")
	w.mempoolReads = -1
	c.expectIn(tracker.Live, "pending", "live at 4")
}

func TestALiveClientGetsACheckpointForEachChangeAndNoOther(t *testing.T) {
	w := newWorld()
	c, tx := liveClient(t, w, scriptItem(steadyScript, 0)), w.payment(steadyScript, 1)
	if !c.tracker.NeedsBlocks() {
		t.Error("a block without a match would get no Checkpoint")
	}
	w.enter(w.payment(fickleScript, 1))
	w.judge("")
	c.expect()
	w.enter(tx)
	w.evict(tx)
	w.mine()
	c.expect("pending", "live at 0", "retracted", "live at 0", "live at 1")
	w.judge("loading")
	w.mine(tx)
	w.judge("")
	c.expectIn(tracker.Live, "through 1", "match in 2", "through 2", "live at 2")
}

func TestABlockThatAClientHasInPartIsSentAgain(t *testing.T) {
	w := newWorld()
	w.mine(w.payment(steadyScript, 1))
	c := newClient(t, w)
	c.add(scriptItem(steadyScript, 0))
	c.assure(tracker.Into(w.head.Tip))
	c.expect("rewound to 1", "match in 1", "through 1", "live at 1")
}

func TestOnlyAChangeThatMayFalsifyAMatchRewinds(t *testing.T) {
	w := newWorld()
	c := liveClient(t, w, scriptItem(steadyScript, 0))
	w.enter(w.payment(fickleScript, 1))
	c.expect()
	c.add(scriptItem(steadyScript, 5))
	c.expect("live at 0")
	c.add(scriptItem(fickleScript, 0))
	c.expect("pending", "live at 0")
	c.add(scriptItem(fickleScript, 5))
	c.expect("rewound to 0", "live at 0")
}

func TestATransactionThatPaidNobodyIsScannedOnce(t *testing.T) {
	w := newWorld()
	c := liveClient(t, w, watchset.Items{ScanKeys: []*bip352.ScanKey{scanKey}})
	other := w.payment(append(slices.Clone(silentScript[:33]), 1), 1)
	w.enter(other)
	c.readAll()
	c.skipTo(c.read) // a catch-up
	c.readAll()
	second := w.payment(other.Outputs[0].Script, 2)
	w.enter(second)
	w.mine(second)
	if c.readAll(); w.scanned != 2 {
		t.Errorf("two transactions took %d scans", w.scanned)
	}
}

func TestAnUnplacedTransactionIsSoughtUntilItIsFoundOrRemoved(t *testing.T) {
	w := newWorld()
	tx := w.payment(steadyScript, 1)
	w.mine(tx)
	w.coverage = &chain.Coverage{Extent: chain.PartOfIndex}
	alarm := watchset.Items{Alarms: []watchset.Alarm{{Txid: tx.ID, Depth: 2}}}
	c, dropped := newClient(t, w), newClient(t, w)
	if u := c.add(alarm); !slices.Equal(u.Txids, []chainhash.Hash{tx.ID}) || u.Searched != chain.PartOfIndex {
		t.Errorf("the Ack would say %v", u)
	}
	dropped.add(alarm)
	dropped.remove(alarm)
	// Left behind, a muted stream would search under an old tip.
	if !c.tracker.NeedsBlocks() || dropped.tracker.NeedsBlocks() {
		t.Error("blocks are not needed just while a transaction is sought")
	}
	w.mine()
	c.expect()
	w.coverage = &chain.Coverage{Extent: chain.Exhaustive}
	if dropped.tracker.Due() {
		t.Error("a transaction is sought after its removal")
	}
	c.expect("depth 2 from 1")
	if c.set.Size().Entries != 0 {
		t.Error("the alarm outlived its firing")
	}
}

func TestAnAlarmDoesNotCountFromABlockThatLeftDuringASkip(t *testing.T) {
	w := newWorld()
	c, tx := newClient(t, w), w.payment(steadyScript, 1)
	c.add(watchset.Items{Alarms: []watchset.Alarm{{Txid: tx.ID, Depth: 2}}})
	w.mine(tx)
	c.expect()
	w.reorg(1, nil, []record.Tx{tx})
	c.skipTo(len(w.log) - 1)
	c.expect()
	w.mine()
	c.expect("depth 2 from 2")
}

func TestAnAlarmDoesNotCountFromADisconnectedBlock(t *testing.T) {
	w := newWorld()
	c, tx := newClient(t, w), w.payment(steadyScript, 1)
	c.add(watchset.Items{Alarms: []watchset.Alarm{{Txid: tx.ID, Depth: 2}}})
	w.mine(tx)
	w.reorg(1, nil, nil)
	c.expect()
}

func TestASilentPaymentThatEnteredUnscannedIsFoundInItsBlock(t *testing.T) {
	key := watchset.Items{ScanKeys: []*bip352.ScanKey{scanKey}}
	for name, miss := range map[string]func(c *client, enter func()){
		"before the key": func(c *client, enter func()) { enter(); c.readAll(); c.add(key) },
		"in a skip":      func(c *client, enter func()) { c.add(key); enter(); c.skipTo(c.read + 1) },
		"in a catch-up": func(c *client, enter func()) {
			c.add(key)
			c.assure(tracker.Through(c.world.head.Tip))
			enter()
			c.readOne()
		},
	} {
		w := newWorld()
		c, tx := newClient(t, w), w.payment(silentScript, 1)
		miss(c, func() { w.enter(tx) })
		w.mine(tx)
		if c.readAll(); c.confirmed[tx.ID] != w.head.Tip {
			t.Errorf("%s: heard %q", name, c.heard)
		}
	}
}

func TestNoCheckpointComesBeforeAnAddsPast(t *testing.T) {
	w := newWorld()
	w.mine(w.payment(lateScript, 1))
	w.mine(w.payment(lateScript, 2), w.payment(steadyScript, 1))
	w.mine(w.payment(lateScript, 3))
	c := liveClient(t, w, scriptItem(steadyScript, 0))
	w.reorg(1, nil) // which the tracker has yet to hear of
	c.addFrom(2, scriptItem(lateScript, 0))
	c.expect("match in 2", "rewound to 3", "match in 2", "rewound to 2", "match in 2", "through 3", "live at 3")
}

func TestAPlainClientsPastIsTriedAgainAfterAReorg(t *testing.T) {
	w := newWorld()
	w.mine()
	w.mine(w.payment(lateScript, 1))
	c := newClient(t, w)
	w.reorg(1, []record.Tx{w.payment(lateScript, 2)})
	c.addFrom(0, scriptItem(lateScript, 0))
	c.expect("match in 2", "match in 2")
}

func TestAWalletsNewIndexesAreSearchedInBlocksThatReplaceEarlierOnes(t *testing.T) {
	for _, assured := range []bool{false, true} {
		w := newWorld()
		w.mine()
		c, far := newClient(t, w), w.payment(walletScript(3), 1)
		c.addWallet(walletGap, never)
		if assured {
			c.assure(tracker.Through(w.head.Tip))
			c.readAll()
		}
		w.reorg(1, []record.Tx{far}, []record.Tx{w.payment(walletScript(1), 1)})
		if assured {
			c.skipTo(len(w.log) - 1)
		}
		if c.readAll(); c.confirmed[far.ID].Height != 1 {
			t.Errorf("assured=%t: heard %q", assured, c.heard)
		}
	}
}
