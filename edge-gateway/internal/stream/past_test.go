package stream_test

import (
	"slices"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/edge-gateway/internal/stream"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/chainview"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

func addFrom(height uint32, scripts ...[]byte) *eventsv1.AddScripts {
	add := addScripts(scripts...)
	add.FromHeight = &height
	return add
}

func (w *world) prune(below uint32) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.oldest = below
}

func TestAnAddFromAHeightBringsOnlyItsItemsPast(t *testing.T) {
	g, watched, late := newGateway(t, 100), newScript(), newScript()
	g.mine(payment(late, 1), payment(watched, 10))
	g.mine(payment(late, 2), payment(watched, 20))
	g.enter(payment(late, 3))
	c := g.assured(watched)
	c.ask(addFrom(2, late), "script 3", "script 2", "live at 2")
	c.ask(addFrom(0, watched), "script 10", "script 20", "live at 2")
	c.ask(addFrom(3, newScript()), "live at 2")
	c.ask(addFrom(1_700_000_000, late), "refused MALFORMED", "script 3", "live at 2")
}

func TestEveryKindOfAddTakesAHeight(t *testing.T) {
	g, script := newGateway(t, 100), newScript()
	tx, from := payment(script, 1), new(uint32(1))
	tx.Outpoints, tx.Prevouts = []wire.OutPoint{{Hash: randomHash()}}, []record.Coin{coin(newScript(), 2)}
	g.mine(tx)
	c, window := g.assured(newScript()), rawDescriptor(script)
	window.FromHeight = from
	c.ask(&eventsv1.AddOutpoints{Outpoints: []*eventsv1.Outpoint{{Txid: tx.Outpoints[0].Hash[:]}}, FromHeight: from}, "*eventsv1.NodeEvent_OutpointSpent", "live at 1")
	c.ask(&eventsv1.AddScriptPrefixes{Prefixes: []*eventsv1.ScriptPrefix{{Prefix: hashOf(script)[:4], Bits: 32}}, FromHeight: from}, "*eventsv1.NodeEvent_PrefixMatched", "live at 1")
	c.ask(&eventsv1.AddTransactions{Txids: [][]byte{tx.ID[:]}, AutoCloseDepth: 1, FromHeight: from}, "*eventsv1.NodeEvent_TxidMatched", "live at 1", "*eventsv1.NodeEvent_TxidFinalized")
	c.ask(window, "script 1", "live at 1")
	c.ask(window, "script 1", "live at 1")
	c.ask(&eventsv1.SetWatchSet{Categories: muted, Descriptors: []*eventsv1.AddDescriptor{window}}, "replaced +0 -3 =1", "rewound to 1", "script 1", "live at 1")
}

func TestAPlainStreamGetsItsPastAtOnceAndAgainAfterAssure(t *testing.T) {
	g, early, late, dropped := newGateway(t, 100), newScript(), newScript(), newScript()
	g.mine(payment(early, 1), payment(late, 10))
	g.mine(payment(early, 2), payment(late, 20), payment(dropped, 200))
	c := g.watcher("free")
	c.ask(addFrom(1, early), "script 1", "script 2")
	c.ask(addFrom(2, late, dropped), "script 20", "script 200")
	c.ask(&eventsv1.RemoveScripts{Scripthashes: [][]byte{hashOf(dropped)}})
	c.ask(&eventsv1.SetWatchSet{Categories: muted, Scripthashes: addScripts(early, late).Scripthashes}, "replaced +0 -0 =2")
	c.send(control(assureFrom(nil)))
	c.expectUntilLive("replay from 3", "rewound to 2", "script 1", "script 2", "script 20", "live at 2")
	c.ask(assureFrom(nil), "replay from 3", "rewound to 2", "live at 2")
}

func TestLaggedDoesNotResumeFromAPastMatch(t *testing.T) {
	g, script := newGateway(t, 100), newScript()
	g.mine(payment(script, 1))
	g.mine()
	c := g.watcher("free")
	c.ask(addFrom(1, script), "script 1")
	g.newRun()
	g.judge("")
	c.expect("lagged at 2")
}

func TestAPastThatCannotBeSearchedIsRefused(t *testing.T) {
	t.Parallel()
	w, script := newWorld(t), newScript()
	w.prune(3)
	w.mineEmpty(5)
	g := gatewayOf(w, 100)
	c, window := g.watcher("limited"), rawDescriptor(script)
	window.FromHeight = new(uint32(2))
	c.ask(addFrom(2, script), "refused TOO_OLD")
	c.ask(window, "refused TOO_OLD")
	c.ask(&eventsv1.SetWatchSet{Descriptors: []*eventsv1.AddDescriptor{window}}, "not replaced TOO_OLD 0/0")
	if held := g.held(); held != 0 {
		t.Errorf("refused adds hold %d units", held)
	}
	c.ask(addFrom(3, script))

	g.mineEmpty(chainview.MaxBlocks)
	g.watcher("free").ask(addFrom(5, script), "refused TOO_OLD")
}

func TestAskingForThePastAgainCountsAgainstTheRate(t *testing.T) {
	g, script := newGateway(t, 100), newScript()
	window := rawDescriptor(script)
	window.FromHeight = new(uint32(1))
	c := g.watcher("slow")
	for refusal, msg := range map[string]*eventsv1.SubscribeControl{
		"refused RATE_LIMITED":          control(addFrom(1, script)),
		"not replaced RATE_LIMITED 0/0": control(&eventsv1.SetWatchSet{Categories: muted, Descriptors: []*eventsv1.AddDescriptor{window}}),
	} {
		await(t, "the script to be watched", func() bool { c.send(control(addScripts(script))); return len(c.drain()) == 0 })
		await(t, refusal, func() bool { c.send(msg); return slices.Contains(describeAll(c.drain()), refusal) })
	}
}

func TestATokenIsRenewedWhileThePastIsSearched(t *testing.T) {
	g, script := newGateway(t, 100), newScript()
	g.mine(payment(script, 1))
	c, reading := g.watcher("free"), make(chan struct{})
	g.setOnRead(func(chain.BlockRef) error { reading <- struct{}{}; <-reading; return nil })
	c.send(control(addFrom(1, script)))
	<-reading
	renewal := &eventsv1.Authenticate{Token: g.tokens["limited"]}
	must(t, c.sub.Submit(stream.Control{Msg: control(renewal)}))
	if renewal.Token != "" {
		t.Error("the token waits behind the search")
	}
	close(reading)
	c.expect("script 1", "ack false")
}
