package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/btcsuite/btcd/wire/v2"
	"github.com/coder/websocket"
	"google.golang.org/grpc/codes"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/want"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// regions is a hub that runs every role, and an edge with a relay, a shard and a gateway. Its
// scene is the edge's.
type regions struct {
	scene
	hubDir, relayDir string
	publisher        *cluster.Publisher
	hub              *cluster.Gateway
	relay, shard     *cluster.Process
	// link leads from the relay to the hub, and bus from the edge's roles to the relay.
	link, bus *cluster.Proxy
}

func startRegions(t testing.TB, edgeOptions ...string) *regions {
	t.Helper()
	r := &regions{hubDir: t.TempDir(), relayDir: t.TempDir(), link: cluster.StartProxy(t, ""), bus: cluster.StartProxy(t, "")}
	r.startHub(t)
	r.startRelay(t)
	r.shard = cluster.StartMatcher(t, r.bus.Addr)
	r.scene = scene{cluster.NewChain(t, r.publisher, sceneCoins), cluster.StartGateway(t, r.bus.Addr, edgeOptions...)}
	return r
}

func (r *regions) startHub(t testing.TB) {
	r.publisher, r.hub = cluster.Run(t, r.hubDir, "--leaf-listen", cluster.AnyPort)
	r.link.Retarget(r.publisher.Addr(t, "leaf"))
	if r.Chain != nil {
		r.RPC = r.publisher.RPC
	}
}

func (r *regions) startRelay(t testing.TB) {
	r.relay = cluster.StartRelay(t, r.link.Addr, "--datadir", r.relayDir)
	r.bus.Retarget(r.relay.Addr(t, "bus"))
}

// watchShop returns streams of every transport, of which those that can watch an address do.
func (s scene) watchShop(t *testing.T) (probe.Group, regtest.Address) {
	t.Helper()
	g, shop := s.open(t, transports, blocksOnly), regtest.NewAddress()
	g.Apply(t, addScripts(shop))
	return g, shop
}

// payAndMine returns a check that streams were told of the payment and its block, and nothing else.
func (s scene) payAndMine(t *testing.T, shop regtest.Address) (told func(probe.Group)) {
	t.Helper()
	tx := s.Pay(t, shop.Output(1000))
	block := s.Mine(t)
	return func(g probe.Group) {
		t.Helper()
		g.Expect(t, want.Paid(tx, 0), want.Block(block), want.In(block, want.Paid(tx, 0)))
	}
}

func expectLagged(t *testing.T, g probe.Group) {
	t.Helper()
	for _, stream := range g {
		if e := stream.Next(t); e.GetLagged() == nil {
			t.Fatalf("%s: got %s, want Lagged", stream, probe.Describe(e))
		}
	}
}

func TestTheLogCrossesOnceAndWatchesNotAtAll(t *testing.T) {
	t.Parallel()
	r := startRegions(t)
	cluster.StartMatcher(t, r.bus.Addr)
	second := cluster.StartGateway(t, r.bus.Addr)
	r.gateway.AwaitShards(t, 2)
	r.Settle(t, r.gateway, second, r.hub)
	g := slices.Concat(r.open(t, watchers[:1], blocksOnly), probe.OpenGroup(t, watchers[:1], second.Endpoint, blocksOnly))
	const copiedBytes = "satcast_relay_copied_bytes_total"
	out, in, copied := r.link.Passed(cluster.Outbound), r.link.Passed(cluster.Inbound), r.relay.Metric(t, copiedBytes)

	const watches = 20_000
	g.Apply(t, &pb.AddScripts{Scripthashes: madeUpHashes(watches)})
	var outputs []*wire.TxOut
	for _, a := range newAddresses(1000) {
		outputs = append(outputs, a.Output(1000))
	}
	r.Pay(t, outputs...)
	g.Expect(t, want.Block(r.Mine(t)))

	// The two gateways sent their shards 8 bytes for each watch.
	if out = r.link.Passed(cluster.Outbound) - out; out > 2*watches {
		t.Errorf("%d bytes went to the hub", out)
	}
	in, copied = r.link.Passed(cluster.Inbound)-in, r.relay.Metric(t, copiedBytes)-copied
	if copied < 100_000 || float64(in) > 1.5*copied {
		t.Errorf("%d bytes crossed for %.0f of log", in, copied)
	}
	r.hub.AwaitMetric(t, "satcast_gateway_shards", 1)
	r.hub.AwaitMetric(t, "satcast_shard_keys", 0)
}

func TestRegionOutlastsItsLinkAndItsRelay(t *testing.T) {
	t.Parallel()
	r := startRegions(t)
	g, shop := r.watchShop(t)
	lostHub := func() { r.relay.AwaitUnready(t, "not connected to the hub") }

	// None of these costs a stream anything, not even a Lagged.
	for _, outage := range []struct{ begin, end func() }{
		{func() { r.link.Cut(); lostHub() }, r.link.Release},
		{func() { r.link.Hold(cluster.Both); lostHub() }, r.link.Release},
		{func() { r.relay.Kill(t); check(t, os.RemoveAll(r.relayDir)) }, func() { r.startRelay(t) }},
	} {
		outage.begin()
		told := r.payAndMine(t, shop)
		outage.end()
		told(g)
		r.relay.AwaitReady(t)
	}

	r.publisher.Kill(t)
	check(t, os.RemoveAll(filepath.Join(r.hubDir, "regtest", "log")))
	r.startHub(t)
	expectLagged(t, g)
	r.payAndMine(t, shop)(g)
	r.gateway.AwaitMetric(t, `satcast_gateway_lagged_total{reason="new_run"}`, float64(len(g)))
	r.relay.AwaitMetric(t, `satcast_log_breaks_total{reason="new_run",role="relay"}`, 1)
}

func TestCursorResumesInAnotherRegion(t *testing.T) {
	t.Parallel()
	r := startRegions(t)
	r.Settle(t, r.gateway)
	hub := scene{r.Chain, r.hub}
	g := hub.open(t, everyone, blocksOnly)
	fork := r.MineOnly(t)
	stale := r.MineMany(t, 1)
	g.Expect(t, want.Block(fork), want.Block(stale[0]))

	// To the edge and back, with a reorg on the way there.
	branch := r.Reorg(t, 1)
	r.gateway.AwaitBlock(t, branch[1])
	g = g.Resume(t, r.gateway.Endpoint, probe.Chain)
	g.Expect(t, slices.Concat(want.Reorg(fork, stale, branch[1]), want.Connected(branch...))...)
	missed := r.MineOnly(t)
	g = g.Resume(t, r.hub.Endpoint, probe.Chain)
	g.Expect(t, want.Block(missed))

	// The edge is a moment behind a reorg. It must neither take that back nor tell it again.
	r.link.Slow(cluster.Inbound)
	for _, c := range transports {
		stream := hub.open(t, []probe.Client{c}, blocksOnly)
		stream[0].UntilBlock(t, r.Reorg(t, 1)[1])
		r.quiet(t, stream.Resume(t, r.gateway.Endpoint, probe.Chain))
	}
	r.link.Slow(0)
	fork = r.Settle(t, r.hub)
	g = probe.OpenGroup(t, everyone, r.hub.Endpoint, blocksOnly)
	missed = r.MineOnly(t)
	g.Expect(t, want.Block(missed))

	// The edge now hangs on a block that the clients have seen replaced.
	r.gateway.AwaitBlock(t, missed)
	r.link.Cut()
	ahead := r.Reorg(t, 1)
	g.Expect(t, slices.Concat(want.Reorg(fork, []chain.BlockRef{missed}, ahead[1]), want.Connected(ahead...))...)
	for _, stream := range g {
		if !stream.CanWatch() {
			stream.Refused(t, r.gateway.Endpoint, probe.Request{Categories: probe.Chain, From: stream.Cursor()}, probe.Unavailable)
		}
	}
	r.link.Release()
	r.relay.AwaitReady(t)
	r.gateway.AwaitMetric(t, `satcast_log_height{role="gateway"}`, float64(ahead[1].Height))
	r.quiet(t, g.Resume(t, r.gateway.Endpoint, probe.Chain))
}

func TestSilenceEndsStreams(t *testing.T) {
	t.Parallel()
	r := startRegions(t, "--silence-limit", "5s")
	g, shop := r.watchShop(t)
	r.payAndMine(t, shop)(g)
	watching, plain := g[:len(watchers)], g[len(watchers):]
	expectEnd := func(g probe.Group, reason string) {
		t.Helper()
		for _, stream := range g {
			stream.ExpectEnd(t, codes.Unavailable, websocket.StatusTryAgainLater)
		}
		r.gateway.AwaitMetric(t, `satcast_gateway_ended_streams_total{reason="`+reason+`"}`, float64(len(g)))
	}

	// Without a shard, only the streams that wait for one are ended.
	r.shard.Signal(t, syscall.SIGSTOP)
	expectEnd(watching, "no_shard")
	r.shard.Signal(t, syscall.SIGCONT)
	r.quiet(t, plain)

	r.link.Hold(cluster.Both)
	expectEnd(plain, "no_log")
	r.gateway.AwaitUnready(t, "no record for 5s")
	for _, c := range transports {
		c.Refused(t, r.gateway.Endpoint, blocksOnly, probe.Unavailable)
	}
	missed := r.MineOnly(t)
	r.link.Release()
	r.gateway.AwaitReady(t)
	r.gateway.AwaitBlock(t, missed) // Or one stream might get it live, and the next by replay.
	plain.Resume(t, r.gateway.Endpoint, probe.Chain).Expect(t, want.Block(missed))
}

func TestRolesMoveBetweenBusServersTogether(t *testing.T) {
	t.Parallel()
	r := startRegions(t)
	spare := cluster.StartRelay(t, r.publisher.Addr(t, "leaf"), "--datadir", t.TempDir())
	both := r.bus.Addr + ",nats://" + spare.Addr(t, "bus")
	cluster.StartMatcher(t, both)
	s := scene{r.Chain, cluster.StartGateway(t, both)}
	g, shop := s.watchShop(t)
	// The first relay has a shard that knows no other, so the count tells where the roles are.
	at := func(shards int) {
		t.Helper()
		s.payAndMine(t, shop)(g)
		s.gateway.AwaitShards(t, shards)
	}
	at(2)
	beats := subscribe.Open(t, s.gateway.Endpoint, probe.Request{Categories: probe.Heartbeats})
	for range 3 { // They have now seen the first relay's log move.
		beats.Heartbeat(t)
	}

	r.link.Cut() // The first relay still answers, but its log stands still.
	at(1)
	r.link.Release()
	at(2)
	r.relay.Kill(t)
	at(1)
}

// BenchmarkRegionCatchUp is the time from the repair of a link until a block that was mined during
// the outage reaches a client behind it.
func BenchmarkRegionCatchUp(b *testing.B) {
	for name, breakLink := range map[string]func(*cluster.Proxy){
		"reset": (*cluster.Proxy).Cut, "silent": func(p *cluster.Proxy) { p.Hold(cluster.Both) },
	} {
		for _, outage := range []time.Duration{2 * time.Second, 6 * time.Second, 40 * time.Second} {
			b.Run(fmt.Sprint(name, "-", outage), func(b *testing.B) {
				r := startRegions(b, "--silence-limit", "0")
				r.Settle(b, r.gateway)
				stream := watch.Open(b, r.gateway.Endpoint, blocksOnly)
				stream.Apply(b, addScripts(regtest.NewAddress()))
				for b.Loop() {
					b.StopTimer()
					breakLink(r.link)
					block := r.Mine(b)
					time.Sleep(outage)
					b.StartTimer()
					r.link.Release()
					stream.Expect(b, want.Block(block))
				}
			})
		}
	}
}
