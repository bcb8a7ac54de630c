// Package leader brings the ledgers' payments level with the chain and the mempool.
//
// One goroutine writes. Each of its steps goes from the checkpoint in the database to a place in the log,
// whatever lies between: a block, a reorg, or a year's gap. So every fault heals by the code that runs all the time.
// Another goroutine searches the past for the backfills, and hands what it finds to the first.
package leader

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/chainview"
	"github.com/satcast/satcast/internal/ledger"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/wake"
)

const (
	// digestBytes lets backfills that follow each other share some reads.
	digestBytes = 64 << 20
	retryPause  = 250 * time.Millisecond
)

// Config is what a Leader works with.
type Config struct {
	Bus     *bus.Conn
	Meter   *bus.Meter
	Store   *ledger.Store
	Log     *slog.Logger
	Metrics prometheus.Registerer // may be nil
	// MissingFor is how long a payment stays pending while the mempool merely lacks it.
	MissingFor time.Duration
}

// Leader follows the log even while it stands by, so that it can take over at once.
type Leader struct {
	store   *ledger.Store
	view    *chainview.View
	trail   *trail
	log     *slog.Logger
	metrics *metrics
	moved   chan struct{} // signals that the view has more

	missingFor time.Duration
	// These let tests hold up a step between its matching and its commit, and a backfill after its search.
	beforeCommit, afterSearch func()
}

// New returns a leader that does nothing until Follow and Lead.
func New(cfg Config) *Leader {
	l := &Leader{store: cfg.Store, trail: &trail{}, log: cfg.Log, metrics: newMetrics(cfg.Metrics), moved: make(chan struct{}, 1), missingFor: cfg.MissingFor}
	l.beforeCommit, l.afterSearch = func() {}, func() {}
	l.view = chainview.New(chainview.Config{
		Bus: cfg.Bus, Meter: cfg.Meter, Log: cfg.Log, DigestBytes: digestBytes, KeepBlocks: true, Changed: func() { wake.Up(l.moved) },
	})
	return l
}

// Follow reads the log until ctx ends.
func (l *Leader) Follow(ctx context.Context) { l.view.Run(ctx, l.trail) }

// Following reports whether the log has been reached.
func (l *Leader) Following() bool { return l.view.Head().Era > 0 }

// term is one spell of leading. But for the fields that say otherwise, it belongs to Lead's goroutine.
type term struct {
	*Leader
	epoch      ledger.ID
	checkpoint ledger.Checkpoint
	// reload says that a call has failed, so the database's checkpoint may be another.
	reload bool
	// mempoolAt is the place whose mempool the payments agree with, or zero if that is unknown.
	mempoolAt record.Offset
	// missing are the pending transactions that that mempool lacks.
	missing doubts
	// unswept are the backfills that were taken since then, whose keys the mempool has yet to be searched for.
	unswept []ledger.ID

	// The searcher reads tip, is woken by searchDue, and sends to found.
	tip       atomic.Pointer[chain.BlockRef]
	searchDue chan struct{}
	found     chan finding

	seldom rate.Sometimes
}

// Lead writes until ctx ends. Follow must be running, and have reached the log. It retries whatever fails, and
// can write nothing once the epoch is over.
func (l *Leader) Lead(ctx context.Context, epoch ledger.ID) {
	t := &term{
		Leader: l, epoch: epoch, reload: true, searchDue: make(chan struct{}, 1), found: make(chan finding),
		seldom: rate.Sometimes{Interval: 10 * time.Second},
	}
	work, stop := l.store.Subscribe(ledger.WorkTopic)
	defer stop()
	defer l.metrics.reset()
	var searcher sync.WaitGroup
	defer searcher.Wait()
	searcher.Go(func() { t.searchBackfills(ctx) })

	for ctx.Err() == nil {
		again, err := t.step(ctx)
		var soon <-chan time.Time
		if err != nil {
			t.reload = true
			t.failed(ctx, "the ledgers are held up", err)
			soon = time.After(retryPause)
		} else if again {
			soon = time.After(0)
		}
		// A backfill ends only after its search of the mempool.
		found := t.found
		if t.reload || t.mempoolAt == (record.Offset{}) || len(t.unswept) > 0 {
			found = nil
		}
		select {
		case <-ctx.Done():
		case <-soon:
		case <-l.moved:
		case <-work:
			wake.Up(t.searchDue)
		case f := <-found:
			f.done <- t.record(ctx, f)
		}
	}
}

// failed is for either goroutine.
func (t *term) failed(ctx context.Context, what string, err error) {
	if ctx.Err() != nil || errors.Is(err, errReorged) {
		return
	}
	t.metrics.failures.Inc()
	t.seldom.Do(func() { t.log.Warn(what, "error", err) })
}

// commit runs work in a fenced transaction.
func (t *term) commit(ctx context.Context, work func(*ledger.LeaderTx) error) error {
	next, err := t.store.Lead(ctx, t.checkpoint, work)
	if t.reload = err != nil; err == nil {
		t.setCheckpoint(next)
	}
	return err
}

func (t *term) setCheckpoint(c ledger.Checkpoint) {
	t.checkpoint = c
	t.tip.Store(&c.Tip)
}
