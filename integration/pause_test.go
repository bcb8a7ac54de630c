package integration

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/satcast/satcast/integration/internal/cluster"
)

// pause stops a process. It wakes, as a busy one does, before it can read what came over its held links meanwhile.
func pause(t *testing.T, p *cluster.Process, d time.Duration, links ...*cluster.Proxy) {
	t.Helper()
	p.Signal(t, syscall.SIGSTOP)
	time.Sleep(d)
	p.Signal(t, syscall.SIGCONT)
	p.Get(t, "/readyz")
	for _, link := range links {
		link.Release()
	}
}

// expectUndisturbed checks that a payment arrives, and that the gateway has kept its shard, its keys and its bus.
func (r *regions) expectUndisturbed(t *testing.T, disturb func()) {
	t.Helper()
	g, shop := r.watchShop(t)
	r.payAndMine(t, shop)(g)
	const moved = "satcast_gateway_moved_keys_total"
	movedBefore, logged := r.gateway.Metric(t, moved), len(r.gateway.Log())
	disturb()
	r.payAndMine(t, shop)(g)
	if n := r.gateway.Metric(t, moved) - movedBefore; n > 0 {
		t.Errorf("%.0f keys were registered again", n)
	}
	for _, event := range []string{"shards changed", "bus disconnected"} {
		if n := strings.Count(r.gateway.Log()[logged:], event); n > 0 {
			t.Errorf("the gateway logged %q %d times", event, n)
		}
	}
}

func TestAPausedGatewayBlamesNobody(t *testing.T) {
	t.Parallel()
	r := startRegions(t)
	link := cluster.StartProxy(t, r.bus.Addr) // The shard's own link is left alone.
	r.gateway = cluster.StartGateway(t, link.Addr, "--silence-limit", "6s")
	r.Settle(t, r.gateway)
	r.expectUndisturbed(t, func() {
		link.Hold(cluster.Inbound)
		sent := link.Passed(cluster.Outbound)
		r.gateway.Await(t, "a question to be left open", func() bool { return link.Passed(cluster.Outbound) > sent })
		pause(t, r.gateway.Process, 3500*time.Millisecond, link)
	})
	r.expectUndisturbed(t, func() { pause(t, r.gateway.Process, 7*time.Second) }) // Past the silence limit too.
}

func TestAPausedGatewayKeepsItsQuotaLease(t *testing.T) {
	t.Parallel()
	_, redis := cluster.StartRedis(t)
	link := cluster.StartProxy(t, redis)
	_, gateway := cluster.Run(t, t.TempDir(), "--redis", "redis://"+link.Addr)
	gateway.AwaitMetric(t, "satcast_quota_redis_up", 1)

	// Waiting for a question would not do: if one is open already, the next comes only when that has timed out.
	link.Hold(cluster.Inbound)
	gateway.Await(t, "an answer to be held", link.Holding)
	pause(t, gateway.Process, 3500*time.Millisecond, link)
	for range 3 { // Enough round trips to have told of a failed one.
		answered := link.Passed(cluster.Inbound)
		gateway.Await(t, "a renewal", func() bool { return link.Passed(cluster.Inbound) > answered })
	}
	if n := gateway.Metric(t, "satcast_quota_redis_errors_total"); n != 0 {
		t.Errorf("the gateway counted %.0f failures of Redis", n)
	}
}

// The roles of one machine pause together, and each wakes to find the others long silent.
func TestAPausedMachineKeepsItsLinks(t *testing.T) {
	t.Parallel()
	r := startRegions(t)
	r.expectUndisturbed(t, func() {
		for _, p := range []*cluster.Process{r.gateway.Process, r.shard, r.relay} {
			p.Signal(t, syscall.SIGSTOP)
		}
		time.Sleep(16 * time.Second) // past every lease
		for _, p := range []*cluster.Process{r.relay, r.shard, r.gateway.Process} {
			p.Signal(t, syscall.SIGCONT)
		}
	})
	if strings.Contains(r.relay.Log(), "lost the hub") {
		t.Error("the relay lost the hub")
	}
}
