package integration

import (
	"net/http"
	"slices"
	"syscall"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/coder/websocket"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/want"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// killWhileMining kills the node in the middle of its work. It returns the blocks that the
// streams were told of, and those that an RPC returned.
func killWhileMining(t *testing.T, p *cluster.Publisher, c *cluster.Chain, g probe.Group) (promised []chain.BlockRef) {
	last, returned := c.Tip(t), make(chan []chain.BlockRef, 1)
	go func() {
		var blocks []chain.BlockRef
		for height := last.Height + 1; ; height++ {
			hashes, err := p.RPC.Mine(t.Context(), 1, regtest.NewAddress())
			if err != nil {
				returned <- blocks
				return
			}
			blocks = append(blocks, chain.BlockRef{Hash: hashes[0], Height: height})
		}
	}()
	events := g[0].Until(t, func(e *pb.NodeEvent) bool { return e.GetCursor().GetHeight() == last.Height+10 })
	p.Kill(t)
	for _, s := range g {
		rest, _ := s.End(t)
		events = append(events, rest...)
	}
	for _, e := range events {
		block := e.GetChain().GetBlockConnected()
		if block == nil {
			t.Fatalf("got %s, want only blocks", probe.Describe(e))
		}
		promised = append(promised, chain.BlockRef{Hash: chainhash.Hash(block.Hash), Height: block.Height})
	}
	return append(promised, <-returned...)
}

func blockAt(t *testing.T, c *cluster.Chain, height uint32) chain.BlockRef {
	t.Helper()
	block, err := c.RPC.BlockAt(t.Context(), height)
	check(t, err)
	return block
}

func TestKillAndRestart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	publisher, gateway := cluster.Run(t, dir)
	s := scene{cluster.NewChain(t, publisher, 1), gateway}
	g := s.open(t, everyone, blocksOnly)
	restart := func() {
		publisher, s.gateway = cluster.Run(t, dir)
		s.RPC = publisher.RPC
		g = g.Resume(t, s.gateway.Endpoint, probe.Chain)
	}

	for range 3 {
		// A reorg that the clients have seen must not be told again.
		fork, stale := s.Tip(t), s.MineMany(t, 1)
		branch := s.Reorg(t, 1)
		g.Expect(t, want.Block(stale[0]))
		g.Expect(t, want.Reorg(fork, stale, branch[1])...)
		g.Expect(t, want.Connected(branch...)...)

		promised, old := killWhileMining(t, publisher, s.Chain, g), g
		restart()
		for _, block := range promised {
			if got := blockAt(t, s.Chain, block.Height); got != block {
				t.Fatalf("%s was announced, but the node now has %s", block, got)
			}
		}
		tip := s.Mine(t)
		for i, stream := range g {
			for height := old[i].Cursor().Height + 1; height <= tip.Height; height++ {
				stream.Expect(t, want.Block(blockAt(t, s.Chain, height)))
			}
		}
	}

	// One that they have missed is told, and an invalidation lasts.
	fork, stale := s.Tip(t), s.MineMany(t, 2)
	g.Expect(t, want.Connected(stale...)...)
	check(t, s.RPC.Invalidate(t.Context(), stale[0].Hash))
	publisher.Kill(t)
	restart()
	g.Expect(t, want.Reorg(fork, stale, fork)...)
	s.quiet(t, g)
}

func TestMempoolOutlastsARestart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	publisher := cluster.StartPublisher(t, dir)
	bus := cluster.StartProxy(t, publisher.Bus)
	cluster.StartMatcher(t, bus.Addr)
	s := scene{cluster.NewChain(t, publisher, 1), cluster.StartGateway(t, bus.Addr)}
	g, shop := s.watchShop(t)
	tx := s.Pay(t, shop.Output(1000))
	g.Expect(t, want.Paid(tx, 0))

	for _, end := range []func(*cluster.Publisher, testing.TB){(*cluster.Publisher).Stop, (*cluster.Publisher).Kill} {
		end(publisher, t)
		publisher = cluster.StartPublisher(t, dir)
		s.RPC = publisher.RPC
		bus.Retarget(publisher.Bus)
		expectLagged(t, g)
		g.Expect(t, want.Paid(tx, 0))
	}
	block := s.Mine(t)
	g.Expect(t, want.Block(block), want.In(block, want.Paid(tx, 0)))
}

func TestLosingEachRole(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	publisher := cluster.StartPublisher(t, dir)
	bus := cluster.StartProxy(t, publisher.Bus)
	gateway := cluster.Start(t, cluster.Args("gateway", "--bus", "nats://"+bus.Addr)...)

	// Without a shard the gateway is alive, and not ready.
	for path, status := range map[string]int{"/healthz": http.StatusOK, "/readyz": http.StatusServiceUnavailable} {
		if got, body := gateway.Get(t, path); got != status {
			t.Errorf("%s gave %d %q, want %d", path, got, body, status)
		}
	}
	shard := cluster.StartMatcher(t, bus.Addr)
	s, shop := scene{cluster.NewChain(t, publisher, sceneCoins), cluster.AsGateway(t, gateway)}, regtest.NewAddress()
	watching := s.open(t, watchers, blocksOnly)
	plain := probe.OpenGroup(t, transports, s.gateway.Endpoint, blocksOnly)
	watching.Apply(t, addScripts(shop))

	// Streams without watches do not wait for a shard. The others get what came while there was none.
	shard.Kill(t)
	tx := s.Pay(t, shop.Output(1000))
	block := s.Mine(t)
	plain.Expect(t, want.Block(block))
	cluster.StartMatcher(t, bus.Addr)
	watching.Expect(t, want.Paid(tx, 0), want.Block(block), want.In(block, want.Paid(tx, 0)))

	// A new run of the publisher is announced, and the streams and their watches go on.
	publisher.Kill(t)
	publisher = cluster.StartPublisher(t, dir)
	s.RPC = publisher.RPC
	bus.Retarget(publisher.Bus)
	all := slices.Concat(watching, plain)
	for _, stream := range all {
		last := stream.Cursor()
		if e := stream.Next(t); e.GetLagged().GetDroppedCount() == 0 || !proto.Equal(e.GetLagged().ResumeCursor, last) {
			t.Fatalf("%s: got %s, want Lagged at %v", stream, probe.Describe(e), last)
		}
	}
	s.paid(t, watching, shop)
	s.quiet(t, all)

	// A gateway that is told to stop sends its clients elsewhere.
	gateway.Signal(t, syscall.SIGINT)
	for _, stream := range all {
		stream.ExpectEnd(t, codes.Unavailable, websocket.StatusServiceRestart)
	}
	if code := gateway.Wait(t); code != 0 {
		t.Errorf("exit code %d after SIGINT", code)
	}
	missed := s.MineOnly(t)
	all.Resume(t, cluster.StartGateway(t, bus.Addr).Endpoint, probe.Chain).Expect(t, want.Block(missed))
}

func TestGatewayWaitsForItsBus(t *testing.T) {
	t.Parallel()
	publisher := cluster.StartPublisher(t, t.TempDir())
	cluster.StartMatcher(t, publisher.Bus)
	bus := cluster.StartProxy(t, publisher.Bus)
	bus.Hold(cluster.Both)
	p := cluster.Start(t, cluster.Args("gateway", "--bus", "nats://"+bus.Addr)...)
	at := probe.Endpoint{GRPC: p.Addr(t, "grpc"), HTTP: p.Addr(t, "http")}
	for _, c := range transports {
		c.Refused(t, at, blocksOnly, probe.Unavailable)
	}

	bus.Release()
	s := scene{cluster.NewChain(t, publisher, 1), cluster.AsGateway(t, p)}
	s.quiet(t, s.open(t, transports, blocksOnly))
}
