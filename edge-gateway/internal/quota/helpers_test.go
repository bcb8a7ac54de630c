package quota

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"github.com/satcast/satcast/internal/testkit/logtest"
	"github.com/satcast/satcast/internal/testkit/redistest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience ends a wait that would otherwise hang the test.
const patience = 30 * time.Second

var wallet = Account{Token: "wallet"}

func quotaOf(units uint64) Limits { return Limits{Token: Limit{WatchQuota: &units}} }

// gateway is a Counter with what it logs and measures.
type gateway struct {
	*Counter
	t        *testing.T
	registry *prometheus.Registry
	logs     logtest.Log
}

// newGateway returns a gateway that renews its lease only when it is used. To Redis, one that is
// then left alone is dead.
func newGateway(t *testing.T, url string) *gateway {
	t.Helper()
	return newSecureGateway(t, url, TLSFiles{})
}

func newSecureGateway(t *testing.T, url string, files TLSFiles) *gateway {
	t.Helper()
	g := &gateway{t: t, registry: prometheus.NewRegistry()}
	var err error
	if g.Counter, err = New(Config{RedisURL: url, RedisTLS: files, Log: g.logs.Logger(), Metrics: g.registry}); err != nil {
		t.Fatal(err)
	}
	if g.store != nil {
		t.Cleanup(g.store.disconnect)
	}
	return g
}

func (g *gateway) run() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { g.Run(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	g.t.Cleanup(stop)
	return stop
}

func startGateway(t *testing.T, url string) *gateway {
	t.Helper()
	g := newGateway(t, url)
	g.run()
	return g
}

// metric sums a gauge or a counter over its labels.
func (g *gateway) metric(name string) (sum float64) {
	families, err := g.registry.Gather()
	if err != nil {
		g.t.Fatal(err)
	}
	for _, family := range families {
		if family.GetName() == "satcast_quota_"+name {
			for _, m := range family.GetMetric() {
				sum += m.GetGauge().GetValue() + m.GetCounter().GetValue()
			}
		}
	}
	return sum
}

func (g *gateway) sharing() bool { return g.metric("redis_up") == 1 }

func (g *gateway) try(account Account, limits Limits, units uint64) error {
	ctx, cancel := context.WithTimeout(g.t.Context(), patience)
	defer cancel()
	return g.Acquire(ctx, account, limits, units)
}

func (g *gateway) wantGranted(account Account, limits Limits, units uint64) {
	g.t.Helper()
	if err := g.try(account, limits, units); err != nil {
		g.t.Fatalf("%d units for %v: %v", units, account, err)
	}
}

func (g *gateway) wantRefused(account Account, limits Limits, units uint64, want ExceededError) {
	g.t.Helper()
	err := g.try(account, limits, units)
	if got, ok := errors.AsType[*ExceededError](err); !ok || *got != want {
		g.t.Fatalf("%d units for %v: got the error %v, want %v", units, account, err, &want)
	}
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// inspect connects to the server as an operator would.
func inspect(t *testing.T, server *redistest.Server) *redis.Client {
	t.Helper()
	options, err := redis.ParseURL(server.URL())
	check(t, err)
	client := redis.NewClient(options)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// copied returns Redis's copy of the gateway's count for a token.
func (g *gateway) copied(client *redis.Client, token string) int {
	units, _ := client.HGet(g.t.Context(), g.heldKey(), "t:"+token).Int() // 0 if there is none.
	return units
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// heldKey names the gateway's counts in Redis.
func (g *gateway) heldKey() string { return g.store.(*redisStore).heldKey() }
