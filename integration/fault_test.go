package integration

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"flag"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/satcast/satcast/integration/internal/audit"
	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/fault"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/internal/regtest"
)

var (
	faultSeed     = flag.Uint64("fault.seed", 1, "the seed of TestFaults")
	faultDuration = flag.Duration("fault.duration", fault.Round, "how long the faults of TestFaults go on")
	faultStandIn  = flag.Bool("fault.standin", false, "follow the stand-in for Core, even if SATCAST_BITCOIND names a real one")
)

// faultSource gives odd seeds the embedded node, and even ones Core. Every other one of those is only polled.
func faultSource(seed uint64) fault.Source {
	if seed%2 == 1 {
		return fault.Source{}
	}
	return fault.Source{Core: true, Real: os.Getenv("SATCAST_BITCOIND") != "" && !*faultStandIn, Bare: seed%4 == 0}
}

const (
	faultWatches = 8 // for each client
	// faultQuota leaves room for the units of streams that their gateways have yet to give up.
	faultQuota = 24 * faultWatches
)

// TestFaults breaks every part of two regions under load, and audits what the clients saw.
// For a long run:
//
//	go test -run 'TestFaults$' -v -timeout 40m . -fault.duration 10m -fault.seed 7
func TestFaults(t *testing.T) {
	cluster.Slow(t)
	t.Parallel()
	seed, source, duration := *faultSeed, faultSource(*faultSeed), *faultDuration
	schedule := fault.NewSchedule(seed, source, duration)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the schedule of -fault.seed %d -fault.duration %s, on %s:\n%s", seed, duration, source, schedule)
		}
	})
	key, busToken := watchToken(t, "shops", "--watch-quota", strconv.Itoa(faultQuota)), rand.Text()
	exchangeKey := watchToken(t, "exchange")
	c := fault.StartCluster(t, source, tempFile(t, "tokens.toml", tokenFile(key, exchangeKey)), busToken)
	work := fault.NewWorkload(t, c, seed, max(duration, fault.Round))
	assured := startAssured(t, c, work, exchangeKey, seed, maxDeposits)
	crowd := fault.NewCrowd(t, c, key.secret, seed, work.Base)
	for _, habits := range faultClients(work.Shops) {
		crowd.Add(habits, c.Gateways...)
	}
	crowd.Await(t, work.Base)

	work.Round(t.Context()) // However slow the machine, the clients see each kind of move once.
	stop := work.Start(t)
	schedule.Run(t, work)
	stop()

	c.AwaitWhole(t)
	last := work.Finish(t)
	crowd.Await(t, last)
	// They may all have found one healthy gateway. These catch up on the whole run, one on each.
	for i, g := range c.Gateways {
		late := probe.Client{Transport: watchers[i%2].Transport, Legacy: i < 2}
		crowd.Add(fault.Habits{Client: late, Watches: work.Shops[:faultWatches]}, g)
	}
	crowd.Await(t, last)
	recordings := crowd.Stop()

	tally := audit.Count(recordings)
	t.Logf("%d faults and %d blocks; %d clients saw %s", len(schedule), last.Height-work.Base.Height, len(recordings), tally)
	if missing := tally.Missing(); len(missing) > 0 {
		t.Errorf("the run proves too little, since it had no %s", strings.Join(missing, ", no "))
	}
	auditRecordings(t, work.Truth(t, recordings), recordings)
	assured.audit(t).catchesPlants(t)
	quotaIsWhole(t, c.Steady().Ready(t), key)
	noSecretsLogged(t, c, work.Shops, key.secret, busToken)
}

// faultClients returns every transport in both dialects, and some with rarer habits.
func faultClients(shops []regtest.Address) []fault.Habits {
	const stallLimit = 1500 * time.Millisecond
	var clients []fault.Habits
	for _, c := range everyone {
		h := fault.Habits{Client: c}
		if !c.Legacy {
			h.StallLimit = stallLimit
		}
		clients = append(clients, h)
	}
	clients = append(clients,
		fault.Habits{Client: webSocket, NoMempool: true},
		fault.Habits{Client: watch},
		fault.Habits{Client: probe.Client{Transport: probe.Watch, Legacy: true}, Restless: true},
		fault.Habits{Client: webSocket, Restless: true, StallLimit: stallLimit},
	)
	for i := range clients {
		clients[i].Watches = slices.Concat(shops, shops)[i%len(shops):][:faultWatches]
	}
	return clients
}

func auditRecordings(t *testing.T, truth *audit.Truth, recordings []audit.Recording) {
	for _, checker := range audit.Checkers() {
		t.Run(checker.Name, func(t *testing.T) {
			check(t, checker.Check(truth, recordings))
			for _, plant := range checker.Plants {
				t.Run("catches "+plant.Name, func(t *testing.T) { check(t, checker.Catches(plant, truth, recordings)) })
			}
		})
	}
}

// quotaIsWhole shows that no unit was leaked when a gateway or Redis died.
func quotaIsWhole(t *testing.T, g *cluster.Gateway, key token) {
	g.AwaitMetric(t, "satcast_quota_redis_up", 1)
	s, all := key.open(t, g.Endpoint, watch)[0], addScripts(newAddresses(faultQuota)...)
	g.Await(t, "the clients' units to return", func() bool {
		ack, _ := s.Ask(t, all)
		return ack.Applied
	})
}

func noSecretsLogged(t *testing.T, c *fault.Cluster, watched []regtest.Address, secrets ...string) {
	for _, a := range watched {
		hash := a.ScriptHash()
		reversed := slices.Clone(hash[:])
		slices.Reverse(reversed)
		secrets = append(secrets, a.String(), hex.EncodeToString(a.Script()), hex.EncodeToString(hash[:]),
			hex.EncodeToString(reversed), base64.RawStdEncoding.EncodeToString(hash[:]))
	}
	for _, p := range c.Processes() {
		log := p.Log() + p.Stdout()
		for _, secret := range secrets {
			if before, after, found := strings.Cut(log, secret); found {
				rest, _, _ := strings.Cut(after, "\n")
				t.Errorf("a log holds a secret: %s%s%s", before[strings.LastIndex(before, "\n")+1:], secret, rest)
			}
		}
	}
}
