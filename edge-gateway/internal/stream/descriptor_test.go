package stream_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/chaincfg/v2"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/internal/descriptor"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

func TestDescriptorThatWaitsForATurnStallsNobodyAndMissesNothing(t *testing.T) {
	g, script := newGateway(t, 100), newScript()
	waiting, other := g.watcher("free"), g.watcher("free")
	release := g.takeTurn()

	waiting.send(control(rawDescriptor(script)))
	other.ask(addScripts(script))
	g.mine(payment(script, 1))
	// Not expect, whose own control would wake the stream.
	other.until(func(e *eventsv1.NodeEvent) bool { return e.GetScriptMatched() != nil })
	if watched := g.gauge("satcast_gateway_watches"); watched != 1 {
		t.Errorf("%v items are watched, so the descriptor was expanded without a turn", watched)
	}

	release()
	waiting.expect("script 1")
}

func comboWindow(start, count uint32) *eventsv1.AddDescriptor {
	return &eventsv1.AddDescriptor{Descriptor_: strings.Replace(modelDescriptors()[0], "wpkh", "combo", 1), Start: start, GapLimit: count}
}

func TestComboMatchesEveryScriptOfAnIndex(t *testing.T) {
	// Each branch takes more than one turn of 200 keys.
	g, add := newGateway(t, 100), comboWindow(5, 250)
	c := g.watcher("free")
	c.ask(add)
	pay := func(form string, branch, index uint32) {
		key := strings.NewReplacer("wpkh(", "", "<0;1>/*)", fmt.Sprint(branch, "/", index)).Replace(modelDescriptors()[0])
		d := orPanic(descriptor.Parse(fmt.Sprintf(form, key), &chaincfg.RegressionNetParams))
		g.mine(payment(orPanic(d.Expand(t.Context(), 0, 1))[0].Script, 1))
	}
	last := add.Start + add.GapLimit - 1
	for _, form := range []string{"pk(%s)", "pkh(%s)", "wpkh(%s)", "sh(wpkh(%s))"} {
		pay(form, 0, add.Start-1)
		pay(form, 1, last+1)
		for branch, index := range []uint32{add.Start, last} {
			pay(form, uint32(branch), index)
			want := &eventsv1.DescriptorMatch{Descriptor_: add.Descriptor_, Branch: uint32(branch), DerivationIndex: index}
			if got := c.expect("script 1")[0].GetScriptMatched().GetDescriptorMatches(); len(got) != 1 || !proto.Equal(got[0], want) {
				t.Errorf("%s: got %v, want %v", form, got, want)
			}
		}
	}
}

func TestComboIsChargedForEveryScript(t *testing.T) {
	g := newGateway(t, 100)
	c := g.watcher("limited")
	holds := func(after proto.Message, want uint64) {
		t.Helper()
		c.ask(after)
		if got := g.held(); got != want {
			t.Errorf("after %v the tenant holds %d units, want %d", after, got, want)
		}
	}
	c.ask(comboWindow(0, 2), "refused QUOTA_EXCEEDED")
	holds(comboWindow(0, 1), 8)
	holds(&eventsv1.AddDescriptor{Descriptor_: modelDescriptors()[0], GapLimit: 2}, 10) // it shares index 0
	holds(&eventsv1.RemoveDescriptor{Descriptor_: comboWindow(0, 1).Descriptor_}, 4)
}
