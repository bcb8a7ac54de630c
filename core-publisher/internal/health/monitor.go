// Package health watches the node for conditions that an operator should know of. One set of
// detectors feeds status events, the RPCs' warnings, --alertnotify and metrics, so they agree.
package health

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/satcast/satcast/core-publisher/internal/insync"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/disk"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

const pollInterval = 15 * time.Second

// Config is what a Monitor works with.
type Config struct {
	Options
	Network chain.Network
	// Dir is on the disk that is watched.
	Dir      string
	Download *insync.Download
	// Read gives the node's state.
	Read func() Reading
	// Post publishes an event. It must not block.
	Post    func(*eventsv1.StatusEvent)
	Log     *slog.Logger
	Metrics prometheus.Registerer // may be nil
}

// Monitor is safe for concurrent use.
//
// Lock order: the source's writer lock, then Monitor.mu. So the source is never read under mu.
type Monitor struct {
	cfg      Config
	notifier *notifier
	raised   *prometheus.GaugeVec
	told     *prometheus.CounterVec

	polling sync.Mutex // keeps readings in order; taken before the source's lock

	mu        sync.Mutex
	detectors detectors
	command   string
	sightings sightings
	inSync    bool
}

// New returns a monitor that has raised nothing yet.
func New(cfg Config) *Monitor {
	metrics, now, first := promauto.With(cfg.Metrics), time.Now(), cfg.Read()
	m := &Monitor{
		cfg: cfg, notifier: newNotifier(cfg.Log), command: cfg.Notify,
		raised: metrics.NewGaugeVec(prometheus.GaugeOpts{Name: "satcast_status_raised", Help: "1 while a condition stands."}, []string{"kind"}),
		told: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "satcast_status_alerts_total", Help: "Times that a condition was raised, or a single occurrence told.",
		}, []string{"kind"}),
	}
	m.notifier.checkShell(shell, cfg.Notify)
	for kind := range severities {
		m.raised.WithLabelValues(word(kind))
		m.told.WithLabelValues(word(kind))
	}
	m.detectors = detectors{
		limits: cfg.thresholds(cfg.Network), emit: m.emitLocked, raisedBy: map[eventsv1.StatusKind]thresholds{},
		downloading: cfg.Download.Initial(), height: first.Height, lastBlock: now, started: now,
	}
	return m
}

// Run polls the node, and runs --alertnotify, until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	var notifying sync.WaitGroup
	defer notifying.Wait()
	notifying.Go(func() { m.notifier.run(ctx) })
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for {
		m.poll()
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// Reload takes new options, and judges the node by them at once.
func (m *Monitor) Reload(o Options) {
	m.notifier.checkShell(shell, o.Notify)
	m.mu.Lock()
	m.detectors.limits, m.command = o.thresholds(m.cfg.Network), o.Notify
	m.mu.Unlock()
	m.poll()
}

func (m *Monitor) poll() {
	m.polling.Lock()
	defer m.polling.Unlock()
	reading := m.cfg.Read()
	free, err := disk.Free(m.cfg.Dir)

	m.mu.Lock()
	defer m.mu.Unlock()
	d, now := &m.detectors, time.Now()
	m.sightings.again(now)
	d.checkTip(now)
	d.checkMempool(reading)
	d.checkPeers(reading, now)
	d.checkTokenFiles(now)
	if err == nil || d.limits.diskFree == 0 {
		d.checkDisk(free)
	} else {
		m.cfg.Log.Warn("cannot tell the free disk space; --alertdiskfreemb 0 stops trying", "error", err)
	}
}

func (m *Monitor) emitLocked(e *eventsv1.StatusEvent) {
	kind, level := word(e.Kind), slog.LevelInfo
	if e.State != cleared {
		m.told.WithLabelValues(kind).Inc()
	}
	if m.raised.WithLabelValues(kind).Set(0); e.State == raised {
		m.raised.WithLabelValues(kind).Set(1)
	}
	if e.State != cleared && e.Severity != info {
		level = slog.LevelWarn
		m.notifier.notify(m.command, e.Message)
	}
	m.cfg.Log.Log(context.Background(), level, e.Message, "status", kind, "state", word(e.State))
	m.sightings.tell(e, time.Now())
	m.cfg.Post(e)
}

// Step is a source.Observer, of a source that has verdicts.
func (m *Monitor) Step(step source.Step) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, change := range step {
		switch c := change.(type) {
		case source.Connected:
			m.detectors.block(c.Block.Ref.Height, time.Now())
		case source.Verdict:
			m.inSync = c.Unsynced == ""
		}
	}
	if m.inSync && !m.cfg.Download.Initial() {
		m.detectors.caughtUp()
	}
}

// Reorged is for the log's writer, which unlike the source's steps also has the reorgs that happened
// while the publisher was down.
func (m *Monitor) Reorged(from, fork, to uint32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.detectors.reorg(from, fork, to)
}
