package integration

import (
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/silent"
	"github.com/satcast/satcast/integration/internal/want"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

func (s *silentScene) tweakOptions(t *testing.T) {
	w := s.newWallet()
	small := silent.Pay(s.take(1), w.Plain().Gets(4999))
	large := silent.Pay(s.take(1), w.Plain().Gets(1000), w.Plain().Gets(5000))
	keyless := s.Draft(t, silent.NewCoin(silent.P2TR, 9000).Output)
	bare := func(p *silent.Payment, outputs ...*pb.TaprootOutput) *pb.TweakEntry {
		return &pb.TweakEntry{Tweak: p.Entry.Tweak, TaprootOutputs: outputs}
	}
	cases := map[string]struct {
		options        probe.TweakOptions
		mempool, block []*pb.TweakEntry
	}{
		"none":               {probe.TweakOptions{}, nil, lean(small, large)},
		"dust limit met":     {probe.TweakOptions{DustLimit: 4999}, nil, lean(small, large)},
		"dust limit":         {probe.TweakOptions{DustLimit: 5000}, nil, lean(large)},
		"all dust":           {probe.TweakOptions{DustLimit: 5001, Mempool: true}, nil, nil},
		"tweaks_only":        {probe.TweakOptions{TweaksOnly: true}, nil, []*pb.TweakEntry{bare(small), bare(large)}},
		"tweak_outputs":      {probe.TweakOptions{Outputs: true}, nil, []*pb.TweakEntry{small.Entry, large.Entry}},
		"tweak_unspent_only": {probe.TweakOptions{UnspentOnly: true}, nil, lean(small, large)},
		"mempool_tweaks":     {probe.TweakOptions{Mempool: true}, []*pb.TweakEntry{small.Entry, large.Entry}, lean(small, large)},
		"all five": {
			probe.TweakOptions{DustLimit: 5000, TweaksOnly: true, Mempool: true, Outputs: true, UnspentOnly: true},
			[]*pb.TweakEntry{large.Entry}, []*pb.TweakEntry{bare(large, large.Entry.TaprootOutputs...)},
		},
	}
	s.Settle(t, s.gateway)
	live := map[string]*probe.Stream{}
	for name, c := range cases {
		live[name] = s.tweaks(t, c.options)
	}
	block := s.MineOnly(t, s.Send(t, small.Tx), s.Send(t, keyless), s.Send(t, large.Tx))
	empty := s.Settle(t, s.gateway)
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			tweaks := want.Tweaks(block, c.block...)
			tweaks.GetBlockTweaks().Filtered = len(c.block) < 2
			for _, entry := range c.mempool {
				live[name].Expect(t, &pb.MempoolTweak{Entry: entry})
			}
			live[name].Expect(t, tweaks, want.Tweaks(empty))
			s.replay(t, block, c.options).Expect(t, tweaks, want.Tweaks(empty))
		})
	}
	s.expectRow(t, block, 4999, small, large)
	s.expectRow(t, block, 5000, large)
	s.expectRow(t, empty, 0)
}

func (s *silentScene) cutThrough(t *testing.T) {
	w, options := s.newWallet(), probe.TweakOptions{UnspentOnly: true, Outputs: true}
	partly := silent.Pay(s.take(1), w.Plain().Gets(5000), w.Plain().Gets(6000))
	wholly := silent.Pay(s.take(1), w.Plain().Gets(7000))
	spend := silent.Pay([]silent.Coin{w.Claim(partly.Matches[0]), w.Claim(wholly.Matches[0])})
	s.Settle(t, s.gateway)
	live := s.tweaks(t, options)

	// The spent output has k = 0. Without it a wallet would never try k = 1.
	block := s.MineOnly(t, partly.Tx, wholly.Tx, spend.Tx)
	live.Expect(t, want.FilteredTweaks(block, partly.Entry))
	s.replay(t, block, options).Expect(t, want.FilteredTweaks(block, partly.Entry))
	s.replay(t, block, probe.TweakOptions{}).Expect(t, want.Tweaks(block, lean(partly, wholly)...))

	// Only a confirmed spend counts, and only while it stays confirmed.
	s.Send(t, silent.Pay([]silent.Coin{w.Claim(partly.Matches[1])}).Tx)
	s.replay(t, block, options).Expect(t, want.FilteredTweaks(block, partly.Entry))
	s.Settle(t, s.gateway)
	s.replay(t, block, options).Expect(t, want.FilteredTweaks(block))
	s.gateway.AwaitBlock(t, s.Reorg(t, 1)[1])
	s.replay(t, block, options).Expect(t, want.FilteredTweaks(block, partly.Entry))
}

func (s *silentScene) mixedCategories(t *testing.T) {
	const categories = probe.Chain | probe.Tweaks
	options := probe.TweakOptions{Mempool: true}
	p := silent.Pay(s.take(1), s.newWallet().Plain().Gets(5000))
	// Only Subscribe serves tweaks, and only when asked.
	g := s.open(t, transports, probe.Request{Categories: probe.Mempool | categories, Tweaks: options})
	unasked := subscribe.Open(t, s.gateway.Endpoint, probe.Request{})
	mixed := subscribe.Open(t, s.gateway.Endpoint, probe.Request{Categories: categories})
	s.Send(t, p.Tx)
	block, next := s.Mine(t), s.Mine(t)
	tweaks := want.Tweaks(block, lean(p)...)
	g.Expect(t, want.Enter(p.Tx), &pb.MempoolTweak{Entry: p.Entry}, want.Mined(p.Tx, block), want.Block(block), tweaks, want.Block(next))
	unasked.Expect(t, want.Enter(p.Tx), want.Mined(p.Tx, block), want.Block(block), want.Block(next))

	all := messages([]*pb.NodeEvent{want.Block(block), tweaks, want.Block(next), want.Tweaks(next)})
	events := mixed.Expect(t, all...)
	cursors := []*pb.Cursor{{Height: block.Height - 1, TxIndex: tweaks.Cursor.TxIndex}}
	for _, e := range events {
		cursors = append(cursors, e.Cursor)
	}
	// Wherever a client was cut off, it gets exactly the rest.
	var resumed probe.Group
	for _, client := range []probe.Client{subscribe, {Transport: probe.Subscribe, Legacy: true}} {
		for i, from := range cursors {
			stream := client.Open(t, s.gateway.Endpoint, probe.Request{Categories: categories, From: from, Tweaks: options})
			stream.Expect(t, all[i:]...)
			resumed = append(resumed, stream)
		}
	}
	last := s.MineOnly(t)
	resumed.Expect(t, want.Block(last), want.Tweaks(last))
}

func (s *silentScene) tweakRefusals(t *testing.T) {
	for _, options := range []probe.TweakOptions{{Mempool: true}, {Outputs: true}, {UnspentOnly: true}} {
		for _, categories := range []uint32{0, probe.Chain} {
			subscribe.Refused(t, s.gateway.Endpoint, probe.Request{Categories: categories, Tweaks: options}, probe.Refusal{GRPC: codes.InvalidArgument})
		}
	}
	ignored := probe.Request{Categories: probe.Chain, Tweaks: probe.TweakOptions{TweaksOnly: true, DustLimit: 1}}
	g := s.open(t, []probe.Client{subscribe}, ignored)
	g.Expect(t, want.Connected(s.MineMany(t, 2)...)...)
}

// refusedWithoutIndex needs a scene whose index is off.
func (s *silentScene) refusedWithoutIndex(t *testing.T) {
	for _, req := range []probe.Request{
		{Categories: probe.Tweaks},
		{Categories: probe.Tweaks | probe.Chain, From: &pb.Cursor{Height: 1}},
		{Categories: probe.Tweaks, Tweaks: probe.TweakOptions{Mempool: true}},
	} {
		subscribe.Refused(t, s.gateway.Endpoint, req, probe.Refusal{GRPC: codes.FailedPrecondition})
	}
	s.expectNoRow(t, s.Tip(t), -8)
}
