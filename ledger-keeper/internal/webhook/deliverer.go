// Package webhook delivers the ledgers' events by Standard Webhooks.
//
// A hook is a stored position in a feed, and has a goroutine that moves it on. That goroutine keeps nothing: each of
// its steps reads the hook, and writes it only if nobody else has. So a crash, a new leader, a user's change and
// a restored database all need no code of their own.
package webhook

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/satcast/satcast/internal/ledger"
)

const (
	// A hook has one attempt in progress at most. A tenant's hooks are too few to take all of either kind of slot, and
	// receivers that are known to fail cannot take those of the rest. A hook waits for its slot, and loses nothing.
	firstAttempts, retries = 5 * ledger.MaxHooks, 3 * ledger.MaxHooks
	// databaseCalls leaves most of the connections to the leader and its lease.
	databaseCalls   = 2
	databaseTimeout = 30 * time.Second
	databasePause   = time.Second
)

// Config is what a Deliverer works with.
type Config struct {
	Store *ledger.Store
	// AllowPrivate lets deliveries reach any address.
	AllowPrivate bool
	Resolver     *net.Resolver // nil for the system's
	Log          *slog.Logger
	Metrics      prometheus.Registerer // may be nil
}

// Deliverer serves every tenant's hooks.
type Deliverer struct {
	store   *ledger.Store
	log     *slog.Logger
	client  *http.Client
	metrics *metrics
	// firstRetry is the shortest wait after a failure.
	firstRetry time.Duration
	// A slot for an attempt is taken before one for the database.
	firstAttempts, retries, database *semaphore.Weighted
	seldom                           rate.Sometimes
}

// New returns a deliverer that does nothing until Run.
func New(cfg Config) *Deliverer {
	return &Deliverer{
		store: cfg.Store, log: cfg.Log, client: newClient(cfg), metrics: newMetrics(cfg.Metrics), firstRetry: time.Second,
		firstAttempts: semaphore.NewWeighted(firstAttempts), retries: semaphore.NewWeighted(retries), database: semaphore.NewWeighted(databaseCalls),
		seldom: rate.Sometimes{Interval: 10 * time.Second},
	}
}

// Run delivers until ctx ends. It can write nothing, and begins no attempt, once the epoch is over.
func (d *Deliverer) Run(ctx context.Context, epoch ledger.ID) {
	changed, unsubscribe := d.store.Subscribe(ledger.HooksTopic)
	defer unsubscribe()
	defer d.client.CloseIdleConnections()
	var couriers sync.WaitGroup
	defer couriers.Wait()

	running := map[ledger.ID]context.CancelFunc{}
	for ctx.Err() == nil {
		var again <-chan time.Time
		if ids, err := ask(ctx, d, d.store.HookIDs); err != nil {
			again = d.heldUp(ctx, err, 1)
		} else {
			listed := make(map[ledger.ID]context.CancelFunc, len(ids))
			for _, id := range ids {
				if listed[id] = running[id]; listed[id] == nil {
					life, end := context.WithCancel(ctx)
					listed[id] = end
					couriers.Go(func() { (&courier{Deliverer: d, epoch: epoch, id: id}).run(life) })
				}
				delete(running, id)
			}
			for _, end := range running {
				end()
			}
			running = listed
		}
		select {
		case <-ctx.Done():
		case <-changed:
		case <-again:
		}
	}
}

// ask makes a call of the database, in its turn.
func ask[T any](ctx context.Context, d *Deliverer, call func(context.Context) (T, error)) (none T, _ error) {
	if err := d.database.Acquire(ctx, 1); err != nil {
		return none, err
	}
	defer d.database.Release(1)
	ctx, cancel := context.WithTimeout(ctx, databaseTimeout)
	defer cancel()
	return call(ctx)
}

// heldUp reports a failed call of the database, and says when to try again. The database's return wakes everyone sooner.
func (d *Deliverer) heldUp(ctx context.Context, err error, inARow uint32) <-chan time.Time {
	if ctx.Err() == nil {
		d.seldom.Do(func() { d.log.Warn("webhooks are held up", "error", err) })
	}
	return time.After(min(backoff(databasePause, inARow), databaseTimeout))
}
