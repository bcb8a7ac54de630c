package integration

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/replica"
	"github.com/satcast/satcast/integration/internal/want"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

func (p *pair) scene(g *cluster.Gateway) assuredScene {
	return assuredScene{scene{p.Chain, g}, replica.NewTruth(p.RPC)}
}

// believe has the clients checked against the node that is now in use.
func (p *pair) believe(all keepers) {
	for _, k := range all {
		k.truth = replica.NewTruth(p.RPC)
	}
}

func TestAStandbyTakesOver(t *testing.T) {
	t.Parallel()
	p := startPair(t, false)
	relay := cluster.StartRelay(t, p.leaf, "--datadir", t.TempDir())
	gateways := []*cluster.Gateway{p.region(t, p.bus), p.region(t, relay.Addr(t, "bus"))}
	shop := regtest.NewAddress()
	p.Settle(t, gateways...)
	var plain probe.Group
	var assured keepers
	for _, g := range gateways {
		plain = append(plain, probe.OpenGroup(t, transports, g.Endpoint, blocksOnly)...)
		assured = append(assured, p.scene(g).keepers(t, &replica.Watches{Scripts: []regtest.Address{shop}})...)
	}
	plain.Apply(t, addScripts(shop))

	for i, fault := range []struct {
		name        string
		begin, mend func(*twin)
	}{
		{"kill -9", func(w *twin) { w.Kill(t) }, func(w *twin) { w.start(t) }},
		{"a hang", func(w *twin) { w.Signal(t, syscall.SIGSTOP) }, func(w *twin) { w.Signal(t, syscall.SIGCONT) }},
		{"SIGTERM", func(w *twin) { w.Stop(t); gateways[0].AwaitLog(t, "it is shutting down") }, func(w *twin) { check(t, os.RemoveAll(w.dir)); w.start(t) }},
	} {
		t.Log(fault.name, "just after a broadcast, which reaches both")
		tip := p.Tip(t)
		p.level(t)
		gateways[0].AwaitMetric(t, `satcast_bus_standbys{role="gateway"}`, 1)
		relay.AwaitMetric(t, `satcast_bus_standbys{role="relay"}`, 1)
		tx := p.Draft(t, shop.Output(2000))
		newSender(scene{p.Chain, gateways[i%2]}).send(t, "", tx).has(t, tx.ID().String())
		plain.Expect(t, want.Paid(tx, 0))
		assured.told(t, seen(tx))
		awaitInMempool(t, p.standby.Process, p.standby.RPC, tx)

		fault.begin(p.inUse)
		p.swap()
		p.believe(assured)
		expectLagged(t, plain)
		block := p.Mine(t)
		plain.Expect(t, want.Block(block), want.In(block, want.Paid(tx, 0)))
		for _, k := range assured {
			news := slices.DeleteFunc(replica.News(k.catchUp(t)), func(n string) bool { return n == seen(tx) })
			if want := slices.Sorted(slices.Values([]string{rewound(tip), confirmedIn(block, tx)})); !slices.Equal(news, want) {
				t.Fatalf("%s:\n got %q\nwant %q", k, news, want)
			}
		}
		_, port, _ := strings.Cut(p.inUse.Bus, ":")
		host, _ := os.Hostname()
		for _, g := range gateways {
			g.AwaitMetric(t, fmt.Sprintf(`satcast_publisher_in_use{publisher="%s:%s",role="gateway"}`, host, port), 1)
		}
		fault.mend(p.standby)
	}
}

func TestRolesWaitForAStandbyOnAnotherBranch(t *testing.T) {
	t.Parallel()
	p := startPair(t, false, "--addressindex")
	g, shop := p.region(t, p.bus), regtest.NewAddress()
	fork := p.Settle(t, g)
	p.level(t)
	plain, assured := probe.OpenGroup(t, transports, g.Endpoint, blocksOnly), p.scene(g).keepers(t, &replica.Watches{Scripts: []regtest.Address{shop}})
	lost := p.Draft(t, shop.Output(1000))
	stale := []chain.BlockRef{p.MineOnly(t, lost), p.MineOnly(t)}
	plain.Expect(t, want.Connected(stale...)...)
	assured.told(t, confirmedIn(stale[0], lost))
	g.AwaitMetric(t, `satcast_bus_servers_disagree{role="gateway"}`, 1)
	g.AwaitMetric(t, `satcast_bus_standbys{role="gateway"}`, 0)
	away := assured.away()

	p.inUse.Kill(t)
	p.swap()
	p.believe(slices.Concat(assured, away))
	branch := []chain.BlockRef{p.MineOnly(t, lost.Rival())}
	g.AwaitUnready(t, fmt.Sprintf("behind what clients were told: at height %d, against %d", branch[0].Height, stale[1].Height))

	t.Log("a gateway that has told nobody goes on, and has a client from further on try again")
	stream := watch.Open(t, p.region(t, p.bus).Endpoint, matchesOnly)
	stream.Send(t, &pb.Assure{Cursor: away[0].replica.Cursor})
	stream.ExpectEnd(t, probe.Unavailable.GRPC, 0)

	t.Log("the standby has never seen the old branch, but the gateway has")
	branch = append(branch, p.MineOnly(t))
	expectLagged(t, plain)
	assured.told(t, rewound(fork))
	p.scene(g).resume(t, away).told(t, rewound(fork))
	plain.Resume(t, g.Endpoint, probe.Chain).Expect(t, slices.Concat(want.Reorg(fork, stale, branch[1]), want.Connected(branch...))...)
	caller{gateway: g}.post(t, "/v1/history", `{"items":["%s"]}`, shop).refused(t, http.StatusBadRequest, "--addressindex")
}

func TestFourNumbersOutlastTheirPublisher(t *testing.T) {
	t.Parallel()
	p := startPair(t, true)
	g := p.region(t, p.bus)
	p.Settle(t, g)
	p.level(t)
	p.standby.AwaitLog(t, "copying the peer's journal")
	legacy := each(transports, func(c *probe.Client) { c.Legacy = true })
	early, late := probe.OpenGroup(t, legacy, g.Endpoint, blocksOnly), probe.OpenGroup(t, legacy, g.Endpoint, blocksOnly)
	fork, first := p.MineOnly(t), p.MineOnly(t)
	early.Expect(t, want.Connected(fork, first)...)
	second := p.Reorg(t, 1)
	late.Expect(t, slices.Concat(want.Connected(fork, first), want.Reorg(fork, []chain.BlockRef{first}, second[1]), want.Connected(second...))...)
	p.standby.AwaitMetric(t, `satcast_peer_copy_height{peer="`+p.inUse.Bus+`"}`, float64(second[1].Height))

	t.Log("the standby's node gets only the fork, and no process that saw either branch is left")
	p.standby.Kill(t)
	block, err := p.RPC.Block(t.Context(), fork.Hash)
	check(t, err)
	p.inUse.Kill(t)
	p.standby.start(t)
	p.swap()
	check(t, p.RPC.Submit(t.Context(), block))
	third := p.MineMany(t, 3)
	g = cluster.StartGateway(t, p.bus)
	g.AwaitBlock(t, third[2])
	early.Resume(t, g.Endpoint, probe.Chain).Expect(t, slices.Concat(want.Reorg(fork, []chain.BlockRef{first}, third[2]), want.Connected(third...))...)
	late.Resume(t, g.Endpoint, probe.Chain).Expect(t, slices.Concat(want.Reorg(fork, second, third[2]), want.Connected(third...))...)

	t.Log("a cursor from beyond the copy is replayed from a safe depth")
	beyond := late[0].Cursor()
	beyond.MempoolSeq += 1000
	below, err := p.RPC.BlockAt(t.Context(), second[1].Height-5)
	check(t, err)
	legacy[2].Open(t, g.Endpoint, probe.Request{Categories: probe.Chain, From: beyond}).Expect(t, want.Block(below))
}

func TestPublishersThatDoNotBelongTogether(t *testing.T) {
	t.Parallel()
	one := cluster.StartPublisher(t, t.TempDir(), "--leaf-listen", cluster.AnyPort)
	other := cluster.StartPublisher(t, t.TempDir(), "--leaf-listen", cluster.AnyPort, "--network", "signet", "--peer-publisher", one.Bus)
	other.AwaitLog(t, "it is on regtest, and this publisher is on signet")
	for _, role := range [][]string{{"gateway", "--bus", "bus"}, {"matcher", "--bus", "bus"}, {"relay", "--upstream", "leaf"}} {
		first := one.Addr(t, role[2])
		for cause, second := range map[string]string{
			"twice": first, "are the same server": cluster.StartProxy(t, first).Addr, "is on signet": other.Addr(t, role[2]),
		} {
			failsWith(t, cause, cluster.Args(role[0], role[1], first+","+second)...)
		}
	}
}

// BenchmarkPublisherFailover is the time from a fault of the publisher in use, under a million watches, until a payment
// on the standby has all its matches. That payment is made at the Lagged.
func BenchmarkPublisherFailover(b *testing.B) {
	for _, fault := range []struct {
		name   string
		signal syscall.Signal
	}{{"kill", syscall.SIGKILL}, {"hang", syscall.SIGSTOP}, {"sigterm", syscall.SIGTERM}} {
		b.Run(fault.name, func(b *testing.B) {
			p := startPair(b, true)
			s := &sharded{bus: p.bus, shards: []*cluster.Process{cluster.StartMatcher(b, p.bus), cluster.StartMatcher(b, p.bus)}}
			s.scene = scene{p.Chain, cluster.StartGateway(b, p.bus)}
			s.watch(b, 1_000_000)
			var longest time.Duration
			for b.Loop() {
				b.StopTimer()
				p.Settle(b, s.gateway)
				p.level(b)
				s.gateway.AwaitMetric(b, `satcast_bus_standbys{role="gateway"}`, 1)
				b.StartTimer()
				began := time.Now()
				p.inUse.Signal(b, fault.signal)
				p.swap()
				s.stream.Until(b, func(e *pb.NodeEvent) bool { return e.GetLagged() != nil })
				s.expect(b, s.payAll(b))
				longest = max(longest, time.Since(began))

				b.StopTimer()
				if fault.signal == syscall.SIGSTOP {
					p.standby.Signal(b, syscall.SIGKILL)
				}
				p.standby.Wait(b)
				p.standby.start(b)
				block := p.Settle(b, s.gateway)
				for range s.shops {
					if e := s.stream.Next(b); e.Cursor.GetHeight() != block.Height {
						b.Fatalf("got %s", probe.Describe(e))
					}
				}
				b.StartTimer()
			}
			b.ReportMetric(longest.Seconds(), "worst-s")
		})
	}
}
