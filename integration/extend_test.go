package integration

import (
	"testing"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/want"
	"github.com/satcast/satcast/internal/regtest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// TestAnAddsPastAndAWalletsGrowth uses both transports, and both ways of searching the past.
func TestAnAddsPastAndAWalletsGrowth(t *testing.T) {
	t.Parallel()
	for name, options := range map[string][]string{"blocks": nil, "index": {"--addressindex"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			runScene(t, options...).pastAndGrowth(t)
		})
	}
}

func (s scene) pastAndGrowth(t *testing.T) {
	a, shop := newAccount(t), regtest.NewAddress()
	text := a.descriptor("/<0;1>/*")
	old := s.Pay(t, a.output(t, 1, 4), shop.Output(1000))
	first := s.Mine(t)
	near := s.Pay(t, a.output(t, 0, 1))
	second := s.Mine(t)

	g := s.open(t, watchers, matchesOnly)
	for _, stream := range g {
		stream.Send(t, &pb.Assure{})
		stream.Until(t, func(e *pb.NodeEvent) bool { return e.GetCheckpoint().GetLive() })
	}
	live := probe.Event(&pb.Checkpoint{Live: true})
	live.Cursor = want.Cursor(s.Tip(t))
	live.Cursor.TxIndex = ^uint32(0)
	indexes := func(n uint32) *pb.DescriptorRange {
		return &pb.DescriptorRange{Descriptor_: text, GapLimit: n, ExtendFrom: first.Height, SearchedFrom: first.Height}
	}
	g.Apply(t, &pb.AddScripts{Addresses: []string{shop.String()}, FromHeight: &first.Height})
	g.ExpectAnswers(t, want.In(first, want.Paid(old, 1)), live)
	g.Apply(t, &pb.AddDescriptor{Descriptor_: text, Extend: 2, FromHeight: &first.Height})
	g.ExpectAnswers(t, indexes(2), want.In(second, derived(near, 0, text, 0, 1)), indexes(6), want.In(first, derived(old, 0, text, 1, 4)), indexes(9), live)

	next := s.Pay(t, a.output(t, 0, 12), a.output(t, 0, 8))
	g.ExpectAnswers(t, derived(next, 1, text, 0, 8), indexes(13), derived(next, 0, text, 0, 12), indexes(18), live)
}

func (s sdkScene) walletWithAHistory(t *testing.T) {
	a, other := newAccount(t), regtest.NewAddress()
	far := s.Pay(t, a.output(t, 1, 7), other.Output(1000))
	first := s.Mine(t)
	near := s.Pay(t, a.output(t, 0, 3))
	second := s.Mine(t)
	tip := s.settle(t)
	var l sdkReplica
	wallet := client.Wallet{Descriptor: a.descriptor("/<0;1>/*"), Gap: 2}
	check(t, l.resume(t, s.client(t, s.free), sdkAddress(other)).AddFrom(first.Height, wallet))
	l.expect(tip, sdkPayments{sdkOutput(far, 0): first.Height, sdkOutput(near, 0): second.Height})
	sdkSame(t, l.checkpoint.Ranges[wallet.Descriptor], client.Range{Used: 8, Watched: 12, Since: first.Height})
}
