package stream_test

import (
	"math"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/chaincfg/v2"

	"github.com/satcast/satcast/internal/descriptor"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

func extending(gap uint32) *eventsv1.AddDescriptor {
	return &eventsv1.AddDescriptor{Descriptor_: modelDescriptors()[0], Extend: gap}
}

// payIndex pays as many satoshis as the index, on the change branch if that is even.
func payIndex(t *testing.T, index uint32) record.Tx {
	d := orPanic(descriptor.Parse(modelDescriptors()[0], &chaincfg.RegressionNetParams))
	return payment(orPanic(d.Expand(t.Context(), index, 1))[1-index%2].Script, uint64(index))
}

func TestAWindowGrowsThroughOneBlockAndTheMempool(t *testing.T) {
	g := newGateway(t, 100)
	g.mine(payIndex(t, 3)) // before the add
	c := g.assured(newScript())
	c.ask(extending(2), "range 2 from 2", "live at 1")
	g.mine(payIndex(t, 10), payIndex(t, 5), payIndex(t, 1))
	c.expect("script 1", "range 6 from 2", "script 5", "range 10 from 2", "live at 2")

	g.enter(payIndex(t, 19))
	g.enter(payIndex(t, 14))
	c.expect()
	g.enter(payIndex(t, 9))
	c.expect("script 9", "range 15 from 2", "script 14", "range 21 from 2", "script 19", "range 27 from 2", "script 10", "live at 2")
	last := payIndex(t, 23)
	g.enter(last)
	g.replace(last)
	c.expect("script 23", "live at 2", "retracted as replaced", "live at 2")

	c.ask(extending(2), "range 27 from 2", "live at 2")
	c.ask(extending(5), "range 36 from 2", "live at 2")
	c.ask(&eventsv1.AddDescriptor{Descriptor_: modelDescriptors()[0], GapLimit: 36}, "live at 2")
	g.mine(payIndex(t, 35))
	c.expect("script 35", "live at 3")
}

func TestAWindowGrowsAfterAReconnect(t *testing.T) {
	g := newGateway(t, 100)
	g.mine(payIndex(t, 0), payIndex(t, 1002))
	from := g.checkpoint()
	g.mine(payIndex(t, 1000))
	g.mine(payIndex(t, 1005))
	c, add := g.watcher("free"), extending(2)
	add.GapLimit, add.ExtendFrom = 1001, new(uint32(1))
	c.ask(add, "range 1001 from 1")
	c.send(control(assureFrom(from)))
	c.expectUntilLive("replay from 2", "rewound to 1", "range 1001 from 1", "script 1000", "range 1253 from 1", "script 1002", "script 1005", "through 3", "live at 3")
}

func TestAPlainStreamsWindowGrowsAfterMatchesAndRescans(t *testing.T) {
	g := newGateway(t, 100)
	g.mine(payIndex(t, 5))
	g.mine(payIndex(t, 1))
	g.awaitMempool()
	c := g.watcher("free")
	c.ask(&eventsv1.SetWatchSet{Categories: muted, Descriptors: []*eventsv1.AddDescriptor{extending(2)}}, "replaced +4 -0 =0", "range 2 from 3")
	c.send(control(&eventsv1.RescanBlocks{FromHeight: 1, ToHeight: 2}))
	c.until(func(e *eventsv1.NodeEvent) bool { return e.GetRescanComplete() != nil })
	c.expect("range 6 from 1", "script 5", "range 10 from 1")

	both := payIndex(t, 9)
	both.Outputs = append(both.Outputs, payIndex(t, 11).Outputs...)
	g.mine(payIndex(t, 12))
	g.enter(both)
	c.expect("script 9", "range 15 from 1", "script 11", "script 12")
}

func TestAWindowThatCannotGrowSaysSo(t *testing.T) {
	g := newGateway(t, 100)
	c := g.watcher("limited")
	c.ask(extending(3), "range 3 from 1")
	c.send(control(assureFrom(nil)))
	c.untilLive()
	g.mine(payIndex(t, 1))
	c.expect("script 1", "range 5 from 1", "live at 1") // there is no room for more than it needs
	g.mine(payIndex(t, 4))
	c.expect("script 4", "refused QUOTA_EXCEEDED", "range 5 from 1: short=true searched from 1", "live at 2")
	if held := g.held(); held != 10 {
		t.Errorf("the tenant holds %d units", held)
	}
	c.ask(assureFrom(nil), "replay from 3", "rewound to 2", "refused QUOTA_EXCEEDED", "range 5 from 1: short=true searched from 1", "live at 2")
}

func TestAWindowThatHasNoMemoryToGrowSaysSo(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.limits.Memory = 2 << 20
	g := gatewayOf(w, 100)
	c := g.watcher("free")
	c.ask(extending(1500), "range 1500 from 1")
	g.mine(payIndex(t, 1499))
	c.expect("script 1499", "refused CAP_EXCEEDED", "range 1500 from 1: short=true searched from 1")
}

func TestASearchOfNewIndexesThatIsCutSaysSo(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.prune(2)
	w.mine(payIndex(t, 2))
	w.mine(payIndex(t, 3))
	g := gatewayOf(w, 100)
	c, add := g.watcher("free"), extending(2)
	add.ExtendFrom = new(uint32(1))
	c.ask(add, "range 2 from 1")
	g.mine(payIndex(t, 1))
	c.expect("script 1", "range 6 from 1: short=false searched from 2", "script 3")
}

func TestTheLimitsOfExtend(t *testing.T) {
	g := newGateway(t, 100)
	c, text := g.watcher("free"), modelDescriptors()[0]
	c.ask(extending(256_001), "refused CAP_EXCEEDED")
	c.ask(&eventsv1.AddDescriptor{Descriptor_: text, ExtendFrom: new(uint32(1))}, "refused MALFORMED")
	c.ask(&eventsv1.AddDescriptor{Descriptor_: text, Extend: 1, ExtendFrom: new(uint32(1_700_000_000))}, "refused MALFORMED")
	c.ask(&eventsv1.AddDescriptor{Descriptor_: text, Extend: 1500, Start: math.MaxInt32 - 1200}, "refused MALFORMED")
	c.ask(&eventsv1.AddDescriptor{Descriptor_: strings.Replace(text, "*", "1", 1), Extend: 1}, "range 1 from 1")
	g.mine(payIndex(t, 1))
	c.expect("script 1")
}
