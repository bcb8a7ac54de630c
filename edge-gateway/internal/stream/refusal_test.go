package stream_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/edge-gateway/internal/stream"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

type rejected = eventsv1.WatchAddRejected

func nthHash(n int) []byte { return hashOf(fmt.Append(nil, n)) }

func rawDescriptor(script []byte) *eventsv1.AddDescriptor {
	return &eventsv1.AddDescriptor{Descriptor_: fmt.Sprintf("raw(%x)", script), GapLimit: 5, Start: 2}
}

// kinds gives, for each kind of watch, an add of its nth item and how a refusal names that item.
var kinds = map[eventsv1.WatchAddRejected_Kind]func(n int) (proto.Message, *rejected){
	eventsv1.WatchAddRejected_SCRIPTS: func(n int) (proto.Message, *rejected) {
		list := [][]byte{nthHash(n)}
		return &eventsv1.AddScripts{Scripthashes: list}, &rejected{Scripthashes: list}
	},
	eventsv1.WatchAddRejected_OUTPOINTS: func(n int) (proto.Message, *rejected) {
		list := []*eventsv1.Outpoint{{Txid: nthHash(n), Vout: 7}}
		return &eventsv1.AddOutpoints{Outpoints: list}, &rejected{Outpoints: list}
	},
	eventsv1.WatchAddRejected_TRANSACTIONS: func(n int) (proto.Message, *rejected) {
		list := [][]byte{nthHash(n)}
		return &eventsv1.AddTransactions{Txids: list, MinDepths: []uint32{0}}, &rejected{Txids: list}
	},
	eventsv1.WatchAddRejected_DEPTH_ALARMS: func(n int) (proto.Message, *rejected) {
		return &eventsv1.AddTransactions{Txids: [][]byte{nthHash(n)}, MinDepths: []uint32{6, 0, 6}},
			&rejected{DepthAlarms: []*eventsv1.WatchDepthAlarm{{Txid: nthHash(n), Depth: 6}}}
	},
	eventsv1.WatchAddRejected_SCRIPT_PREFIXES: func(n int) (proto.Message, *rejected) {
		list := []*eventsv1.ScriptPrefix{{Prefix: nthHash(n)[:4], Bits: 32}}
		return &eventsv1.AddScriptPrefixes{Prefixes: list}, &rejected{Prefixes: list}
	},
	eventsv1.WatchAddRejected_DESCRIPTOR: func(n int) (proto.Message, *rejected) {
		add := rawDescriptor(nthHash(n))
		return add, &rejected{Descriptor_: add.Descriptor_, GapLimit: 5, Start: 2}
	},
}

// refusedAs sends an add, and expects one refusal that has the fields of all the parts.
func (c *client) refusedAs(add proto.Message, parts ...*rejected) {
	c.t.Helper()
	want := &rejected{}
	for _, part := range parts {
		proto.Merge(want, part)
	}
	if got := c.ask(add, fmt.Sprint("refused ", want.Reason))[0].GetWatchAddRejected(); !proto.Equal(got, want) {
		c.t.Fatalf("got %v, want %v", got, want)
	}
}

// untilRefused sends controls until one is answered with a refusal, however fast the rate refills.
func (c *client) untilRefused(refusal string, next func(n int) proto.Message) (int, *eventsv1.NodeEvent) {
	c.t.Helper()
	for n := range 500 {
		c.send(control(next(n)))
		events := c.drain()
		if i := slices.Index(describeAll(events), refusal); i >= 0 {
			return n, events[i]
		}
	}
	c.t.Fatalf("never got %q", refusal)
	return 0, nil
}

func TestEveryKindIsRefusedForEveryReason(t *testing.T) {
	for kind, item := range kinds {
		t.Run(kind.String(), func(t *testing.T) {
			g, ofKind := newGateway(t, 100), &rejected{Kind: kind}
			add, named := item(-1)

			g.watcher("reader").refusedAs(add, named, ofKind, &rejected{Reason: eventsv1.WatchAddRejected_PERMISSION_DENIED})

			capped := g.open("free", stream.Request{Categories: muted, MaxEntries: 1})
			first, _ := item(0)
			capped.ask(first)
			capped.refusedAs(add, named, ofKind, &rejected{Reason: eventsv1.WatchAddRejected_CAP_EXCEEDED, Required: 2, Quota: 1})
			capped.ask(first) // a re-assert passes at the cap

			limited := g.watcher("limited")
			for n := range testQuota {
				add, _ := item(n)
				limited.ask(add)
			}
			limited.refusedAs(add, named, ofKind,
				&rejected{Reason: eventsv1.WatchAddRejected_QUOTA_EXCEEDED, Required: 1, Held: testQuota, Quota: testQuota})
			limited.ask(first) // and at the quota

			slow := g.watcher("slow")
			n, e := slow.untilRefused("refused RATE_LIMITED", func(n int) proto.Message { add, _ := item(n); return add })
			_, want := item(n)
			want.Kind, want.Reason, want.RetryAfterSecs = kind, eventsv1.WatchAddRejected_RATE_LIMITED, 1
			if got := e.GetWatchAddRejected(); !proto.Equal(got, want) {
				t.Errorf("got %v, want %v", got, want)
			}
			for range 10 {
				slow.ask(first) // and spends no rate
			}
		})
	}
}

func TestMalformedAdds(t *testing.T) {
	g := newGateway(t, 100)
	c, script := g.watcher("free"), newScript()
	bad := func(kind eventsv1.WatchAddRejected_Kind) *rejected {
		return &rejected{Kind: kind, Reason: eventsv1.WatchAddRejected_MALFORMED}
	}
	hashes := [][]byte{hashOf(script)}
	named := &rejected{Scripthashes: hashes}
	c.refusedAs(&eventsv1.AddScripts{Scripthashes: hashes, MinValues: []uint64{1, 2}}, bad(eventsv1.WatchAddRejected_SCRIPTS), named)
	const mainnet = "1BitcoinEaterAddressDontSendf59kuE"
	c.refusedAs(&eventsv1.AddScripts{Scripthashes: hashes, Addresses: []string{mainnet}}, bad(eventsv1.WatchAddRejected_SCRIPTS), named)

	depths := make([]uint32, maxAlarms/2+1)
	for i := range depths {
		depths[i] = uint32(i + 1)
	}
	txids := [][]byte{nthHash(1), nthHash(2)}
	c.refusedAs(&eventsv1.AddTransactions{Txids: txids, MinDepths: depths}, bad(eventsv1.WatchAddRejected_DEPTH_ALARMS))
	c.ask(&eventsv1.AddTransactions{Txids: txids, MinDepths: depths[1:]})

	for _, add := range []*eventsv1.AddDescriptor{
		{Descriptor_: "wpkh(nonsense)"},
		{Descriptor_: modelDescriptors()[0], GapLimit: 1001},
		{Descriptor_: modelDescriptors()[0], GapLimit: 2, Start: 1<<31 - 1},
	} {
		c.refusedAs(add, bad(eventsv1.WatchAddRejected_DESCRIPTOR), &rejected{Descriptor_: add.Descriptor_, GapLimit: add.GapLimit, Start: add.Start})
	}
	c.refusedAs(&eventsv1.AddDescriptor{Descriptor_: strings.Repeat("x", 5<<20)}, bad(eventsv1.WatchAddRejected_DESCRIPTOR))

	g.enter(payment(script, 1))
	c.expect()
}

func TestGarbledAddIsRefusedAsOldClientsUnderstand(t *testing.T) {
	c := newGateway(t, 100).watcher("free")
	garble := func(msg *eventsv1.SubscribeControl, want ...string) {
		t.Helper()
		must(t, c.sub.Submit(stream.Control{Msg: msg, Garbled: errors.New("a key is missing")}))
		c.expect(want...)
	}
	for kind, item := range kinds {
		add, _ := item(0)
		t.Log(kind)
		garble(control(add), "refused MALFORMED", "ack false")
	}
	garble(control(&eventsv1.SetWatchSet{}), "not replaced MALFORMED 0/0", "ack false")
	garble(&eventsv1.SubscribeControl{}, "ack false")
}

func TestUnparseableItemsAreSkippedAndCounted(t *testing.T) {
	g := newGateway(t, 100)
	c, script := g.watcher("limited"), newScript()
	for _, add := range []proto.Message{
		&eventsv1.AddScripts{Scripthashes: [][]byte{{1}, hashOf(script), nil}, MinValues: []uint64{0, 5, 0}},
		&eventsv1.AddOutpoints{Outpoints: []*eventsv1.Outpoint{nil, {Txid: []byte{1}}}},
		&eventsv1.AddTransactions{Txids: [][]byte{nil, make([]byte, 33)}},
		&eventsv1.AddScriptPrefixes{Prefixes: []*eventsv1.ScriptPrefix{{Prefix: []byte{1}, Bits: 7}, {Prefix: make([]byte, 5), Bits: 33}}},
		&eventsv1.AddScriptPrefixes{Prefixes: []*eventsv1.ScriptPrefix{{Prefix: make([]byte, 3), Bits: 32}, {Prefix: make([]byte, 5), Bits: 32}}},
	} {
		msg := control(add)
		msg.RequestId = 1
		c.send(msg)
		if a := c.expect("ack true")[0].GetAck(); a.Skipped != 2 || !strings.Contains(a.Error, "[0]") {
			t.Errorf("%v: got %v", add, a)
		}
	}
	g.enter(payment(script, 4))
	g.enter(payment(script, 5))
	if c.expect("script 5"); g.held() != 1 {
		t.Errorf("%d units are held, want 1", g.held())
	}
}

func TestRefusedAddStillUpdatesFloors(t *testing.T) {
	g := newGateway(t, 100)
	c, old, fresh := g.open("free", stream.Request{Categories: muted, MaxEntries: 1}), newScript(), newScript()
	c.ask(addScripts(old))
	both := addScripts(old, fresh, fresh)
	both.MinValues = []uint64{10, 0, 0}
	c.refusedAs(both, &rejected{
		Kind: eventsv1.WatchAddRejected_SCRIPTS, Reason: eventsv1.WatchAddRejected_CAP_EXCEEDED,
		Required: 2, Quota: 1, Scripthashes: [][]byte{hashOf(fresh)},
	})
	// Floors that do not line up with their scripts cannot be taken, and must not reset the old one.
	c.ask(&eventsv1.AddScripts{Scripthashes: both.Scripthashes, MinValues: []uint64{0}}, "refused MALFORMED")
	g.mine(payment(old, 9), payment(old, 10), payment(fresh, 11))
	c.expect("script 10")
}

func TestDescriptorCap(t *testing.T) {
	c, set := newGateway(t, 100).watcher("free"), &eventsv1.SetWatchSet{Categories: muted}
	for n := range maxDescriptors {
		set.Descriptors = append(set.Descriptors, rawDescriptor(nthHash(n)))
	}
	c.ask(set, "replaced +256 -0 =0")
	add, named := kinds[eventsv1.WatchAddRejected_DESCRIPTOR](-1)
	c.refusedAs(add, named, &rejected{
		Kind: eventsv1.WatchAddRejected_DESCRIPTOR, Reason: eventsv1.WatchAddRejected_CAP_EXCEEDED, Required: 257, Quota: 256,
	})
	c.ask(&eventsv1.AddDescriptor{Descriptor_: set.Descriptors[0].Descriptor_, Start: 9}) // a slide passes at the cap
	set.Descriptors = append(set.Descriptors, rawDescriptor(nthHash(-1)))
	c.ask(set, "not replaced CAP_EXCEEDED 257/256")
}

func TestRefusedReplaceChangesNothing(t *testing.T) {
	g := newGateway(t, 100)
	script, many := newScript(), [][]byte{}
	for n := range testQuota + 3 {
		many = append(many, nthHash(n))
	}
	c := g.open("limited", stream.Request{Categories: muted, MaxEntries: testQuota + 2})
	c.ask(addScripts(script))
	c.ask(&eventsv1.SetWatchSet{Scripthashes: many}, "not replaced CAP_EXCEEDED 15/14")
	c.ask(&eventsv1.SetWatchSet{Scripthashes: many[1:]}, "not replaced QUOTA_EXCEEDED 14/12")
	for _, set := range []*eventsv1.SetWatchSet{
		{Scripthashes: [][]byte{{1}}},
		{Scripthashes: many[:2], MinValues: []uint64{1}},
		{Addresses: []string{"nonsense"}},
		{Outpoints: []*eventsv1.Outpoint{{}}},
		{Prefixes: []*eventsv1.ScriptPrefix{{Prefix: []byte{1}, Bits: 4}}},
		{Descriptors: []*eventsv1.AddDescriptor{{Descriptor_: "nonsense"}}},
		{Lifecycles: []*eventsv1.WatchLifecycle{{}}},
		{DepthAlarms: []*eventsv1.WatchDepthAlarm{{Txid: many[0]}}},
		{DepthAlarms: []*eventsv1.WatchDepthAlarm{{Depth: 1}}},
		{SilentPayments: []*eventsv1.SilentPaymentTarget{{}}},
	} {
		c.ask(set, "not replaced MALFORMED 0/0")
	}
	g.mine(payment(script, 1))
	c.expect("script 1")
	g.watcher("reader").ask(&eventsv1.SetWatchSet{Scripthashes: many[:1]}, "not replaced QUOTA_EXCEEDED 1/0")
}

func TestLargeRefusalIsSplitToFitOldClients(t *testing.T) {
	g := newGateway(t, 100)
	add := &eventsv1.AddOutpoints{}
	scripts := &eventsv1.AddScripts{}
	for n := range maxRefusedHashes + 1 {
		scripts.Scripthashes = append(scripts.Scripthashes, nthHash(n))
		add.Outpoints = append(add.Outpoints, &eventsv1.Outpoint{Txid: scripts.Scripthashes[n], Vout: 1<<32 - 1})
	}
	c := g.watcher("none")
	for _, msg := range []proto.Message{add, scripts} {
		var named [][]byte
		for _, e := range c.ask(msg, "refused QUOTA_EXCEEDED", "refused QUOTA_EXCEEDED") {
			if size := proto.Size(e); size > 4<<20 {
				t.Errorf("a refusal has %d bytes", size)
			}
			named = append(named, e.GetWatchAddRejected().Scripthashes...)
			for _, o := range e.GetWatchAddRejected().Outpoints {
				named = append(named, o.Txid)
			}
		}
		if !slices.EqualFunc(named, scripts.Scripthashes, bytes.Equal) {
			t.Errorf("the refusals name %d items, not those of the add", len(named))
		}
	}
}
