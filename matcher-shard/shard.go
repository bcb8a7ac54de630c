// Package shard is the role that holds watch indexes. It reads the log and tells each gateway
// which transactions concern its subscriptions. It is given only fingerprints, and stores nothing.
package shard

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/satcast/satcast/internal/awake"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/matcher-shard/internal/matcher"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

const (
	// windowBytes holds the fingerprints of about 200 full blocks.
	windowBytes = 64 << 20
	// workBacklog bounds the work that waits for the matcher. When it is full, senders wait.
	workBacklog = 16
	// maxBatch bounds how many pieces of work share one round of reports.
	maxBatch = 256
	// forgetStep is how much of the index is searched for dropped keys between two batches: about a millisecond.
	forgetStep = 4096
)

// Config is what a shard works with.
type Config struct {
	Bus     *bus.Conn
	Log     *slog.Logger
	Metrics prometheus.Registerer // may be nil
}

// Shard is one matcher.
type Shard struct {
	cfg      Config
	id       string
	meter    *bus.Meter
	metrics  *metrics
	instance atomic.Uint64 // of the log being read; 0 before the first

	work    chan func()
	matcher *matcher.Matcher // used only by work; nil before the first run
}

// New returns a shard with an identity of its own.
func New(cfg Config) *Shard {
	return &Shard{
		cfg: cfg, id: rand.Text(), work: make(chan func(), workBacklog),
		meter: cfg.Bus.NewMeter(cfg.Metrics, bus.Shard), metrics: newMetrics(cfg.Metrics),
	}
}

// Ready says why the shard cannot match, or returns nil.
func (s *Shard) Ready() error {
	if err := s.cfg.Bus.Ready(); err != nil {
		return err
	}
	if s.instance.Load() == 0 {
		return errors.New("the log has not been reached")
	}
	return nil
}

// Run matches until ctx ends, then gives up the shard's lease.
func (s *Shard) Run(ctx context.Context) error {
	registrations, err := bus.Registrations(s.id).Listen(s.cfg.Bus)
	if err != nil {
		return err
	}
	rollCalls, err := bus.RollCall.Listen(s.cfg.Bus)
	if err != nil {
		return err
	}
	var wg sync.WaitGroup
	wg.Go(func() { s.cfg.Bus.FollowKeys(ctx, logReader{s, ctx}, s.meter) })
	wg.Go(func() { rollCalls.Run(ctx, func(*emptypb.Empty) { s.announce(false) }) })
	wg.Go(func() { s.renew(ctx) })
	wg.Go(func() {
		// Both go through the queue, so a gateway is judged only after its renewals have been applied.
		registrations.RunLeases(ctx, func(reg *clusterv1.Registration, now awake.Time) {
			s.doIfMatching(ctx, func() { s.matcher.Register(reg, now) })
		}, func(now awake.Time) {
			s.doIfMatching(ctx, func() { s.matcher.Expire(now) })
		})
	})
	s.match(ctx)
	wg.Wait()
	s.announce(true)
	return nil
}

func (s *Shard) do(ctx context.Context, work func()) {
	select {
	case s.work <- work:
	case <-ctx.Done():
	}
}

func (s *Shard) doIfMatching(ctx context.Context, work func()) {
	s.do(ctx, func() {
		if s.matcher != nil {
			work()
		}
	})
}

// match takes turns between a batch of work and a step of forgetting, and rests when there is neither.
func (s *Shard) match(ctx context.Context) {
	for forgetting := false; ctx.Err() == nil; {
		if !forgetting {
			select {
			case <-ctx.Done():
				return
			case work := <-s.work:
				work()
			}
		}
		for n := 0; n < maxBatch && len(s.work) > 0; n++ {
			(<-s.work)()
		}
		if s.matcher != nil {
			s.matcher.Flush()
			forgetting = s.matcher.Forget(forgetStep)
			s.metrics.show(s.matcher.Load())
		}
	}
}

// renew has its own goroutine so that a large registration cannot cost the shard its lease.
func (s *Shard) renew(ctx context.Context) {
	ticker := time.NewTicker(bus.RenewInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			s.announce(false)
		}
	}
}

func (s *Shard) announce(leaving bool) {
	bus.Announcements.Send(s.cfg.Bus, &clusterv1.Announcement{ShardId: s.id, InstanceId: s.instance.Load(), Leaving: leaving})
}

// logReader turns the log into work.
type logReader struct {
	*Shard
	ctx context.Context
}

func (l logReader) Begin(start bus.Start) {
	conn := l.cfg.Bus
	l.do(l.ctx, func() {
		l.matcher = matcher.New(matcher.Config{
			ID:          l.id,
			WindowBytes: windowBytes,
			Send:        func(gateway string, r *clusterv1.Report) { bus.Reports(gateway).Send(conn, r) },
			ReadKeys: func(after record.Position, handle func(*record.Keys) bool) error {
				return conn.ReadKeys(l.ctx, after, handle)
			},
		}, start.Position)
		l.instance.Store(uint64(start.Instance))
		l.announce(false)
		l.cfg.Log.Info("shard is reading the log", "shard", l.id, "instance", uint64(start.Instance), "seq", uint64(start.Seq))
	})
}

func (l logReader) Append(keys *record.Keys) {
	l.do(l.ctx, func() {
		began := time.Now()
		if l.matcher.Append(keys); len(keys.TxEnds) > 0 {
			l.metrics.match.Observe(time.Since(began).Seconds())
		}
	})
}
