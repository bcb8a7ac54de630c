package integration

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/silent"
	"github.com/satcast/satcast/integration/internal/want"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

func TestSilentPayments(t *testing.T) {
	t.Parallel()
	s := fundedSilent(t, withIndex)
	t.Run("every tier finds a payment", s.everyTier)
	t.Run("a key that comes between mempool and block", s.lateKey)
	t.Run("scan-key controls", s.scanKeyControls)
	t.Run("invalid targets", s.invalidTargets)
	t.Run("the search for secrets finds one", s.searchFindsASecret)
	t.Run("tweak options", s.tweakOptions)
	t.Run("cut-through", s.cutThrough)
	t.Run("tweaks beside other categories", s.mixedCategories)
	t.Run("tweak refusals", s.tweakRefusals)
}

func (s *silentScene) everyTier(t *testing.T) {
	shop, stranger := s.newWallet(0, 7), s.newWallet()
	for _, c := range []struct {
		name       string
		inputs     int
		recipients []silent.Recipient
	}{
		{"plain", 1, []silent.Recipient{shop.Plain().Gets(5000)}},
		{"labelled", 1, []silent.Recipient{shop.Labelled(7).Gets(6000)}},
		{"two outputs", 1, []silent.Recipient{shop.Plain().Gets(7000), shop.Plain().Gets(8000)}},
		{"change", 1, []silent.Recipient{shop.Labelled(0).Gets(9000)}},
		{"every input and label", 4, []silent.Recipient{shop.Labelled(7).Gets(5000), shop.Plain().Gets(6000), shop.Labelled(0).Gets(7000)}},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := silent.Pay(s.take(c.inputs), append(c.recipients, stranger.Plain().Gets(4000))...)
			s.findAndSpend(t, shop, p, p.Matches[:len(c.recipients)])
		})
	}
}

func (s *silentScene) findAndSpend(t *testing.T, w *silent.Wallet, p *silent.Payment, paid []*pb.SilentPaymentMatched) {
	keys := s.open(t, slices.Concat(watchers, each(watchers, func(c *probe.Client) { c.Legacy = true })), blocksOnly)
	keys.Apply(t, addWallets(w))
	light := s.tweaks(t, probe.TweakOptions{Mempool: true, Outputs: true})
	scan := func(tier string, entry *pb.TweakEntry) {
		t.Helper()
		if got := w.Scan(entry); !slices.EqualFunc(got, paid, func(a, b *pb.SilentPaymentMatched) bool { return proto.Equal(a, b) }) {
			t.Fatalf("%s: the wallet found %v, want %v", tier, got, paid)
		}
	}

	s.Send(t, p.Tx)
	scan("mempool tweak", light.Expect(t, &pb.MempoolTweak{Entry: p.Entry})[0].GetMempoolTweak().Entry)
	keys[1:].Expect(t, messages(paid)...)
	matches := keys[0].Expect(t, messages(paid)...)

	block := s.Mine(t)
	scan("live tweaks", light.Expect(t, want.Tweaks(block, p.Entry))[0].GetBlockTweaks().Entries[0])
	keys.Expect(t, want.Block(block))
	keys.Expect(t, want.SilentIn(block, paid...)...)

	replay := s.replay(t, block, probe.TweakOptions{Outputs: true})
	scan("replayed tweaks", replay.Expect(t, want.Tweaks(block, p.Entry))[0].GetBlockTweaks().Entries[0])
	s.expectRow(t, block, 0, p)
	keys.Send(t, &pb.RescanBlocks{FromHeight: block.Height, ToHeight: block.Height})
	keys.Expect(t, &pb.RescanAccepted{FromHeight: block.Height, ToHeight: block.Height})
	keys.ExpectAnswers(t, want.SilentIn(block, paid...)...)
	keys.Expect(t, &pb.RescanComplete{FromHeight: block.Height, ToHeight: block.Height, Matches: uint64(len(paid))})

	var coins []silent.Coin
	for _, e := range matches {
		coins = append(coins, w.Claim(e.GetSilentPaymentMatched()))
	}
	wrong := proto.CloneOf(paid[0])
	wrong.K++
	if s.RPC.Send(t.Context(), silent.Pay([]silent.Coin{w.Claim(wrong)}).Tx) == nil {
		t.Fatal("the node took a spend with the wrong key")
	}
	block = s.MineOnly(t, s.Send(t, silent.Pay(coins).Tx))
	keys.Expect(t, want.Block(block))
	light.Expect(t, want.Tweaks(block))
	s.quiet(t, keys)
}

// What was learnt of a transaction in the mempool must not hide it from a key or label added since.
func (s *silentScene) lateKey(t *testing.T) {
	early, late := s.newWallet(), s.newWallet()
	g := s.open(t, watchers, blocksOnly)
	g.Apply(t, addWallets(early))
	first := silent.Pay(s.take(1), late.Plain().Gets(5000))
	second := silent.Pay(s.take(1), early.Plain().Gets(6000), early.Labelled(3).Gets(7000))
	s.Send(t, first.Tx)
	s.Send(t, second.Tx)
	g.Expect(t, second.Matches[0])

	update := addWallets(early, late)
	update.Targets[0].Labels = []uint32{3}
	g.Apply(t, update)
	block := s.MineOnly(t, first.Tx, second.Tx)
	g.Expect(t, want.Block(block))
	g.Expect(t, want.SilentIn(block, slices.Concat(first.Matches, second.Matches)...)...)
	s.quiet(t, g)
}

func (s *silentScene) scanKeyControls(t *testing.T) {
	a, b := s.newWallet(), s.newWallet()
	pay := func() *silent.Payment {
		p := silent.Pay(s.take(1), a.Plain().Gets(5000), b.Plain().Gets(6000))
		s.Send(t, p.Tx)
		return p
	}
	g := s.open(t, watchers, blocksOnly)
	g.Apply(t, addWallets(a, b))
	g.Apply(t, &pb.RemoveSilentPayments{ScanPubkeys: [][]byte{a.Plain().Scan}})
	first := pay()
	g.Expect(t, first.Matches[1])

	set := &pb.SetWatchSet{Categories: probe.Chain, SilentPayments: addWallets(a).Targets}
	g.Apply(t, set, &pb.WatchSetAccepted{Added: 1, Removed: 1})
	g.Apply(t, &pb.SetWatchOptions{IncludeRawTx: true})
	second := pay()
	first.Matches[0].RawTx, second.Matches[0].RawTx = first.Bytes(), second.Bytes()
	g.Expect(t, second.Matches[0])
	block := s.MineOnly(t, first.Tx, second.Tx)
	g.Expect(t, want.Block(block))
	g.Expect(t, want.SilentIn(block, first.Matches[0], second.Matches[0])...)
	s.quiet(t, g)
}

func (s *silentScene) invalidTargets(t *testing.T) {
	w := s.newWallet()
	good := w.Target()
	add := &pb.AddSilentPayments{Targets: []*pb.SilentPaymentTarget{
		{ScanSecret: append(w.Target().ScanSecret, 0), SpendPubkey: good.SpendPubkey},
		{ScanSecret: make([]byte, 32), SpendPubkey: good.SpendPubkey},
		good,
		{ScanSecret: good.ScanSecret, SpendPubkey: good.ScanSecret},
		{ScanSecret: good.ScanSecret, SpendPubkey: good.SpendPubkey, Labels: []uint32{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16}},
	}}
	g := s.open(t, watchers, matchesOnly)
	for _, stream := range g {
		if ack, _ := stream.Ask(t, add); !ack.Applied || ack.Skipped != 4 || shows([]byte(ack.Error), good.ScanSecret) {
			t.Errorf("%s: got Ack {%v}, want 4 skipped and no secret", stream, ack)
		}
	}
	p := silent.Pay(s.take(1), w.Plain().Gets(5000))
	s.Send(t, p.Tx)
	g.Expect(t, p.Matches[0])
}

// searchFindsASecret records the one link that a secret does cross.
func (s *silentScene) searchFindsASecret(t *testing.T) {
	link, add := cluster.StartRecorder(t, s.gateway.GRPC), addWallets(s.newWallet())
	watch.Open(t, probe.Endpoint{GRPC: link.Addr}, matchesOnly).Apply(t, add)
	secret := add.Targets[0].ScanSecret
	captures := [][]byte{link.Bytes(), hex.AppendEncode(nil, link.Bytes())}
	for skip := range 3 {
		captures = append(captures, base64.StdEncoding.AppendEncode(nil, link.Bytes()[skip:]))
	}
	for i, data := range captures {
		if !shows(data, secret) || shows(data, bytes.Repeat([]byte{7}, 32)) {
			t.Errorf("the search is wrong about spelling %d", i)
		}
	}
}
