package fault

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
)

// The roles, and the other things that can fail.
const (
	publisher  = "publisher"
	relay      = "relay"
	gateway    = "gateway"
	shard      = "shard"
	bookkeeper = "keeper"
	redis      = "redis"
	link       = "link"
	core       = "Core"
	// machine is Core and the publisher together.
	machine = "machine"
)

// regions are the publisher's and the relay's.
var regions = []string{"hub", "edge"}

// perRegion is how many gateways a region has, and how many shards.
const perRegion = 2

// gatewayOptions make a region's gateways differ. In an outage the first soon ends its streams.
// The second keeps them, and lags them off its small ring.
var gatewayOptions = [perRegion][]string{
	{"--silence-limit", "2s"},
	{"--ring-events", "100", "--drain-delay", "100ms", "--drain-period", "300ms"},
}

func memberName(region, role string, i int) string { return fmt.Sprintf("%s %s %d", region, role, i+1) }

// Cluster is two regions and their Redis. Only the test's goroutine may call its methods.
type Cluster struct {
	Gateways []*Gateway
	// Node is the RPC of the embedded node, or of the Core that the publisher follows. It is nil
	// while that is down or behind.
	Node atomic.Pointer[regtest.Client]

	core    followed // nil with the embedded node
	pair    *pair    // nil with one publisher
	shards  int      // in each region
	members map[string]*member
	link    *cluster.Proxy
	hubDir  string
	started []*cluster.Process
}

// Gateway is one gateway, over all its restarts.
type Gateway struct {
	Region string
	member *member
	at     atomic.Pointer[probe.Endpoint] // nil while it is down
}

// Ready waits until the gateway's present process is ready, and returns it.
func (g *Gateway) Ready(t testing.TB) *cluster.Gateway {
	t.Helper()
	return cluster.AsGateway(t, g.member.Process)
}

// member is a process that can be started again.
type member struct {
	*cluster.Process
	start func(testing.TB) *cluster.Process
	// unlist keeps new connections from its ports, which another test may be given once it is down.
	unlist func()
	logDir string
}

// StartCluster starts every process, and waits until each gateway is ready.
func StartCluster(t testing.TB, source Source, tokenFile, busToken string) *Cluster {
	t.Helper()
	c := &Cluster{shards: perRegion, members: map[string]*member{}, link: cluster.StartProxy(t, ""), hubDir: t.TempDir()}
	hubBus, edgeBus, store := cluster.StartProxy(t, ""), cluster.StartProxy(t, ""), cluster.StartProxy(t, "")
	options := func(own ...string) []string { return append(own, "--bus-token", busToken, "--log-level", "debug") }

	c.add(t, redis, &member{unlist: func() { store.Retarget("") }, start: func(t testing.TB) *cluster.Process {
		p, addr := cluster.StartRedis(t)
		store.Retarget(addr)
		return p
	}})
	// On a full disk, an alert would take a seq that the clients are not sent.
	if own := options("--alertdiskfreemb", "0"); source.Core {
		c.core = startCore(t, source)
		c.addFollower(t, hubBus, own)
	} else {
		c.addNode(t, hubBus, own)
	}
	c.members[publisher].logDir = filepath.Join(c.hubDir, "regtest", "log")
	c.addRelay(t, edgeBus, options("--upstream", "nats://"+c.link.Addr))
	for r, bus := range []*cluster.Proxy{hubBus, edgeBus} {
		onBus := options("--bus", "nats://"+bus.Addr)
		for i := range perRegion {
			c.addWorker(t, memberName(regions[r], shard, i), "matcher", onBus)
			own := []string{"--region", regions[r], "--authfile", tokenFile, "--redis", "redis://" + store.Addr}
			c.addGateway(t, regions[r], i, slices.Concat(onBus, own, gatewayOptions[i]))
		}
	}
	c.AwaitWhole(t)
	return c
}

func (c *Cluster) addNode(t testing.TB, bus *cluster.Proxy, options []string) {
	c.add(t, publisher, &member{
		unlist: func() { c.Node.Store(nil); bus.Retarget(""); c.link.Retarget("") },
		start: func(t testing.TB) *cluster.Process {
			p := cluster.StartPublisher(t, c.hubDir, append(options, "--leaf-listen", cluster.AnyPort)...)
			c.Node.Store(p.RPC)
			bus.Retarget(p.Bus)
			c.link.Retarget(p.Addr(t, "leaf"))
			return p.Process
		},
	})
}

// addFollower chooses the publisher's ports, which it does not announce while Core is away.
func (c *Cluster) addFollower(t testing.TB, bus *cluster.Proxy, options []string) {
	busAddr, leafAddr := cluster.LastingAddr(t), cluster.LastingAddr(t)
	bus.Retarget(busAddr)
	c.link.Retarget(leafAddr)
	c.Node.Store(c.core.rpc())
	options = slices.Concat(options, c.core.options(),
		[]string{"--core-poll", corePoll.String(), "--datadir", c.hubDir, "--bus-listen", busAddr, "--leaf-listen", leafAddr})
	c.add(t, publisher, &member{unlist: func() {}, start: func(t testing.TB) *cluster.Process {
		p := cluster.Start(t, cluster.Args("publisher", options...)...)
		p.Await(t, "its bus", func() bool { // By then it handles SIGTERM.
			conn, err := net.Dial("tcp", busAddr)
			return err == nil && conn.Close() == nil
		})
		return p
	}})
	c.members[publisher].AwaitReady(t)
}

// flush makes what Core has now the state that a crash goes back to. Any goroutine may call it.
func (c *Cluster) flush(ctx context.Context) error {
	if c.core == nil {
		return nil
	}
	return c.core.flush(ctx)
}

// awaitPublished waits until the publisher has taken its source's tip.
func (c *Cluster) awaitPublished(t testing.TB, tip chain.BlockRef) {
	if c.pair != nil {
		c.pair.awaitPublished(t, tip)
		return
	}
	p := c.members[publisher]
	rpc, err := regtest.NewCookieClient(p.Addr(t, "rpc"), filepath.Join(c.hubDir, "regtest", ".cookie"))
	check(t, err)
	p.Await(t, "the publisher to reach "+tip.String(), func() bool {
		var hash chainhash.Hash
		check(t, rpc.Call(t.Context(), &hash, "getbestblockhash"))
		return hash == tip.Hash
	})
}

func (c *Cluster) addRelay(t testing.TB, bus *cluster.Proxy, options []string) {
	dir := filepath.Join(t.TempDir(), relay)
	c.add(t, relay, &member{logDir: dir, unlist: func() { bus.Retarget("") }, start: func(t testing.TB) *cluster.Process {
		p := cluster.Start(t, cluster.Args("relay", append(options, "--datadir", dir)...)...)
		bus.Retarget(p.Addr(t, "bus"))
		return p
	}})
}

// addWorker is for a role that nobody dials.
func (c *Cluster) addWorker(t testing.TB, name, role string, options []string) {
	c.add(t, name, &member{unlist: func() {}, start: func(t testing.TB) *cluster.Process {
		p := cluster.Start(t, cluster.Args(role, options...)...)
		p.Addr(t, "metrics") // By then it handles SIGTERM.
		return p
	}})
}

func (c *Cluster) addGateway(t testing.TB, region string, i int, options []string) {
	g := &Gateway{Region: region}
	g.member = &member{unlist: func() { g.at.Store(nil) }, start: func(t testing.TB) *cluster.Process {
		p := cluster.Start(t, cluster.Args("gateway", options...)...)
		g.at.Store(&probe.Endpoint{GRPC: p.Addr(t, "grpc"), HTTP: p.Addr(t, "http")})
		return p
	}}
	c.Gateways = append(c.Gateways, g)
	c.add(t, memberName(region, gateway, i), g.member)
}

func (c *Cluster) add(t testing.TB, name string, m *member) {
	c.members[name] = m
	c.start(t, m)
}

// start does not wait for readiness, which another fault may prevent.
func (c *Cluster) start(t testing.TB, m *member) {
	m.Process = m.start(t)
	c.started = append(c.started, m.Process)
}

// AwaitWhole waits until every publisher is ready, and every gateway, with all of its region's shards and no others.
func (c *Cluster) AwaitWhole(t testing.TB) {
	t.Helper()
	for name, m := range c.members {
		if strings.HasPrefix(name, publisher) {
			m.AwaitReady(t)
		}
	}
	for _, g := range c.Gateways {
		g.Ready(t).AwaitShards(t, c.shards)
	}
}

// Steady returns a gateway whose streams outlast the silences of a slow machine.
func (c *Cluster) Steady() *Gateway { return c.Gateways[len(c.Gateways)-1] }

// Processes returns every process that has been started, running or not.
func (c *Cluster) Processes() []*cluster.Process { return c.started }

func (c *Cluster) inflict(t testing.TB, f Fault) {
	switch m := c.members[f.Target]; f.Kind {
	case Reset:
		c.link.Cut()
	case Silence:
		c.link.Hold(cluster.Both)
	case Pause:
		m.Signal(t, syscall.SIGSTOP)
	case Kill:
		m.unlist()
		m.Kill(t)
	case Restart:
		m.unlist()
		m.Signal(t, syscall.SIGTERM)
	}
}

func (c *Cluster) heal(t testing.TB, f Fault) {
	switch m := c.members[f.Target]; f.Kind {
	case Reset, Silence:
		c.link.Release()
	case Pause:
		m.Signal(t, syscall.SIGCONT)
	case Kill, Restart:
		if code := m.Wait(t); f.Kind == Restart && code != 0 {
			t.Errorf("%s: exit code %d, want 0", f, code)
		}
		if f.Wipe {
			wipe(t, m.logDir)
		}
		c.start(t, m)
	}
}

func wipe(t testing.TB, dir string) {
	_, err := os.Stat(dir) // Or the fault would do nothing, unnoticed.
	check(t, err)
	check(t, os.RemoveAll(dir))
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
