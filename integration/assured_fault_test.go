package integration

import (
	"cmp"
	"crypto/rand"
	"flag"
	"fmt"
	"maps"
	"sync"
	"testing"
	"time"

	"github.com/satcast/satcast/integration/internal/audit"
	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/fault"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/replica"
	"github.com/satcast/satcast/integration/internal/want"
	"github.com/satcast/satcast/internal/regtest"
)

var faultSeeds = flag.Uint64("fault.seeds", 0, "how many seeds the tests that end in UnderFaults run, from -fault.seed up; 0 is one or two")

const (
	// maxDeposits, at two watches each, stays under a WebSocket's cap.
	maxDeposits = 110

	sampleFaults, sampleDeposits, sampleSpan = 6, 40, 4 * time.Second
)

// TestAssuredUnderFaults is a short TestFaults for assured clients alone, which always crashes the
// node or Core. It runs as many seeds at once as -parallel says:
//
//	go test -run TestAssuredUnderFaults -v -timeout 60m -parallel 8 . -fault.seeds 200
func TestAssuredUnderFaults(t *testing.T) {
	cluster.Slow(t)
	t.Parallel()
	key := watchToken(t, "exchange")
	tokens := tempFile(t, "tokens.toml", tokenFile(key))
	plan := func(seed uint64) (fault.Source, fault.Schedule) {
		return faultSource(seed), fault.NewSample(seed, faultSource(seed), sampleFaults, sampleSpan)
	}
	runSeeds(t, 2, plan, func(t *testing.T, seed uint64, source fault.Source, schedule fault.Schedule) audit.Tally {
		c := fault.StartCluster(t, source, tokens, rand.Text())
		work := fault.NewWorkload(t, c, seed, sampleSpan)
		assured := startAssured(t, c, work, key, seed, sampleDeposits)
		stop := work.Start(t)
		schedule.Run(t, work)
		stop()
		c.AwaitWhole(t)
		tally := assured.audit(t).tally()
		maps.Copy(tally, work.Crashes)
		return tally
	})
}

// runSeeds has a parallel subtest for each seed, by default that many, and logs the sum of their tallies.
func runSeeds(t *testing.T, seeds uint64, plan func(seed uint64) (fault.Source, fault.Schedule),
	run func(*testing.T, uint64, fault.Source, fault.Schedule) audit.Tally,
) {
	var mu sync.Mutex
	total, failed := audit.Tally{}, []uint64{}
	t.Cleanup(func() { t.Logf("summary: %s, %d failures %v", total, len(failed), failed) })
	for seed := *faultSeed; seed < *faultSeed+cmp.Or(*faultSeeds, seeds); seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			var tally audit.Tally
			source, schedule := plan(seed)
			t.Cleanup(func() {
				mu.Lock()
				defer mu.Unlock()
				total["seeds on "+source.String()]++
				total["faults"] += len(schedule)
				for name, n := range tally {
					total[name] += n
				}
				if t.Failed() {
					failed = append(failed, seed)
					t.Logf("the schedule of -fault.seed %d -fault.seeds 1, on %s:\n%s", seed, source, schedule)
				}
			})
			tally = run(t, seed, source, schedule)
		})
	}
}

// assuredRun is the assured clients of a cluster under faults.
type assuredRun struct {
	cluster     *fault.Cluster
	work        *fault.Workload
	clients     *fault.Keepers
	fence, last *regtest.Tx
	on          []probe.Client
	whole       *replica.Watches
}

// startAssured has a restless client for each kind of watch. Of those with every kind, one for each
// transport stays as long as it can.
func startAssured(t *testing.T, c *fault.Cluster, work *fault.Workload, key token, seed uint64, deposits int) assuredRun {
	r := newAssuredRun(t, c, work, key, seed, deposits)
	for i, w := range append([]*replica.Watches{r.whole}, r.whole.Kinds()...) {
		r.clients.Add(r.on[(seed+uint64(i))%2], w, true, c.Gateways...)
	}
	for _, client := range r.on {
		r.clients.Add(client, r.whole, false, c.Gateways...)
	}
	return r
}

// newAssuredRun gives the workload its deposits, and has no clients yet.
func newAssuredRun(t *testing.T, c *fault.Cluster, work *fault.Workload, key token, seed uint64, deposits int) assuredRun {
	x, txs := newExchange(t, work.Funds, work.Shops, deposits), make([]*regtest.Tx, deposits)
	for i := range txs {
		txs[i] = x.deposit()
	}
	work.Include(t, txs[2:])
	clients := fault.NewKeepers(t, seed, want.Cursor(work.Base), txs[0].ID(), txs[1].ID())
	return assuredRun{c, work, clients, txs[0], txs[1], key.on(watchers...), &x.Watches}
}

// audited is the recordings of a run, with what they were checked against.
type audited struct {
	truth      *replica.Truth
	recordings []replica.Recording
}

// audit ends the run, and checks each client for an inexact replica and for false alarms.
func (r assuredRun) audit(t *testing.T) audited {
	r.work.Linger(t)
	r.work.Send(t, r.fence)
	r.clients.AwaitFence(t)
	r.work.Send(t, r.last)
	// The others may all have found one healthy gateway. These catch up on the whole run, one on each.
	for i, g := range r.cluster.Gateways {
		r.clients.Add(r.on[i%2], r.whole, false, g)
	}
	recordings := r.clients.Await(t)
	truth := r.work.Replicas()
	for _, recording := range recordings {
		if err := truth.Audit(t.Context(), recording); err != nil {
			t.Error(err)
		}
	}
	return audited{truth, recordings}
}

// catchesPlants also shows that the run had each kind of event, or a plant would find no place.
func (a audited) catchesPlants(t *testing.T) {
	t.Logf("%d assured clients saw %s", len(a.recordings), a.tally())
	for _, plant := range replica.Plants() {
		t.Run("the replica's audit catches "+plant.Name, func(t *testing.T) { check(t, a.truth.Catches(t.Context(), plant, a.recordings)) })
	}
}

func (a audited) tally() audit.Tally {
	tally := audit.Tally{}
	for _, r := range a.recordings {
		r.Count(tally)
	}
	return tally
}
