package integration

import (
	"context"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/integration/internal/audit"
	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/fault"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/replica"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/bustest"
	"github.com/satcast/satcast/internal/testkit/pgtest"
)

// TestFailoverUnderFaults breaks two publishers and the link between their nodes, and audits plain streams, assured
// streams and a ledger. With SATCAST_BITCOIND, every fourth seed runs beside two real Cores.
//
//	go test -run TestFailoverUnderFaults -v -timeout 120m -parallel 8 . -fault.seeds 500
func TestFailoverUnderFaults(t *testing.T) {
	cluster.Slow(t)
	t.Parallel()
	postgres := pgtest.New(t, "max_connections=500")
	plan := func(seed uint64) (fault.Source, fault.Schedule) {
		core := seed%4 == 0 && os.Getenv("SATCAST_BITCOIND") != ""
		return fault.Source{Core: core, Real: core}, fault.NewPairSchedule(seed)
	}
	runSeeds(t, 1, plan, func(t *testing.T, seed uint64, source fault.Source, schedule fault.Schedule) audit.Tally {
		database := postgres.NewDatabase(t)
		t.Cleanup(func() { check(t, postgres.Exec("DROP DATABASE "+database+" WITH (FORCE)")) })
		return runFailover(t, seed, fault.StartPair(t, source), postgres.URL(database), schedule)
	})
}

func runFailover(t *testing.T, seed uint64, c *fault.Cluster, database string, schedule fault.Schedule) audit.Tally {
	const deposits, span = 10, 30 * time.Second
	work := fault.NewWorkload(t, c, seed, span)
	assured := newAssuredRun(t, c, work, token{}, seed, deposits)
	c.StartRegions(t, database)
	for i, g := range c.Gateways {
		assured.clients.Add(assured.on[i], assured.whole, false, g)
		assured.clients.Add(assured.on[i], assured.whole.Kinds()[i], true, c.Gateways...)
	}
	crowd := fault.NewCrowd(t, c, "", seed, work.Base)
	for _, habits := range failoverClients(work.Shops, seed) {
		crowd.Add(habits, c.Gateways...)
	}
	c.Heed(crowd, assured.clients)
	ledger := followLedger(t, c.Gateways[0].Ready(t), work.Shops[:4])

	planting := seed%25 == 1
	if planting {
		work.Round(t.Context()) // However slow the machine, each plant finds a place.
	}
	stop := work.Start(t)
	schedule.Run(t, work)
	stop()

	work.Level(t)
	c.AwaitWhole(t)
	crowd.Await(t, work.Finish(t))
	recordings := crowd.Stop()
	truth, tally := work.Truth(t, recordings), audit.Count(recordings)
	for _, checker := range append(audit.Checkers(), audit.NoFalseAlarm()) {
		if err := checker.Check(truth, recordings); err != nil {
			t.Errorf("%s: %v", checker.Name, err)
		}
	}

	tally["replays from a safe depth"] = truth.DeepReplays(recordings)

	replicas := assured.audit(t)
	maps.Copy(tally, replicas.tally())
	for _, r := range replicas.recordings {
		replicas.truth.CountSwitches(r, tally)
	}
	if tally[replica.Switches] < len(c.Gateways) {
		t.Error("the run proves too little, since not every region's clients changed publishers")
	}
	feed := ledger.until(t, assured.last)
	feed.Count(tally)
	check(t, replicas.truth.AuditFeed(t.Context(), feed))

	if planting {
		for _, plant := range replica.FeedPlants() {
			check(t, replicas.truth.CatchesInFeed(t.Context(), plant, feed))
		}
		for _, plant := range replica.AlarmPlants() {
			check(t, replicas.truth.Catches(t.Context(), plant, replicas.recordings))
		}
		for _, plant := range audit.NoFalseAlarm().Plants {
			check(t, audit.NoFalseAlarm().Catches(plant, truth, recordings))
		}
	}
	ledger.stop()
	c.Stop(t)
	return tally
}

// failoverClients returns a steady and a restless client in each dialect. Successive seeds give them other transports.
func failoverClients(shops []regtest.Address, seed uint64) (clients []fault.Habits) {
	for i, c := range []probe.Client{watchers[seed%2], transports[seed/2%4], watchers[(seed+1)%2], watchers[seed%2]} {
		c.Legacy = i < 3 && i != int(seed%2)
		clients = append(clients, fault.Habits{Client: c, Watches: shops[i:][:faultWatches], Restless: i >= 2, Stay: 30, Alerts: true})
	}
	return clients
}

// followedLedger records a ledger's feed.
type followedLedger struct {
	*client.Ledger
	stop func()
	mu   sync.Mutex
	feed replica.Feed
}

func followLedger(t *testing.T, g *cluster.Gateway, addresses []regtest.Address) *followedLedger {
	sdk, err := client.New(client.Config{
		Servers: []string{g.GRPC}, MaxAttempts: 1_000, MinBackoff: 50 * time.Millisecond, MaxBackoff: 250 * time.Millisecond, Logger: slog.New(slog.DiscardHandler),
	})
	check(t, err)
	l := &followedLedger{Ledger: sdk.Ledger("shop"), feed: replica.Feed{Addresses: addresses, Confirmations: 2}}
	_, err = l.Put(t.Context(), client.LedgerSettings{Confirmations: l.feed.Confirmations})
	check(t, err)
	var items []client.LedgerItem
	for _, a := range addresses {
		items = append(items, client.LedgerItem{Item: a.String(), Label: a.String()})
	}
	_, err = l.Add(t.Context(), items, client.LedgerAddOptions{})
	check(t, err)
	l.stop = bustest.Go(t, func(ctx context.Context) {
		for event, err := range l.Feed().Follow(ctx, client.FeedPlace{}) {
			if err != nil {
				if ctx.Err() == nil {
					t.Errorf("the feed ended: %v", err)
				}
				return
			}
			l.mu.Lock()
			l.feed.Events, l.feed.Times = append(l.feed.Events, event), append(l.feed.Times, time.Now())
			l.mu.Unlock()
		}
	})
	return l
}

// until returns the feed once the ledger is in sync, and has the workload's last transaction.
func (l *followedLedger) until(t *testing.T, last *regtest.Tx) (feed replica.Feed) {
	bustest.Await(t, "the ledger", func() bool {
		l.mu.Lock()
		feed = l.feed
		l.mu.Unlock()
		if !slices.ContainsFunc(feed.Events, func(e client.LedgerEvent) bool { return e.Txid == client.Hash(last.ID()) }) {
			return false
		}
		info, err := l.Info(t.Context())
		return err == nil && info.InSync && info.Seq == uint64(len(feed.Events))
	})
	return feed
}
