// Package webhook posts firehose events, signed, to the receivers in --alertfile.
package webhook

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"

	"github.com/satcast/satcast/internal/checkup"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/token"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

const (
	// hookBacklog bounds the events that wait for one receiver. Past it new ones are dropped.
	hookBacklog = 1024
	// complainEvery spaces out one hook's warnings.
	complainEvery = 30 * time.Second
	// heartbeatSlack keeps a heartbeat that comes a moment early from being passed over.
	heartbeatSlack = 500 * time.Millisecond
)

// Config is what a Dispatcher works with.
type Config struct {
	// File lists the hooks. Empty is none.
	File string
	// Synced reports whether the initial block download was over by a height. Chain events are
	// withheld until then.
	Synced  func(height uint32) bool
	Log     *slog.Logger
	Metrics prometheus.Registerer // may be nil

	transport http.RoundTripper // nil is the network
}

// Dispatcher is safe for concurrent use. Each hook has a goroutine of its own, so a dead receiver
// delays nothing else.
type Dispatcher struct {
	cfg       Config
	client    *http.Client
	events    *prometheus.CounterVec
	fileValid prometheus.Gauge
	senders   sync.WaitGroup

	mu     sync.Mutex
	hooks  map[string]*hook // by id; nil once closed
	synced bool
}

// hook is one receiver.
type hook struct {
	entry  atomic.Pointer[entry] // a reload replaces it, and keeps the queue
	queue  chan delivery
	stop   context.CancelFunc
	client *http.Client
	log    *slog.Logger
	pace   rate.Sometimes

	lastHeartbeat time.Time // under Dispatcher.mu
}

// Open reads the file and starts its hooks. The caller must Close the dispatcher.
func Open(cfg Config) (*Dispatcher, error) {
	metrics := promauto.With(cfg.Metrics)
	if cfg.transport == nil {
		cfg.transport = http.DefaultTransport.(*http.Transport).Clone()
	}
	d := &Dispatcher{
		cfg: cfg, hooks: map[string]*hook{},
		// A redirect could carry the signed body anywhere.
		client: &http.Client{Transport: cfg.transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }},
		events: metrics.NewCounterVec(prometheus.CounterOpts{
			Name: "satcast_webhook_events_total", Help: "Events for each hook in the file, by what became of them.",
		}, []string{"hook", "outcome"}),
		fileValid: metrics.NewGauge(prometheus.GaugeOpts{
			Name: "satcast_webhook_file_valid", Help: "0 if the last attempt to reload --alertfile failed, and otherwise 1.",
		}),
	}
	return d, d.Reload()
}

// Reload reads the file again. After an error the old hooks stay.
func (d *Dispatcher) Reload() error {
	entries, err := read(d.cfg.File)
	if err != nil {
		d.fileValid.Set(0)
		return fmt.Errorf("--alertfile %s: %w", d.cfg.File, err)
	}
	d.fileValid.Set(1)
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.hooks != nil {
		d.replaceLocked(entries)
	}
	return nil
}

// Check reads a file as Open would, and posts nothing.
func Check(report checkup.Report, file string) {
	if entries, err := read(file); err != nil {
		report.Fail("alerts", fmt.Errorf("--alertfile %s: %w", file, err), "correct the file, which this user should own, with mode 600")
	} else if file != "" {
		report.OK("alerts", "%s is valid (webhooks: %d)", file, len(entries))
	}
}

func read(file string) ([]*entry, error) {
	if file == "" {
		return nil, nil
	}
	data, err := token.ReadFile(file) // which refuses a file that others can read or change
	if err != nil {
		return nil, err
	}
	return parse(data)
}

func (d *Dispatcher) replaceLocked(entries []*entry) {
	old := d.hooks
	d.hooks = map[string]*hook{}
	for _, e := range entries {
		h := old[e.ID]
		if delete(old, e.ID); h == nil {
			h = d.start(e.ID)
		}
		h.entry.Store(e)
		d.hooks[e.ID] = h
	}
	for _, h := range old {
		h.stop()
	}
}

func (d *Dispatcher) start(id string) *hook {
	ctx, stop := context.WithCancel(context.Background())
	h := &hook{
		queue: make(chan delivery, hookBacklog), stop: stop, client: d.client,
		log: d.cfg.Log.With("hook", id), pace: rate.Sometimes{Interval: complainEvery},
	}
	for _, o := range []outcome{delivered, refused, expired, overflow} {
		d.events.WithLabelValues(id, string(o))
	}
	d.senders.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case next := <-h.queue:
				d.events.WithLabelValues(id, string(h.deliver(ctx, next))).Inc()
			}
		}
	})
	return h
}

func (h *hook) complain(message string, attributes ...any) {
	h.pace.Do(func() { h.log.Warn(message, attributes...) })
}

// Publish implements logwriter.Tap.
func (d *Dispatcher) Publish(run record.Instance, msg *eventsv1.NodeEvent) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if chain := msg.GetChain(); chain != nil && !d.synced {
		if d.synced = d.cfg.Synced(max(chain.GetBlockConnected().GetHeight(), chain.GetReorg().GetToHeight())); !d.synced {
			return
		}
	}
	next := delivery{run, msg}
	for id, h := range d.hooks {
		e := h.entry.Load()
		if !e.wants(msg) {
			continue
		}
		if msg.GetHeartbeat() != nil {
			if next.time().Sub(h.lastHeartbeat).Abs() < e.heartbeat()-heartbeatSlack {
				continue
			}
			h.lastHeartbeat = next.time()
		}
		select {
		case h.queue <- next:
		default:
			d.events.WithLabelValues(id, string(overflow)).Inc()
			h.complain("a webhook is too far behind; events are being dropped")
		}
	}
}

// Lost implements logwriter.Tap. A receiver sees it as a new instance in the deliveries' ids.
func (*Dispatcher) Lost() {}

// Close drops what has not been delivered.
func (d *Dispatcher) Close() {
	d.mu.Lock()
	d.replaceLocked(nil)
	d.hooks = nil
	d.mu.Unlock()
	d.senders.Wait()
	d.client.CloseIdleConnections()
}
