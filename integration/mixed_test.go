package integration

import (
	"net/http"
	"regexp"
	"testing"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/internal/version"
)

// awaitMixed waits until a role is unready because of another's release, and has logged that.
func awaitMixed(t *testing.T, p *cluster.Process, other, theirs, ours string) {
	t.Helper()
	const bus = ` \(bus \d+\)`
	cause := other + " runs " + regexp.QuoteMeta(theirs) + bus + ", and this role runs " + regexp.QuoteMeta(ours) + bus + ": run the same release in every role"
	p.Await(t, cause, func() bool {
		status, body := p.Get(t, "/readyz")
		return status == http.StatusServiceUnavailable && regexp.MustCompile(cause).MatchString(body)
	})
	p.AwaitLog(t, `level=WARN msg="mixed releases" .*`+regexp.QuoteMeta(theirs)+".*"+regexp.QuoteMeta(ours))
}

func TestMixedReleasesGoUnreadyAndSayWhy(t *testing.T) {
	t.Parallel()
	const next = "99.0.0"
	nextBinary := cluster.BuildAs(t, next)
	startNext := func(t *testing.T, role string, options ...string) *cluster.Process {
		return cluster.StartOther(t, nextBinary, nil, cluster.Args(role, options...)...)
	}

	t.Run("the publisher is upgraded and rolled back", func(t *testing.T) {
		dir, bus, leaf := t.TempDir(), cluster.StartProxy(t, ""), cluster.StartProxy(t, "")
		pointAt := func(p *cluster.Process) {
			bus.Retarget(p.Addr(t, "bus"))
			leaf.Retarget(p.Addr(t, "leaf"))
		}
		publisher := cluster.StartPublisher(t, dir, "--leaf-listen", cluster.AnyPort)
		pointAt(publisher.Process)
		relay := cluster.StartRelay(t, leaf.Addr)
		edge := relay.Addr(t, "bus")
		roles := []*cluster.Process{relay, cluster.StartMatcher(t, bus.Addr), cluster.StartMatcher(t, edge)}
		gateways := []*cluster.Gateway{cluster.StartGateway(t, bus.Addr), cluster.StartGateway(t, edge)}
		roles = append(roles, gateways[0].Process, gateways[1].Process)

		publisher.Stop(t)
		upgraded := startNext(t, "publisher", "--datadir", dir, "--leaf-listen", cluster.AnyPort)
		pointAt(upgraded)
		for _, p := range roles {
			awaitMixed(t, p, "a publisher", next, version.Satcast)
		}
		for _, g := range gateways {
			for _, c := range transports {
				c.Refused(t, g.Endpoint, changes, probe.Unavailable)
			}
		}
		upgraded.AwaitReady(t)
		upgraded.AwaitLog(t, `msg="mixed releases" .*another role runs `+regexp.QuoteMeta(version.Satcast))

		upgraded.Stop(t)
		publisher = cluster.StartPublisher(t, dir, "--leaf-listen", cluster.AnyPort)
		pointAt(publisher.Process)
		chain := cluster.NewChain(t, publisher, len(gateways))
		for _, p := range roles {
			p.AwaitReady(t)
		}
		chain.Settle(t, gateways...)
		for _, gateway := range gateways {
			s := scene{chain, gateway}
			g, shop := s.watchShop(t)
			s.payAndMine(t, shop)(g)
		}
	})

	t.Run("a shard is upgraded first", func(t *testing.T) {
		publisher := cluster.StartPublisher(t, t.TempDir())
		awaitMixed(t, startNext(t, "matcher", "--bus", publisher.Bus), "a publisher", version.Satcast, next)
		gateway := cluster.Start(t, cluster.Args("gateway", "--bus", publisher.Bus)...)
		awaitMixed(t, gateway, "a shard", next, version.Satcast)

		cluster.StartMatcher(t, publisher.Bus)
		s := scene{cluster.NewChain(t, publisher, 1), cluster.AsGateway(t, gateway)}
		s.gateway.AwaitShards(t, 1)
		g, shop := s.watchShop(t)
		s.payAndMine(t, shop)(g)
	})
}
