package client

import (
	"errors"
	"fmt"
	"testing"

	"google.golang.org/protobuf/proto"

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
	var ranges []proto.Message
	for range items {
		control := take(t, a.controls)
		a.ack(control.RequestId)
		if add := control.GetAddDescriptor(); add != nil {
			ranges = append(ranges, rangeOf(add.GapLimit, add.GetExtendFrom()))
		}
	}
	a.ack(take(t, a.controls).RequestId, &pb.CursorAccepted{})
	a.sendAt(at(head), &pb.Rewound{})
	a.send(ranges...)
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
	tooLarge := &pb.RescanRejected{Reason: pb.RescanRejected_RANGE_TOO_LARGE}
	a.refuse(a.expect(&pb.RescanBlocks{FromHeight: 20, ToHeight: tip}), tooLarge)
	a.rescan(20, maxRescan+19, tip)
	a.expect(&pb.RescanBlocks{FromHeight: maxRescan + 20, ToHeight: tip})
	a.end <- nil

	a.call = a.gateway.accept(t)
	a.apply(addScript(1))
	a.assure(at(tip), tip)
	a.checkpoint(tip)
	a.rescan(20, tip, tip) // this gateway has the address index
	a.batch(tip, true, &Rewound{Height: tip}, mined(20))
}

func rangeOf(indexes, searchedFrom uint32) *pb.DescriptorRange {
	return &pb.DescriptorRange{Descriptor_: account, GapLimit: indexes, SearchedFrom: searchedFrom}
}

func addWallet(indexes, gap, extendFrom uint32, from ...uint32) *pb.AddDescriptor {
	add := &pb.AddDescriptor{Descriptor_: account, GapLimit: indexes, Extend: gap, ExtendFrom: &extendFrom}
	if len(from) > 0 {
		add.FromHeight = &from[0]
	}
	return add
}

func (c *call) pay(index uint32) Event {
	c.send(&pb.ScriptMatched{Scripthash: raw(1), Txid: raw(1), DescriptorMatches: []*pb.DescriptorMatch{{Descriptor_: account, DerivationIndex: index}}})
	return &ScriptMatched{Match: Match{Txid: hash(1)}, ScriptHash: script(1).Hash, Derivations: []Derivation{{account, 0, index}}}
}

func savedWallet() *Checkpoint {
	return &Checkpoint{*at(head), map[string]Range{account: {Used: 950, Watched: 990, Since: 40}}}
}

func TestAWalletsGrowthCountsOnlyWithItsBatch(t *testing.T) {
	a := liveAssured(t, AssureOptions{From: savedWallet()}, Wallet{Descriptor: account, Gap: 30})
	payment := a.pay(960)
	a.send(rangeOf(1238, 40))
	a.checkpoint(head)
	same(t, a.batch(head, true, payment).Ranges[account], Range{Used: 961, Watched: 1238, Since: 40})
	a.pay(1230)
	a.send(rangeOf(1500, 40))
	a.end <- nil

	a.call = a.gateway.accept(t)
	a.apply(addWallet(1238, 30, 40))
	a.assure(at(head), head)
	a.send(rangeOf(1300, 40))
	a.checkpoint(head)
	same(t, a.batch(head, true, &Rewound{Height: head}).Ranges[account], Range{Used: 961, Watched: 1300, Since: 40})

	check(t, a.Remove(Wallet{Descriptor: account}))
	a.apply(&pb.RemoveDescriptor{Descriptor_: account})
	a.checkpoint(head)
	same(t, len(a.batch(head, true, &Removed{Items: []Item{Descriptor{account, 0, 1300}}}).Ranges), 0)
}

func TestWhatTheServerCouldNotSearchIsRescanned(t *testing.T) {
	for lookback, from := range map[uint32]uint32{0: 40, 30: head + 2 - 30, 5000: 40, 10: never} {
		t.Run(fmt.Sprint("lookback ", lookback), func(t *testing.T) {
			a := liveAssured(t, AssureOptions{From: savedWallet(), MaxLookback: lookback}, Wallet{Descriptor: account, Gap: 30})
			want := []Event{a.pay(960)}
			a.send(rangeOf(1238, head-10))
			if a.checkpoint(head); from != never {
				a.rescan(from, head, head)
				want = append(want, mined(from))
			}
			a.batch(head, true, want...)
		})
	}
}

func TestAWalletThatIsLeftShortEndsTheStream(t *testing.T) {
	a := liveAssured(t, AssureOptions{}, Wallet{Descriptor: account})
	a.pay(39)
	a.send(overQuota, &pb.DescriptorRange{Descriptor_: account, GapLimit: 40, Short: true})
	a.checkpoint(head)
	r := refusal(t, a.batches.failure())
	same(t, []any{r.Reason, r.Limit, r.Items}, []any{ReasonQuotaExceeded, uint64(3), []Item{Wallet{Descriptor: account}}})

	a = liveAssured(t, AssureOptions{})
	check(t, a.Add(Wallet{Descriptor: account}))
	a.ack(take(t, a.controls).RequestId)
	a.checkpoint(head)
	same(t, errors.Is(a.batches.failure(), ErrIncompatible), true)
}

func TestAWalletsPastIsSearchedWhenItReturnsOrItsGapWidens(t *testing.T) {
	a := liveAssured(t, AssureOptions{From: savedWallet()})
	for gap, indexes := range []uint32{990, 1250} {
		gap := uint32(20 + 30*gap)
		check(t, a.Add(Wallet{Descriptor: account, Gap: gap}))
		a.apply(addWallet(indexes, gap, 40))
		a.send(rangeOf(indexes, 40))
		a.checkpoint(head)
		a.apply(addWallet(indexes, gap, 40, 40))
		a.mined(40)
		a.checkpoint(head)
		same(t, a.batch(head, true, mined(40)).Ranges[account], Range{Used: 950, Watched: indexes, Since: 40})
	}
}

func TestMaxLookbackDoesNotShortenTheCallersRescan(t *testing.T) {
	a := liveAssured(t, AssureOptions{MaxLookback: 10}, Wallet{Descriptor: account})
	a.Rescan(7)
	a.apply(&pb.RescanBlocks{FromHeight: 7, ToHeight: head}, &pb.RescanAccepted{})
	a.pay(29)
	a.send(&pb.RescanComplete{}, rangeOf(70, 50))
	a.checkpoint(head)
	a.expect(&pb.RescanBlocks{FromHeight: 7, ToHeight: head})
}

func TestAnAddFromAHeightOutlivesItsConnection(t *testing.T) {
	a, again := liveAssured(t, AssureOptions{}), addScript(1)
	again.FromHeight = new(uint32(7))
	check(t, a.AddFrom(7, script(1)))
	a.apply(addScript(1))
	a.checkpoint(head)
	a.apply(again)
	a.mined(7)
	a.end <- nil

	a.call = a.gateway.accept(t)
	a.apply(addScript(1))
	a.assure(at(head), head)
	a.checkpoint(head)
	a.refuse(a.expect(again), &pb.WatchAddRejected{Reason: pb.WatchAddRejected_TOO_OLD})
	a.rescan(7, head, head)
	a.batch(head, true, &Rewound{Height: head}, mined(7))
	same(t, a.AddFrom(1_700_000_000, script(2)) != nil, true)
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
		want   *pb.AddDescriptor
	}{
		{Wallet{Descriptor: account}, nil, &pb.AddDescriptor{GapLimit: 40, Extend: 20, ExtendFrom: new(uint32(1))}},
		{Wallet{Descriptor: account, Used: 2000}, nil, &pb.AddDescriptor{GapLimit: 2525, Extend: 20, ExtendFrom: new(uint32(1))}},
		{Wallet{Descriptor: xpub, Gap: 5, Issued: 300}, nil, &pb.AddDescriptor{GapLimit: 300, Extend: 5, ExtendFrom: new(uint32(1))}},
		{Wallet{Descriptor: account, Gap: 5, Issued: 3}, map[string]Range{account: {Watched: 700}}, &pb.AddDescriptor{GapLimit: 700, Extend: 5, ExtendFrom: new(uint32(0))}},
		{Wallet{Descriptor: fixed, Gap: 5000}, nil, &pb.AddDescriptor{GapLimit: 1}},
	} {
		a := startAssured(t, AssureOptions{From: &Checkpoint{Ranges: c.saved}}, c.wallet)
		c.want.Descriptor_ = c.wallet.Descriptor
		a.expect(c.want)
	}
	damaged := &Checkpoint{Ranges: map[string]Range{account: {Watched: never}}}
	same(t, read(t, startGateway(t).client(t).Assure(AssureOptions{From: damaged}).Batches).failure() != nil, true)
}
