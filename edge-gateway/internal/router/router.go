// Package router is a gateway's side of the link to the shards. It spreads watched keys over the
// live shards, and tells each stream its hits and how far they are complete.
//
// One rule heals a dead shard, a moved partition and a lost message alike: the keys are
// registered again, from where the watcher's answers end.
package router

import (
	"context"
	"crypto/rand"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/satcast/satcast/internal/awake"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/wake"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

// maxBacklog is how many keys may wait for one shard before Busy asks for no more.
const maxBacklog = 4 << 20

// Config is what a Router works with.
type Config struct {
	Bus     *bus.Conn
	Log     *slog.Logger
	Metrics prometheus.Registerer // may be nil
	// Progress is called whenever a watcher may be able to go further. It must not block.
	Progress func()
}

// Router is safe for concurrent use.
//
// Lock order: Router.mu or Watcher.keysMu, then Watcher.mu or link.mu.
type Router struct {
	cfg     Config
	id      string
	metrics *metrics
	routes  atomic.Pointer[routes]

	// Each holds at most one signal: there is something to send, or the routes have changed.
	queued, rerouted chan struct{}

	mu       sync.Mutex
	start    record.Place
	shards   map[string]*shard // those that read the era's run
	epoch    uint64            // the last one used
	watchers map[uint64]*Watcher
	lastID   uint64
}

type shard struct {
	link  *link
	heard awake.Time
}

// New returns a router that knows no shard.
func New(cfg Config) *Router {
	r := &Router{
		cfg: cfg, id: rand.Text(), metrics: newMetrics(cfg.Metrics),
		queued: make(chan struct{}, 1), rerouted: make(chan struct{}, 1),
		shards: map[string]*shard{}, watchers: map[uint64]*Watcher{},
	}
	r.routes.Store(&routes{})
	return r
}

// Run keeps the links until ctx ends.
func (r *Router) Run(ctx context.Context) error {
	reports, err := bus.Reports(r.id).Listen(r.cfg.Bus)
	if err != nil {
		return err
	}
	announcements, err := bus.Announcements.Listen(r.cfg.Bus)
	if err != nil {
		return err
	}
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { reports.Run(ctx, r.report) })
	wg.Go(func() { announcements.RunLeases(ctx, r.announcement, r.expireLeases) })
	wg.Go(func() { r.moveKeys(ctx) })
	r.rollCall()
	r.send(ctx)
	return nil
}

func (r *Router) rollCall() { bus.RollCall.Send(r.cfg.Bus, &emptypb.Empty{}) }

// Begin drops every link and starts an era. It must come before the ring's, so that no watcher
// is ever asked about an era that the router has not reached.
func (r *Router) Begin(start record.Place) {
	r.mu.Lock()
	r.start = start
	clear(r.shards)
	r.reroute()
	r.mu.Unlock()
	r.rollCall()
}

// Shards returns how many shards the keys are spread over.
func (r *Router) Shards() int { return len(r.routes.Load().links) }

// Busy reports whether a shard is so far behind with registrations that edits should wait.
func (r *Router) Busy() bool {
	return slices.ContainsFunc(r.routes.Load().links, func(l *link) bool { return l.backlog.Load() > maxBacklog })
}

func (r *Router) announcement(a *clusterv1.Announcement, now awake.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s, known := r.shards[a.ShardId]
	usable := !a.Leaving && r.start.Era != 0 && record.Instance(a.InstanceId) == r.start.Instance
	switch {
	case usable && known:
		s.heard = now
	case usable:
		r.shards[a.ShardId] = &shard{r.newLink(a.ShardId), now}
		r.reroute()
	case known:
		delete(r.shards, a.ShardId)
		r.reroute()
	}
}

func (r *Router) expireLeases(now awake.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := len(r.shards)
	maps.DeleteFunc(r.shards, func(_ string, s *shard) bool { return now.Sub(s.heard) > bus.ShardLease })
	if len(r.shards) != before {
		r.reroute()
	}
}

func (r *Router) newLink(shardID string) *link {
	r.epoch++
	return newLink(r.id, shardID, r.epoch, r.start.Instance)
}

func (r *Router) reroute() {
	links := make([]*link, 0, len(r.shards))
	for _, s := range r.shards {
		links = append(links, s.link)
	}
	next := newRoutes(r.start, links)
	r.metrics.show(next)
	if old := r.routes.Swap(next); len(old.links) != len(links) {
		r.cfg.Log.Info("shards changed", "shards", len(links))
	}
	wake.Up(r.rerouted)
	wake.Up(r.queued)
}

func (r *Router) report(report *clusterv1.Report) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.shards[report.ShardId]
	switch {
	case s == nil || report.Epoch != s.link.epoch:
		return
	case report.Session == 0 && s.link.session == 0:
		return // the first registration was lost, and will be sent again
	case !s.link.follows(report):
		r.cfg.Log.Warn("a shard's report was lost; registering again", "shard", report.ShardId)
		s.link = r.newLink(report.ShardId)
		r.reroute()
		return
	}
	for _, loss := range report.Losses {
		if w := r.watchers[loss.Watcher]; w != nil {
			w.lose(record.Seq(loss.ThroughSeq))
		}
	}
	for _, hits := range report.Hits {
		if w := r.watchers[hits.Watcher]; w != nil {
			w.hit(record.Seq(hits.Seq), hits.Txs)
		}
	}
	if s.link.advance(progress{report.Applied, record.Seq(report.ThroughSeq)}) {
		wake.Up(r.queued)
	}
	r.cfg.Progress()
}

func (r *Router) send(ctx context.Context) {
	ticker := time.NewTicker(bus.RenewInterval)
	defer ticker.Stop()
	for {
		tick := false
		select {
		case <-ctx.Done():
			return
		case <-r.queued:
		case <-ticker.C:
			tick = true
		}
		for _, l := range r.routes.Load().links {
			for _, msg := range l.outgoing(tick) {
				bus.Registrations(l.shard).Send(r.cfg.Bus, msg)
			}
		}
	}
}

func (r *Router) moveKeys(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-r.rerouted:
		}
		r.mu.Lock()
		watchers := slices.Collect(maps.Values(r.watchers))
		r.mu.Unlock()
		for _, w := range watchers {
			w.keysMu.Lock()
			w.follow(r.routes.Load())
			w.keysMu.Unlock()
		}
		r.cfg.Progress()
	}
}
