package client

import (
	"fmt"
	"testing"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// xpub is the master key of BIP 32's first vector.
const (
	xpub    = "xpub661MyMwAqRbcFtXgS5sYJABqqG9YLmC4Q1Rdap9gSE8NqtwybGhePY2gZ29ESFjqJoCu1Rupje8YtGqsefD265TMg7usUDFdp6W1EGMcet8"
	account = "wpkh(" + xpub + "/0/*)"
)

type assuring struct {
	*Assured
	*call
	gateway *gateway
	batches reader[*Batch]
}

// startAssured leaves it to the test to answer the adds.
func startAssured(t *testing.T, options AssureOptions, items ...Item) *assuring {
	g := startGateway(t)
	a := &assuring{Assured: g.client(t).Assure(options), gateway: g}
	check(t, a.Add(items...))
	a.batches, a.call = read(t, a.Batches), g.accept(t)
	return a
}

// liveAssured has had its first batch, at head.
func liveAssured(t *testing.T, options AssureOptions, items ...Item) *assuring {
	a := startAssured(t, options, items...)
	for range items {
		a.ack(take(t, a.controls).RequestId)
	}
	a.ack(take(t, a.controls).RequestId, &pb.CursorAccepted{})
	a.sendAt(at(head), &pb.Rewound{})
	a.checkpoint(head)
	a.batch(head, true, &Rewound{Height: head})
	return a
}

func (c *call) assure(from *Cursor, height uint32) {
	c.t.Helper()
	c.apply(&pb.Assure{Cursor: from.message()}, &pb.CursorAccepted{})
	c.sendAt(at(height), &pb.Rewound{})
}

func (c *call) checkpoint(height uint32) { c.sendAt(at(height), &pb.Checkpoint{Live: true}) }

// rescan answers one, whose only match is in its first block, and ends with a checkpoint.
func (c *call) rescan(from, to, tip uint32) {
	c.t.Helper()
	c.apply(&pb.RescanBlocks{FromHeight: from, ToHeight: to}, &pb.RescanAccepted{})
	c.mined(from)
	c.checkpoint(tip)
	c.send(&pb.RescanComplete{})
	c.checkpoint(tip)
}

func (c *call) mined(height uint32) {
	c.sendAt(at(height), &pb.TxidMatched{Txid: raw(height), Confirmed: true})
}

func mined(height uint32) Event {
	return &TxMatched{Match: Match{Txid: hash(height), Confirmed: true, Height: height}}
}

func (a *assuring) batch(height uint32, live bool, events ...Event) Checkpoint {
	a.t.Helper()
	b := a.batches.next()
	same(a.t, []any{b.Checkpoint.Cursor, b.Live, len(b.Events)}, []any{*at(height), live, len(events)})
	for i, event := range bare(b.Events...) {
		same(a.t, event, events[i])
	}
	return b.Checkpoint
}

func TestAssureWaitsForEveryAck(t *testing.T) {
	a := startAssured(t, AssureOptions{From: &Checkpoint{Cursor: *at(5)}}, script(1), Outpoint{hash(2), 0})
	a.refuse(a.expect(addScript(1)), throttled)
	a.apply(addScript(1))
	a.mined(head) // outside the promise
	a.apply(&pb.AddOutpoints{Outpoints: []*pb.Outpoint{{Txid: raw(2)}}})
	a.refuse(a.expect(&pb.Assure{Cursor: at(5).message()}), &pb.CursorRejected{Reason: pb.CursorRejected_RATE_LIMITED})
	a.assure(at(5), 5)
	a.mined(6)
	a.sendAt(at(6), &pb.Checkpoint{})
	a.send(&pb.Heartbeat{}, &pb.MatchRetracted{Txid: raw(1), Reason: "expiry"})
	a.checkpoint(6)
	a.batch(6, false, &Rewound{Height: 5}, mined(6))
	a.batch(6, true, &Retracted{Txid: hash(1), Reason: "expiry"})
}

func TestWhatFollowsTheLastCheckpointEndsWithItsConnection(t *testing.T) {
	for _, lag := range []bool{false, true} {
		a := liveAssured(t, AssureOptions{})
		if a.mined(head + 1); lag {
			a.send(&pb.Lagged{ResumeCursor: at(head).message()})
			a.checkpoint(head + 9)
		} else {
			a.end <- nil
		}
		a.call = a.gateway.accept(t)
		a.assure(at(head), head)
		a.checkpoint(head + 1)
		a.batch(head+1, true, &Rewound{Height: head})
	}
}

func TestAFinalRefusalStopsAnAssuredWatch(t *testing.T) {
	t.Run("of a later add", func(t *testing.T) {
		a := liveAssured(t, AssureOptions{})
		check(t, a.Add(Wallet{Descriptor: account}))
		id := take(t, a.controls).RequestId
		a.checkpoint(head + 1)
		a.refuse(id, overQuota)
		a.checkpoint(head + 2)
		same(t, refusal(t, a.batches.failure()).Items, []Item{Wallet{Descriptor: account}})
	})
	t.Run("of the cursor", func(t *testing.T) {
		a := startAssured(t, AssureOptions{From: &Checkpoint{}})
		a.refuse(a.expect(&pb.Assure{Cursor: &pb.Cursor{}}), &pb.CursorRejected{Reason: pb.CursorRejected_TOO_OLD, CurrentHead: at(head).message()})
		r := refusal(t, a.batches.failure())
		same(t, []any{r.Reason, r.Head}, []any{ReasonTooOld, *at(head)})
	})
	t.Run("of a rescan", func(t *testing.T) {
		a := liveAssured(t, AssureOptions{})
		a.Rescan(1)
		a.refuse(take(t, a.controls).RequestId, &pb.RescanRejected{Reason: pb.RescanRejected_INVALID_RANGE})
		same(t, refusal(t, a.batches.failure()).Reason, Reason("invalid_range"))
	})
}

func TestBlocksThatPassBeforeAnAckAreRescanned(t *testing.T) {
	a := liveAssured(t, AssureOptions{})
	check(t, a.Add(script(1)))
	id := a.expect(addScript(1))
	a.checkpoint(head)
	a.batch(head, false)
	a.checkpoint(head + 1)
	a.ack(id)
	a.checkpoint(head + 2) // a block without matches may have passed before the Ack, unannounced
	a.rescan(head+1, head+2, head+3)
	a.batch(head+3, true, mined(head+1))

	// Without such blocks there is no rescan: the next control is the removal.
	check(t, a.Add(script(2)))
	a.apply(addScript(2))
	a.checkpoint(head + 3)
	a.batch(head+3, true)
	check(t, a.Remove(script(2)))
	a.apply(&pb.RemoveScripts{Scripthashes: [][]byte{raw(2)}})
	a.checkpoint(head + 3)
	a.batch(head+3, true, &Removed{Items: []Item{script(2)}})
}

func TestAnItemThatChangesOnTheWayKeepsItsDebt(t *testing.T) {
	a := liveAssured(t, AssureOptions{})
	address := Address{Text: "bcrt1qw508d6qejxtdg4y5r3zarvary0c5xw7kygt080"}
	h, err := address.ScriptHash()
	check(t, err)
	check(t, a.Add(Script{Hash: h}))
	id := take(t, a.controls).RequestId
	a.checkpoint(head + 1)
	a.refuse(id, throttled)
	id = take(t, a.controls).RequestId // so that checkpoint has been seen
	check(t, a.Add(address))
	a.refuse(id, throttled)
	a.apply(&pb.AddScripts{Addresses: []string{address.Text}, MinValues: []uint64{0}})
	a.checkpoint(head + 1)
	a.rescan(head+1, head+1, head+1)
	a.batch(head+1, true, mined(head+1))
}

func TestALongRescanIsSplitAndOutlivesItsConnection(t *testing.T) {
	const tip = maxRescan + 50
	a := liveAssured(t, AssureOptions{}, script(1))
	a.checkpoint(tip)
	a.batch(tip, true)
	a.Rescan(20)
	a.rescan(20, maxRescan+19, tip)
	a.expect(&pb.RescanBlocks{FromHeight: maxRescan + 20, ToHeight: tip})
	a.end <- nil

	a.call = a.gateway.accept(t)
	a.apply(addScript(1))
	a.assure(at(tip), tip)
	a.checkpoint(tip)
	a.rescan(20, maxRescan+19, tip)
	a.rescan(maxRescan+20, tip, tip)
	a.batch(tip, true, &Rewound{Height: tip}, mined(20), mined(maxRescan+20))
}

func TestWalletGrowth(t *testing.T) {
	for lookback, from := range map[uint32]uint32{0: 40, 10: head + 1 - 10, 5000: 40} {
		t.Run(fmt.Sprint("lookback ", lookback), func(t *testing.T) {
			saved := &Checkpoint{*at(head), map[string]Range{account: {Used: 950, Watched: 990, Since: 40}}}
			a := liveAssured(t, AssureOptions{From: saved, MaxLookback: lookback}, Wallet{Descriptor: account, Gap: 30})
			pay := func(text string, index uint32) Event {
				a.send(&pb.ScriptMatched{Scripthash: raw(1), Txid: raw(1), DescriptorMatches: []*pb.DescriptorMatch{{Descriptor_: text, DerivationIndex: index}}})
				a.checkpoint(head)
				return &ScriptMatched{Match: Match{Txid: hash(1)}, ScriptHash: script(1).Hash, Derivations: []Derivation{{account, 0, index}}}
			}
			same(t, a.batch(head, true, pay(account, 959)).Ranges[account], Range{Used: 960, Watched: 990, Since: 40})

			payment, texts := pay(account, 960), map[[2]uint32]string{}
			for range 2 {
				control := take(t, a.controls)
				add := control.GetAddDescriptor()
				texts[[2]uint32{add.GetStart(), add.GetGapLimit()}] = add.GetDescriptor_()
				a.ack(control.RequestId)
				a.checkpoint(head)
			}
			same(t, texts[[2]uint32{0, 1000}], account)
			a.rescan(from, head, head)
			same(t, a.batch(head, true, payment, mined(from)).Ranges[account], Range{Used: 961, Watched: 1238, Since: 40})
			a.batch(head, true, pay(texts[[2]uint32{1000, 238}], 1001))

			check(t, a.Remove(Wallet{Descriptor: account}))
			for range 2 {
				control := take(t, a.controls)
				gone := Descriptor{account, 1000, 238}
				if control.GetRemoveDescriptor().GetDescriptor_() == account {
					gone = Descriptor{account, 0, 1000}
				}
				a.ack(control.RequestId)
				a.checkpoint(head)
				same(t, len(a.batch(head, true, &Removed{Items: []Item{gone}}).Ranges), 0)
			}
		})
	}
}

func TestAWalletThatWasLeftOutIsRescannedWhenItReturns(t *testing.T) {
	a := liveAssured(t, AssureOptions{From: &Checkpoint{*at(head), map[string]Range{account: {Used: 10, Watched: 700, Since: 40}}}})
	check(t, a.Add(Wallet{Descriptor: account}))
	a.apply(&pb.AddDescriptor{Descriptor_: account, GapLimit: 700})
	a.checkpoint(head)
	a.rescan(40, head, head)
	same(t, a.batch(head, true, mined(40)).Ranges[account], Range{Used: 10, Watched: 700, Since: 40})
}

func TestMaxLookbackDoesNotShortenTheCallersRescan(t *testing.T) {
	a := liveAssured(t, AssureOptions{MaxLookback: 10}, Wallet{Descriptor: account})
	a.Rescan(7)
	a.apply(&pb.RescanBlocks{FromHeight: 7, ToHeight: head}, &pb.RescanAccepted{})
	a.sendAt(at(7), &pb.ScriptMatched{Scripthash: raw(1), Txid: raw(1), Confirmed: true, DescriptorMatches: []*pb.DescriptorMatch{{Descriptor_: account, DerivationIndex: 29}}})
	a.apply(&pb.AddDescriptor{Descriptor_: account, GapLimit: 70})
	a.send(&pb.RescanComplete{})
	a.checkpoint(head)
	a.expect(&pb.RescanBlocks{FromHeight: 7, ToHeight: head})
}

func TestAWalletsFirstBlockIsWhereTheStreamBeganOrForked(t *testing.T) {
	a := liveAssured(t, AssureOptions{}, Wallet{Descriptor: account})
	a.checkpoint(head + 1)
	same(t, a.batch(head+1, true).Ranges[account].Since, uint32(head+1))
	a.sendAt(at(head-3), &pb.Rewound{})
	a.checkpoint(head + 2)
	same(t, a.batch(head+2, true, &Rewound{Height: head - 3}).Ranges[account].Since, uint32(head-2))
}

func TestABatchIsBounded(t *testing.T) {
	g := startGateway(t)
	a := g.client(t).Assure(AssureOptions{})
	a.maxBatch = 2
	batches, c := read(t, a.Batches), g.accept(t)
	c.assure(nil, head)
	c.mined(head + 1)
	c.mined(head + 2)
	c.checkpoint(head + 2)
	same(t, batches.failure().Error(), "a batch has over 2 events")
}

func TestAWalletsFirstWindow(t *testing.T) {
	const fixed = "wpkh(" + xpub + "/0/7)"
	for _, c := range []struct {
		wallet Wallet
		saved  map[string]Range
		count  uint32
	}{
		{Wallet{Descriptor: account}, nil, 40},
		{Wallet{Descriptor: xpub, Gap: 5, Issued: 300}, nil, 300},
		{Wallet{Descriptor: account, Gap: 5, Issued: 3}, map[string]Range{account: {Watched: 700}}, 700},
		{Wallet{Descriptor: fixed, Gap: 5000}, nil, 1},
	} {
		a := startAssured(t, AssureOptions{From: &Checkpoint{Ranges: c.saved}}, c.wallet)
		a.expect(&pb.AddDescriptor{Descriptor_: c.wallet.Descriptor, GapLimit: c.count})
	}
	damaged := &Checkpoint{Ranges: map[string]Range{account: {Watched: never}}}
	same(t, read(t, startGateway(t).client(t).Assure(AssureOptions{From: damaged}).Batches).failure() != nil, true)
}
