// Package janitor removes what the ledgers' database no longer needs. It works in small transactions, and
// rests between them, so that the leader never waits for long.
package janitor

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/satcast/satcast/internal/ledger"
)

const (
	interval     = time.Minute
	batchRows    = 500
	batchTimeout = 30 * time.Second
	// turnBatches is how many batches one chore gets before the others have their turn.
	turnBatches = 20
	// removedGrace outlasts any step of the leader's that matched a watch just before its removal.
	removedGrace = 24 * time.Hour
)

// Config is what a Janitor works with.
type Config struct {
	Store *ledger.Store
	// Retention is how long events are kept, or 0 for ever.
	Retention time.Duration
	Log       *slog.Logger
	Metrics   prometheus.Registerer // may be nil
}

// Janitor belongs to one goroutine at a time.
type Janitor struct {
	cfg       Config
	batchRows int
	failures  prometheus.Counter
	// deleted says when each deleted ledger was first seen. It is purged an interval later, since a step of the
	// leader's may have matched it before, and have yet to commit.
	deleted map[ledger.ID]time.Time
}

// New returns a janitor that does nothing until Run.
func New(cfg Config) *Janitor {
	return &Janitor{cfg: cfg, batchRows: batchRows, failures: promauto.With(cfg.Metrics).NewCounter(prometheus.CounterOpts{
		Name: "satcast_keeper_housekeeping_failures_total", Help: "Rounds of housekeeping that failed in part, and are tried again.",
	})}
}

// Run tidies until ctx ends.
func (j *Janitor) Run(ctx context.Context) {
	for {
		more, err := j.sweep(ctx, time.Now())
		if ctx.Err() != nil {
			return
		} else if err != nil {
			j.failures.Inc()
			j.cfg.Log.Warn("housekeeping is held up", "error", err)
		} else if more {
			continue
		}
		select {
		case <-ctx.Done():
		case <-time.After(interval):
		}
	}
}

// chore does one batch, and returns how many rows it changed.
type chore func(context.Context) (int64, error)

// sweep gives each chore a turn, and reports whether any has more to do. A chore that fails does not stop the others.
func (j *Janitor) sweep(ctx context.Context, now time.Time) (more bool, _ error) {
	chores, failure := j.chores(ctx, now)
	for i := 0; i < len(chores) && ctx.Err() == nil; i++ {
		unfinished, err := turn(ctx, chores[i])
		if more = more || unfinished; failure == nil {
			failure = err
		}
	}
	return more, failure
}

// turn rests for as long as each batch took, and so uses at most half of SQLite's one writer.
func turn(ctx context.Context, do chore) (unfinished bool, _ error) {
	for range turnBatches {
		began := time.Now()
		batch, cancel := context.WithTimeout(ctx, batchTimeout)
		changed, err := do(batch)
		if cancel(); err != nil || changed == 0 {
			return false, err
		}
		select {
		case <-ctx.Done():
			return false, ctx.Err()
		case <-time.After(time.Since(began)):
		}
	}
	return true, nil
}

func (j *Janitor) chores(ctx context.Context, now time.Time) (chores []chore, _ error) {
	ctx, cancel := context.WithTimeout(ctx, batchTimeout)
	defer cancel()
	store, expiry := j.cfg.Store, now.Add(-j.cfg.Retention)
	if j.cfg.Retention > 0 {
		tenants, err := store.TenantsWithEventsBefore(ctx, expiry)
		if err != nil {
			return nil, err
		}
		for _, tenant := range tenants {
			chores = append(chores, func(ctx context.Context) (int64, error) { return store.ExpireEvents(ctx, tenant, expiry, j.batchRows) })
		}
	}
	deleted, err := store.Deleted(ctx)
	if err != nil {
		return nil, err
	}
	seen := make(map[ledger.ID]time.Time, len(deleted))
	for _, id := range deleted {
		since, known := j.deleted[id]
		if !known {
			since = now
		}
		if seen[id] = since; now.Sub(since) >= interval {
			chores = append(chores, func(ctx context.Context) (int64, error) { return store.Purge(ctx, id, j.batchRows) })
		}
	}
	j.deleted = seen
	return append(chores,
		func(ctx context.Context) (int64, error) { return j.deleteIdle(ctx, now) },
		func(ctx context.Context) (int64, error) {
			return store.SettleRemoved(ctx, now.Add(-removedGrace), j.batchRows)
		},
	), nil
}

func (j *Janitor) deleteIdle(ctx context.Context, now time.Time) (int64, error) {
	if err := j.cfg.Store.Attend(ctx, now); err != nil {
		return 0, err
	}
	name, err := j.cfg.Store.DeleteIdle(ctx, now)
	if errors.Is(err, ledger.ErrNoLedger) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	j.cfg.Log.Info("deleted an idle ledger", "tenant", name.Tenant, "ledger", name.Ledger)
	return 1, nil
}
