package integration

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/silent"
	"github.com/satcast/satcast/integration/internal/want"
	"github.com/satcast/satcast/internal/chain"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

const withIndex = "--silentpaymentindex"

// silentScene has the roles apart and records their bus. When its test ends, it searches the bus,
// the logs and the metrics for the scan secret of every wallet.
type silentScene struct {
	scene
	roles   map[string]*cluster.Process
	bus     *cluster.Recorder
	coins   []silent.Coin
	secrets [][]byte
	// funding is a txid that the bus must have carried, to show that the search would find something.
	funding []byte
}

// startSilent leaves the chain empty.
func startSilent(t *testing.T, publisherOptions ...string) (*silentScene, *cluster.Publisher) {
	debug := []string{"--log-level", "debug"}
	publisher := cluster.StartPublisher(t, t.TempDir(), slices.Concat(debug, publisherOptions)...)
	s := &silentScene{bus: cluster.StartRecorder(t, publisher.Bus)}
	matcher := cluster.StartMatcher(t, s.bus.Addr, debug...)
	s.scene = scene{&cluster.Chain{RPC: publisher.RPC}, cluster.StartGateway(t, s.bus.Addr, debug...)}
	s.gateway.AwaitShards(t, 1)
	s.roles = map[string]*cluster.Process{"publisher": publisher.Process, "matcher": matcher, "gateway": s.gateway.Process}
	t.Cleanup(func() { s.searchForSecrets(t) })
	return s, publisher
}

// fundedSilent gives the senders coins of every kind.
func fundedSilent(t *testing.T, publisherOptions ...string) *silentScene {
	s, publisher := startSilent(t, publisherOptions...)
	s.Chain = cluster.NewChain(t, publisher, 5)
	var outputs []*wire.TxOut
	for i := range silent.Kind(60) {
		s.coins = append(s.coins, silent.NewCoin(i%silent.Kinds, 1_000_000))
		outputs = append(outputs, s.coins[i].Output)
	}
	funding := s.Draft(t, outputs...)
	for i := range s.coins {
		s.coins[i].OutPoint = wire.OutPoint{Hash: funding.ID(), Index: uint32(i)}
	}
	s.MineOnly(t, funding)
	s.funding = want.ID(funding)
	return s
}

// take returns unused coins. Any four in a row are of four kinds.
func (s *silentScene) take(n int) (coins []silent.Coin) {
	coins, s.coins = s.coins[:n], s.coins[n:]
	return coins
}

func (s *silentScene) newWallet(labels ...uint32) *silent.Wallet {
	w := silent.NewWallet(labels...)
	s.secrets = append(s.secrets, w.Target().ScanSecret)
	return w
}

func (s *silentScene) searchForSecrets(t *testing.T) {
	if s.funding == nil {
		return // The scene failed to start.
	}
	places := map[string][]byte{}
	for _, role := range []string{"gateway", "matcher", "publisher"} {
		p := s.roles[role]
		_, metrics := p.Get(t, "/metrics")
		p.Stop(t)
		places["the metrics of the "+role], places["the log of the "+role] = []byte(metrics), []byte(p.Log()+p.Stdout())
		if !strings.Contains(metrics, "satcast_") || !strings.Contains(p.Log(), "msg=listening") {
			t.Errorf("the metrics or the log of the %s were not captured", role)
		}
	}
	places["the bus"] = s.bus.Bytes()
	// Only the bus's clients say CONNECT, so the two cover both directions.
	if bus := places["the bus"]; !shows(bus, s.funding) || bytes.Count(bus, []byte("CONNECT {")) < 2 {
		t.Error("the capture of the bus lacks what must have crossed it")
	}
	for place, data := range places {
		if slices.ContainsFunc(s.secrets, func(secret []byte) bool { return shows(data, secret) }) {
			t.Errorf("a scan secret is in %s", place)
		}
	}
}

// shows reports whether data holds 32 bytes, in either order and in any usual spelling.
func shows(data, secret []byte) bool {
	backwards := slices.Clone(secret)
	slices.Reverse(backwards)
	var spellings []string
	for _, b := range [][]byte{secret, backwards} {
		spellings = append(spellings, string(b), hex.EncodeToString(b), fmt.Sprintf("%X", b),
			strings.Trim(fmt.Sprintf("%d", b), "[]"), strings.Trim(fmt.Sprintf("%q", b), `"`))
		for skip := range 3 { // Base64 depends on where in a group of three the bytes start.
			spellings = append(spellings, base64.StdEncoding.EncodeToString(b[skip:skip+30]), base64.URLEncoding.EncodeToString(b[skip:skip+30]))
		}
	}
	return slices.ContainsFunc(spellings, func(s string) bool { return bytes.Contains(data, []byte(s)) })
}

func addWallets(wallets ...*silent.Wallet) *pb.AddSilentPayments {
	add := new(pb.AddSilentPayments)
	for _, w := range wallets {
		add.Targets = append(add.Targets, w.Target())
	}
	return add
}

func messages[M proto.Message](list []M) (all []proto.Message) {
	for _, m := range list {
		all = append(all, m)
	}
	return all
}

// lean is a payment's entry as a block has it by default.
func lean(payments ...*silent.Payment) (entries []*pb.TweakEntry) {
	for _, p := range payments {
		entries = append(entries, &pb.TweakEntry{Tweak: p.Entry.Tweak, Txid: p.Entry.Txid, MaxValue: p.Entry.MaxValue})
	}
	return entries
}

// tweaks opens a stream of tweaks alone. The gateway must have caught up.
func (s *silentScene) tweaks(t *testing.T, options probe.TweakOptions) *probe.Stream {
	t.Helper()
	return subscribe.Open(t, s.gateway.Endpoint, probe.Request{Categories: probe.Tweaks, Tweaks: options})
}

// replay opens a stream of tweaks alone that starts with a block.
func (s *silentScene) replay(t *testing.T, first chain.BlockRef, options probe.TweakOptions) *probe.Stream {
	t.Helper()
	from := &pb.Cursor{Height: first.Height - 1}
	return subscribe.Open(t, s.gateway.Endpoint, probe.Request{Categories: probe.Tweaks, From: from, Tweaks: options})
}

// expectRow checks what getsilentpaymentblockdata has for a block, at both verbosities.
func (s *silentScene) expectRow(t *testing.T, block chain.BlockRef, dustLimit uint64, payments ...*silent.Payment) {
	t.Helper()
	type entry struct {
		Txid, Tweak string
		MaxValue    uint64 `json:"max_value"`
	}
	var (
		brief struct {
			Hash   string `json:"block_hash"`
			Height uint32
			Tweaks []string
		}
		full    struct{ Tweaks []entry }
		tweaks  []string
		entries []entry
	)
	for _, p := range payments {
		tweaks = append(tweaks, hex.EncodeToString(p.Entry.Tweak))
		entries = append(entries, entry{p.ID().String(), hex.EncodeToString(p.Entry.Tweak), p.Entry.MaxValue})
	}
	check(t, s.RPC.Call(t.Context(), &brief, "getsilentpaymentblockdata", block.Hash, 0, dustLimit))
	check(t, s.RPC.Call(t.Context(), &full, "getsilentpaymentblockdata", block.Hash, 1, dustLimit))
	if brief.Hash != block.Hash.String() || brief.Height != block.Height || brief.Tweaks == nil ||
		!slices.Equal(brief.Tweaks, tweaks) || !slices.Equal(full.Tweaks, entries) {
		t.Fatalf("block %v has the rows %+v and %+v, want %+v", block, brief, full, entries)
	}
}
