package fault

import (
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
)

// pair is two publishers, whose nodes are each other's only peer.
type pair struct {
	sides [2]*side
	// network is the kind of the fault between the nodes, or "".
	network atomic.Value
	// cursors has the run of each client's cursor.
	cursors []*atomic.Uint64
}

// side is one publisher with its node, over all its restarts. All that reaches it goes through its proxies.
type side struct {
	*member
	bus, leaf, p2p *cluster.Proxy
	core           *cluster.Bitcoind // nil with the embedded node
	node           atomic.Pointer[access]
	witnesses      []*witness // one for each run
}

// access is a node's RPC. Its context ends before the node is stopped, so that no call waits for its return.
type access struct {
	*regtest.Client
	ctx    context.Context
	revoke context.CancelFunc
	whole  bool // It has been seen with the base and its mempool. This belongs to the workload.
}

func publisherName(i int) string { return fmt.Sprint(publisher, " ", i+1) }

// StartPair starts two publishers, beside a real Core each if the source is Real. StartRegions adds the rest.
func StartPair(t testing.TB, source Source) *Cluster {
	t.Helper()
	p := &pair{}
	p.network.Store(Kind(""))
	c := &Cluster{shards: 1, members: map[string]*member{}, pair: p}
	for i := range p.sides {
		s := &side{bus: cluster.StartProxy(t, ""), leaf: cluster.StartProxy(t, ""), p2p: cluster.StartProxy(t, "")}
		if p.sides[i] = s; source.Real {
			s.core = cluster.StartBitcoind(t, append(lightCore(), "-whitelist="+atOnce, "-rest", "-zmqpubsequence=tcp://"+cluster.LastingAddr(t))...)
			s.p2p.Retarget(s.core.Peer)
			s.grant(t, s.core.RPC)
		}
	}
	if source.Real {
		// A recent block ends the initial download.
		_, err := p.sides[0].core.RPC.Mine(t.Context(), 1, regtest.NewAddress())
		check(t, err)
		p.dial()
	}
	for i, s := range p.sides {
		s.member = s.newMember(t, p.sides[1-i])
		c.add(t, publisherName(i), s.member)
	}
	p.dial()
	c.Node.Store(p.sides[0].node.Load().Client)
	return c
}

// atOnce has a node pass transactions on without a wait, and never ban the other.
const atOnce = "noban,in,out@127.0.0.1"

func (s *side) newMember(t testing.TB, other *side) *member {
	const user = "driver"
	dir, password := filepath.Join(t.TempDir(), "data"), rand.Text()
	// On a full disk, an alert would take a seq that the clients are not sent.
	options := []string{"--datadir", dir, "--alertdiskfreemb", "0", "--leaf-listen", cluster.AnyPort, "--peer-publisher", "nats://" + other.bus.Addr}
	// One that restarts while the other is down or split off would otherwise wait for a peer for minutes.
	options = append(options, "--sync-wait", "5s")
	if s.core != nil {
		options = append(options, realCore{Bitcoind: s.core}.options()...)
	} else {
		options = append(options, "--listen", cluster.AnyPort, "--connect", other.p2p.Addr, "--whitelist", atOnce, "--rpcuser", user, "--rpcpassword", password)
	}
	unlist := func() {
		s.bus.Retarget("")
		s.leaf.Retarget("")
		s.witness().stop()
		if s.core == nil {
			s.p2p.Retarget("")
		}
	}
	return &member{logDir: dir, unlist: unlist, start: func(t testing.TB) *cluster.Process {
		w := newWitness()
		p := cluster.Start(t, cluster.Args("publisher", options...)...)
		s.bus.Retarget(p.Addr(t, "bus"))
		s.leaf.Retarget(p.Addr(t, "leaf"))
		if s.core == nil {
			s.p2p.Retarget(p.Addr(t, "p2p"))
			s.grant(t, regtest.NewClient(p.Addr(t, "rpc"), user, password))
		}
		s.witnesses = append(s.witnesses, w)
		w.follow(t, p)
		return p
	}}
}

func (s *side) grant(t testing.TB, rpc *regtest.Client) {
	a := &access{Client: rpc}
	a.ctx, a.revoke = context.WithCancel(t.Context())
	s.node.Store(a)
}

func (s *side) witness() *witness { return s.witnesses[len(s.witnesses)-1] }

// dial has each node that runs call the other now. An embedded one would first back off, and Core would never.
func (p *pair) dial() {
	for i, s := range p.sides {
		if node := s.node.Load(); s.core == nil || i == 1 {
			_ = node.Call(node.ctx, nil, "addnode", p.sides[1-i].p2p.Addr, "onetry") // It may be down, or connected.
		}
	}
}

func (p *pair) awaitPublished(t testing.TB, tip chain.BlockRef) {
	for _, s := range p.sides {
		s.Await(t, "the log to reach "+tip.String(), func() bool { return s.witness().tip() == tip })
	}
}

// steerToFirst is for a busy machine, where the first publisher may answer a relay too late for its choice. The relay
// would stay on the second, and miss the switch.
func (p *pair) steerToFirst(t testing.TB, relay *cluster.Process) {
	const copying = `msg="copying the log" instance=`
	if first := fmt.Sprint(p.sides[0].witness().instance()); relay.AwaitLog(t, copying+`(\d+)\n`)[1] != first {
		p.sides[1].leaf.Cut()
		relay.AwaitLog(t, copying+first)
		p.sides[1].leaf.Release()
	}
}

// awaitCopy waits until the other publisher has begun to copy this one's present run.
func (p *pair) awaitCopy(t testing.TB, i int) {
	p.sides[1-i].AwaitLog(t, fmt.Sprintf(`copying the peer's journal.* instance=%d\n`, p.sides[i].witness().instance()))
}

// Stop ends every role at once. That spares the publishers a handover to each other, which would take seconds.
func (c *Cluster) Stop(t testing.TB) {
	for _, m := range c.members {
		m.Signal(t, syscall.SIGTERM)
	}
	for name, m := range c.members {
		if code := m.Wait(t); code != 0 {
			t.Errorf("%s: exit code %d, want 0", name, code)
		}
	}
}

// StartRegions gives a pair a hub with a keeper, and a region behind a relay. Each has a shard and a gateway.
func (c *Cluster) StartRegions(t testing.TB, database string) {
	t.Helper()
	first, second := c.pair.sides[0], c.pair.sides[1]
	tip, err := c.Node.Load().Tip(t.Context())
	check(t, err)
	c.pair.awaitPublished(t, tip)
	c.AwaitWhole(t) // Every role then chooses the first.

	edgeBus, hub := cluster.StartProxy(t, ""), []string{"--bus", "nats://" + first.bus.Addr + ",nats://" + second.bus.Addr}
	c.addRelay(t, edgeBus, []string{"--upstream", "nats://" + first.leaf.Addr + ",nats://" + second.leaf.Addr})
	c.pair.steerToFirst(t, c.members[relay].Process)
	c.addWorker(t, bookkeeper, bookkeeper, slices.Concat(hub, []string{"--database", database}))
	for r, onBus := range [][]string{hub, {"--bus", "nats://" + edgeBus.Addr}} {
		c.addWorker(t, memberName(regions[r], shard, 0), "matcher", onBus)
		own := []string{"--region", regions[r]}
		if r == 0 {
			own = append(own, "--database", database, "--grpc", cluster.LastingAddr(t))
		}
		c.addGateway(t, regions[r], 0, slices.Concat(onBus, own))
	}
	c.AwaitWhole(t)
	c.pair.awaitCopy(t, 0)
	c.pair.awaitCopy(t, 1)
}

// Heed lets a pair's faults wait for these clients, all of which must have been added.
func (c *Cluster) Heed(plain *Crowd, assured *Keepers) {
	for _, cl := range plain.clients {
		c.pair.cursors = append(c.pair.cursors, &cl.run)
	}
	for _, k := range assured.clients {
		c.pair.cursors = append(c.pair.cursors, &k.run)
	}
}

// awaitClients waits until every client has a cursor from a publisher's present run.
func (p *pair) awaitClients(t testing.TB, i int) {
	s := p.sides[i]
	defer func() {
		for n, run := range p.cursors {
			if t.Failed() && run.Load() != s.witness().instance() {
				t.Logf("client %d, counting the plain ones first, has a cursor of run %d", n, run.Load())
			}
		}
	}()
	s.Await(t, "every client to have its cursor", func() bool {
		return !slices.ContainsFunc(p.cursors, func(run *atomic.Uint64) bool { return run.Load() != s.witness().instance() })
	})
}
