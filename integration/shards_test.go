package integration

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/want"
	"github.com/satcast/satcast/internal/regtest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// madeUpHashes returns scripthashes that nothing pays.
func madeUpHashes(n int) [][]byte {
	all := make([]byte, 32*n)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(all) // It cannot fail.
	return slices.Collect(slices.Chunk(all, 32))
}

// sharded is one stream whose watches are spread over several shards.
type sharded struct {
	scene
	bus    string
	shards []*cluster.Process
	stream *probe.Stream
	// shops are watched too. They are so many that every shard has some.
	shops []regtest.Address
	keys  float64
}

func startSharded(t testing.TB, shards, watches, payments int) *sharded {
	publisher := cluster.StartPublisher(t, t.TempDir())
	s := &sharded{bus: publisher.Bus}
	for range shards {
		s.shards = append(s.shards, cluster.StartMatcher(t, s.bus))
	}
	s.scene = scene{cluster.NewChain(t, publisher, payments), cluster.StartGateway(t, s.bus)}
	s.watch(t, watches)
	return s
}

func (s *sharded) watch(t testing.TB, watches int) {
	s.shops = newAddresses(64)
	s.Settle(t, s.gateway)
	s.stream = watch.Open(t, s.gateway.Endpoint, matchesOnly)
	s.stream.Apply(t, &pb.AddScripts{Scripthashes: slices.Concat(hashes(s.shops...), madeUpHashes(watches))})
	s.keys = float64(len(s.shops) + watches)
	s.settle(t)
}

// settle waits until the live shards hold every key once, and returns how many each has.
func (s *sharded) settle(t testing.TB) (held []float64) {
	t.Helper()
	s.gateway.AwaitShards(t, len(s.shards))
	s.gateway.Await(t, "each key to be on one shard", func() bool {
		held = nil
		var keys, partitions float64
		for _, shard := range s.shards {
			held = append(held, shard.Metric(t, "satcast_shard_keys"))
			keys, partitions = keys+held[len(held)-1], partitions+shard.Metric(t, "satcast_shard_partitions")
		}
		return keys == s.keys && partitions == 256 && !slices.Contains(held, 0)
	})
	return held
}

func (s *sharded) payAll(t testing.TB) *regtest.Tx {
	t.Helper()
	var outputs []*wire.TxOut
	for _, shop := range s.shops {
		outputs = append(outputs, shop.Output(1000))
	}
	return s.Pay(t, outputs...)
}

// expect reads exactly one match for each shop of each payment.
func (s *sharded) expect(t testing.TB, payments ...*regtest.Tx) {
	t.Helper()
	for _, tx := range payments {
		for vout := range uint32(len(s.shops)) {
			s.stream.Expect(t, want.Paid(tx, vout))
		}
	}
}

func TestShardsJoinLeaveAndDieUnderLoad(t *testing.T) {
	t.Parallel()
	const burst = 8
	s := startSharded(t, 2, 50_000, 3*2*burst+1)
	// change pays before and after it acts, and returns how many keys were registered again.
	change := func(act func()) (moved float64) {
		t.Helper()
		const series = "satcast_gateway_moved_keys_total"
		before := s.gateway.Metric(t, series)
		var payments []*regtest.Tx
		for i := range 2 * burst {
			if i == burst {
				act()
			}
			payments = append(payments, s.payAll(t))
		}
		s.expect(t, payments...)
		s.settle(t)
		return s.gateway.Metric(t, series) - before
	}

	moved := change(func() { s.shards = append(s.shards, cluster.StartMatcher(t, s.bus)) })
	if taken := s.settle(t)[2]; moved != taken {
		t.Errorf("%.0f keys moved when a shard joined and took %.0f", moved, taken)
	}
	var routed float64
	for i := range s.shards {
		routed += s.gateway.Metric(t, fmt.Sprintf(`satcast_gateway_partitions{shard="%d"}`, i))
	}
	if routed != 256 {
		t.Errorf("the gateway routes %.0f partitions", routed)
	}

	for _, end := range []func(*cluster.Process, testing.TB){(*cluster.Process).Stop, (*cluster.Process).Kill} {
		had := s.settle(t)[0]
		if moved := change(func() { end(s.shards[0], t); s.shards = s.shards[1:] }); moved != had {
			t.Errorf("%.0f keys moved when a shard with %.0f went", moved, had)
		}
	}
	s.expect(t, s.payAll(t)) // Nothing was doubled at the very end either.
}

// BenchmarkShardFailover is the time from kill -9 of one of two shards, under a million watches,
// until a payment made just after it has all its matches.
func BenchmarkShardFailover(b *testing.B) {
	s := startSharded(b, 2, 1_000_000, 2*sceneCoins)
	var longest time.Duration
	for b.Loop() {
		began := time.Now()
		s.shards[0].Kill(b)
		s.expect(b, s.payAll(b))
		longest = max(longest, time.Since(began))

		b.StopTimer()
		s.shards = append(s.shards[1:], cluster.StartMatcher(b, s.bus))
		s.settle(b)
		s.expect(b, s.payAll(b))
		b.StartTimer()
	}
	b.ReportMetric(longest.Seconds(), "worst-s")
}
