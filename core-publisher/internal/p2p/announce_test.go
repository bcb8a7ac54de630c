package p2p

import (
	"math"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
	"pgregory.net/rapid"

	"github.com/satcast/satcast/core-publisher/internal/mempool"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/regtest"
)

// newHeldRig returns a rig whose lanes have a turn only when the test gives one.
func newHeldRig(t *testing.T, changes ...func(*rig)) *rig {
	r := newRig(t, append(changes, tuned(func(n *Network) { n.timing.inboundTurn, n.timing.outboundTurn = 1000*never, 1000*never }))...)
	r.await("the announcer", func() bool {
		r.announcer.mu.Lock()
		defer r.announcer.mu.Unlock()
		return r.announcer.inbound.mean > 0
	})
	return r
}

func (r *rig) peerOf(p *remote) *peer {
	peers := r.peers()
	return peers[slices.IndexFunc(peers, func(own *peer) bool { return own.addr == p.addr })]
}

func (r *rig) giveTurn(p *remote) {
	r.announcer.mu.Lock()
	r.peerOf(p).lane.next = time.Time{}
	r.announcer.mu.Unlock()
	r.announcer.advance()
}

// greeted returns once the relay has offered a new peer the own transactions.
func (r *rig) greeted(p *remote) *remote {
	r.await("the greeting", func() bool {
		r.relay.mu.Lock()
		defer r.relay.mu.Unlock()
		return r.peerOf(p).txs.greeted
	})
	return p
}

func (r *rig) manual(addr string) *remote {
	check(r.t, r.AddNode(addr, false))
	return r.greeted(r.called().greet())
}

// told checks all that has been announced to a peer since it was last checked, and the order.
func (r *rig) told(p *remote, want ...*regtest.Tx) {
	r.t.Helper()
	r.announcer.advance()
	var got []chainhash.Hash
	for _, msg := range all[*wire.MsgInv](p) {
		got = append(got, txidsOf(msg.InvList)...)
	}
	if !slices.EqualFunc(got, want, func(txid chainhash.Hash, tx *regtest.Tx) bool { return txid == tx.ID() }) {
		r.t.Fatalf("%s was told of %v, want %d others", p.addr, got, len(want))
	}
}

func (p *remote) fetches(tx *regtest.Tx, want bool) {
	p.t.Helper()
	p.send(&wire.MsgGetData{InvList: inventory(wire.InvTypeWitnessTx, tx.ID())})
	if served, denied := len(all[*wire.MsgTx](p)), len(all[*wire.MsgNotFound](p)); served+denied != 1 || (served == 1) != want {
		p.t.Fatalf("%s was served %d times and denied %d times", p.addr, served, denied)
	}
}

func (r *rig) sendOwn(txs ...*regtest.Tx) {
	for _, tx := range txs {
		check(r.t, r.node.SendTx(tx.Msg, 0))
		r.Broadcast(tx.ID())
	}
}

func TestAnnouncementsWaitForTheirLane(t *testing.T) {
	r := newHeldRig(t)
	coins := r.fund(3)
	sender, inbound, first, second := r.guest(), r.guest(), r.manual("12.0.0.1:8333"), r.manual("13.0.0.1:8333")
	own, outbid, relayed := spend(coins[0]), spend(coins[1]), spend(coins[2]).Rival().Rival()
	rival := outbid.Rival()
	r.sendOwn(own, outbid, rival)
	sender.send(relayed.Msg)
	r.awaitTx(relayed.Msg)
	late := r.greeted(r.guest())
	for _, p := range []*remote{sender, inbound, late, first, second} {
		r.told(p)
	}

	r.giveTurn(first)
	r.told(first, relayed, rival, own)
	r.told(second)
	r.told(inbound)

	r.giveTurn(sender)
	r.told(sender, rival, own)
	r.told(inbound, relayed, rival, own)
	r.told(late, relayed, rival, own)
	r.told(second)
}

func TestAskingIsNoWayRoundTheWait(t *testing.T) {
	r := newHeldRig(t)
	coins := r.fund(3)
	old, fresh, freshest, p := spend(coins[0]), spend(coins[1]).Rival(), spend(coins[2]), r.guest()
	check(t, r.node.SendTx(old.Msg, 0))
	r.giveTurn(p)
	r.told(p, old)
	check(t, r.node.SendTx(fresh.Msg, 0))
	r.announcer.advance()

	late, outbound := r.guest(), r.manual("12.0.0.1:8333")
	late.fetches(old, true)
	for _, p := range []*remote{p, late, outbound} {
		p.fetches(fresh, false)
		p.send(wire.NewMsgMemPool())
		p.settle()
		r.told(p)
	}

	t.Log("the list is as of the turn, however late the peer reads it")
	blocked := make(chan struct{})
	r.peerOf(outbound).queue(0, func() error { <-blocked; return nil })
	r.giveTurn(outbound)
	check(t, r.node.SendTx(freshest.Msg, 0))
	close(blocked)
	r.told(outbound, fresh, old)
	outbound.fetches(fresh, true)
	outbound.fetches(freshest, false)
	p.fetches(fresh, false)
}

func TestRepeatsWaitAndEndOnceTheyHaveWorked(t *testing.T) {
	r := newHeldRig(t)
	own, inbound, manual := spend(r.fund(1)...), r.guest(), r.manual("12.0.0.1:8333")
	r.sendOwn(own)
	round := func(p *remote, want ...*regtest.Tx) {
		t.Helper()
		r.relay.offerOwn(r.peerOf(p))
		r.told(p)
		r.giveTurn(p)
		r.told(p, want...)
	}
	automatic := func() bool { return len(r.own.owedTo(&peer{kind: Automatic})) == 1 }
	round(inbound, own)
	round(inbound, own)
	inbound.fetches(own, true)
	round(inbound)
	round(r.greeted(r.guest()))
	if !automatic() {
		t.Error("an inbound peer has kept the transaction from outbound ones")
	}
	manual.announceTx(own.ID())
	manual.settle()
	if automatic() {
		t.Error("it is repeated to outbound peers, though one has it")
	}
	round(manual, own)

	t.Log("sending it again repeats it once to all")
	r.Broadcast(own.ID())
	round(inbound, own)
	round(inbound)
}

func TestATurnNeedsNoOtherEvent(t *testing.T) {
	r := newRig(t, tuned(func(n *Network) { n.timing.inboundTurn, n.timing.outboundTurn = 20*time.Millisecond, 1000*never }))
	coins, p := r.fund(3), r.guest()
	r.manual("12.0.0.1:8333")
	for _, coin := range coins {
		tx := spend(coin)
		check(t, r.node.SendTx(tx.Msg, 0))
		p.expectTxInv(tx.ID())
	}
}

// Each margin is over ten standard deviations.
func TestWaitsAreExponential(t *testing.T) {
	const draws = 100_000
	l, sum, long := &lane{mean: time.Hour}, 0.0, 0.0
	for range draws {
		l.schedule()
		wait := time.Until(l.next).Hours()
		if sum += wait; wait > 2 {
			long++
		}
	}
	if mean, share := sum/draws, long/draws; math.Abs(mean-1) > 0.04 || math.Abs(share-math.Exp(-2)) > 0.012 {
		t.Errorf("the mean is %.3f of what it should be, and %.3f are over twice that", mean, share)
	}
}

func TestTheOrderOfABatchOwesNothingToArrival(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var entries []*mempool.Entry
		for i := range rapid.IntRange(1, 12).Draw(t, "count") {
			msg := &wire.MsgTx{LockTime: uint32(i)}
			for _, parent := range rapid.SliceOfN(rapid.IntRange(0, 20), 0, 2).Draw(t, "parents") {
				if parent < i {
					msg.AddTxIn(wire.NewTxIn(&wire.OutPoint{Hash: entries[parent].Tx.ID}, nil, nil))
				}
			}
			entered := source.Entered{Tx: &source.Tx{ID: msg.TxHash(), Msg: msg}, Fee: rapid.Int64Range(1, 3).Draw(t, "fee")}
			entries = append(entries, &mempool.Entry{Entered: entered, VSize: 100})
		}
		order := announcementOrder(slices.Clone(entries))
		other := announcementOrder(rapid.Permutation(slices.Concat(entries, entries[:1])).Draw(t, "arrival"))
		if len(order) != len(entries) || !slices.Equal(order, other) {
			t.Fatalf("%d entries gave %v, and then %v", len(entries), order, other)
		}
		for _, e := range entries {
			for _, in := range e.Tx.Msg.TxIn {
				if slices.Index(order, in.PreviousOutPoint.Hash) > slices.Index(order, e.Tx.ID) {
					t.Fatalf("%s comes before its parent", e.Tx.ID)
				}
			}
		}
	})
}

func TestABatchIsBounded(t *testing.T) {
	var b batch
	for range 3 {
		b.add(batch{entered: make([]chainhash.Hash, maxNews-1), again: make([]chainhash.Hash, maxNews-1)})
	}
	if len(b.entered) != maxNews || len(b.again) != maxNews {
		t.Errorf("it holds %d and %d", len(b.entered), len(b.again))
	}
}

func TestAWhitelistedPeerNeitherWaitsNorIsBanned(t *testing.T) {
	r := newHeldRig(t, func(r *rig) { r.options.Whitelist = []string{"noban@12.0.0.0/8"} })
	tx := spend(r.fund(1)...)
	check(t, r.Ban(netip.MustParsePrefix("12.0.0.2/32"), math.MaxInt32))
	listed, banned, stranger, manual := r.knock("12.0.0.1:1").greet(), r.knock("12.0.0.2:1").greet(), r.guest(), r.manual("12.0.0.3:8333")
	check(t, r.node.SendTx(tx.Msg, 0))
	listed.expectTxInv(tx.ID())
	listed.fetches(tx, true)
	banned.expectTxInv(tx.ID())
	r.told(stranger)
	r.told(manual)

	listed.send(wire.NewMsgTx(2)) // no block could hold it
	listed.expectDrop()
	r.expectBan(listed, false)
}

func TestWhitelistEntries(t *testing.T) {
	for entry, want := range map[string][]Kind{
		"10.0.0.5": {Inbound}, "noban@10.0.0.0/24": {Inbound}, "in,noban@::ffff:10.0.0.5": {Inbound},
		"noban,out@10.0.0.5": {Manual}, "noban,in,out@10.0.0.9/8": {Inbound, Manual}, "10.0.0.6": {},
		"": nil, "@10.0.0.5": nil, "out@10.0.0.5": nil, "noban,forcerelay@10.0.0.5": nil, "10.0.0.5:8333": nil, "noban@node": nil,
	} {
		w, err := parseWhitelist([]string{entry})
		got := slices.DeleteFunc([]Kind{Inbound, Automatic, Manual}, func(kind Kind) bool { return !w.has(kind, netip.MustParseAddr("10.0.0.5")) })
		if (err != nil) != (want == nil) || !slices.Equal(got, want) {
			t.Errorf("%q covers %v, with the error %v", entry, got, err)
		}
	}
}
