// Package stream serves clients' streams, whatever their transport. A Stream walks the ring, sends the
// firehose, and applies each control message at its place; what its watches mean it leaves to packages
// control and tracker. An Engine is what a gateway's streams share.
package stream

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/satcast/satcast/edge-gateway/internal/control"
	"github.com/satcast/satcast/edge-gateway/internal/event"
	"github.com/satcast/satcast/edge-gateway/internal/lookback"
	"github.com/satcast/satcast/edge-gateway/internal/render"
	"github.com/satcast/satcast/edge-gateway/internal/ring"
	"github.com/satcast/satcast/edge-gateway/internal/router"
	"github.com/satcast/satcast/edge-gateway/internal/sample"
	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/bip352"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/chainview"
	"github.com/satcast/satcast/internal/limit"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/schedule"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

const ringBytes = 256 << 20

// ErrShutdown refuses and ends streams. The other causes that transports tell apart are in streamReasons.
var ErrShutdown = errors.New("the gateway is shutting down")

// Config is what an Engine works with.
type Config struct {
	Bus       *bus.Conn
	Tenants   *tenant.Registry
	Stamper   *event.Stamper
	Curve     *bip352.Pool
	Scheduler *schedule.Scheduler
	Limits    Limits
	Log       *slog.Logger
	Metrics   prometheus.Registerer // may be nil

	// SilenceLimit is how long streams may wait for the log or for a shard. 0 is for ever.
	SilenceLimit                 time.Duration
	RingEvents, DigestBytes      int
	MinPrefixBits, MaxPrefixBits uint8
	Prevouts                     render.PrevoutMeta
}

// Engine joins the parts that a gateway has one of.
//
// Lock order: the roster's lock is held alone; Stream.mu comes before the scheduler's lock, the
// router's, the ring's and the view's.
type Engine struct {
	cfg     Config
	view    *chainview.View
	ring    *ring.Ring
	router  *router.Router
	streams *roster
	meter   *bus.Meter
	metrics *metrics
	log     *sample.Logger
	endings endings

	rules control.Rules
	past  lookback.Source
	caps  caps
	// heartbeat is the log's latest.
	heartbeat atomic.Pointer[eventsv1.Heartbeat]
	prevouts  atomic.Pointer[render.PrevoutMeta]
	draining  atomic.Bool
}

// NewEngine returns an engine that refuses streams until Run has reached the log.
func NewEngine(cfg Config) *Engine {
	e := &Engine{
		cfg:     cfg,
		ring:    ring.New(ring.Config{Events: cfg.RingEvents, Bytes: ringBytes}),
		streams: newRoster(),
		meter:   cfg.Bus.NewMeter(cfg.Metrics, bus.Gateway),
		metrics: newMetrics(cfg.Metrics),
		log:     sample.New(cfg.Log),
		caps:    newCaps(cfg.Limits, limit.Reporter{Log: cfg.Log, Metrics: cfg.Metrics}),
	}
	e.view = chainview.New(chainview.Config{Bus: cfg.Bus, Meter: e.meter, Log: cfg.Log, DigestBytes: cfg.DigestBytes, Changed: e.streams.poke})
	e.router = router.New(router.Config{Bus: cfg.Bus, Log: cfg.Log, Metrics: cfg.Metrics, Progress: e.streams.poke})
	e.past = lookback.Source{View: e.view, Scanner: watchset.Scanner{Curve: cfg.Curve}}
	e.rules = control.Rules{
		MinPrefixBits: cfg.MinPrefixBits, MaxPrefixBits: cfg.MaxPrefixBits, Curve: cfg.Curve,
		Params: func() *chaincfg.Params { return e.view.Network().Params },
	}
	e.measureSizes(cfg.Metrics)
	e.SetPrevouts(cfg.Prevouts)
	return e
}

// Network returns the publisher's. It is known once a stream has been opened.
func (e *Engine) Network() chain.Network { return e.view.Network().Name }

// SetPrevouts changes what unconfirmed matches tell of spent coins, on open streams too.
func (e *Engine) SetPrevouts(meta render.PrevoutMeta) { e.prevouts.Store(&meta) }

// Run serves until ctx ends, and then ends every stream with ErrShutdown.
func (e *Engine) Run(ctx context.Context) error {
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return e.router.Run(ctx) })
	g.Go(func() error { e.view.Run(ctx, ringFeed{e}); return nil })
	g.Go(func() error { e.watchdog(ctx); return nil })
	g.Go(func() error { e.caps.memory.BoundGarbage(ctx); return nil })
	e.streams.dispatch(ctx, e.ring)
	e.Drain(ctx, 0, 0)
	return g.Wait()
}

// ringFeed puts the log where streams read it.
type ringFeed struct{ engine *Engine }

func (f ringFeed) Begin(start record.Place) {
	f.engine.router.Begin(start)
	f.engine.ring.Begin(start)
}

func (f ringFeed) Append(r *record.Record, end record.Place) {
	e := f.engine
	if beat := r.Events[0].Msg.GetHeartbeat(); beat != nil {
		e.heartbeat.Store(beat)
	}
	e.ring.Append(ring.NewEntry(r, end, e.cfg.Stamper))
}

func (f ringFeed) Oldest() record.Seq { return f.engine.ring.Tail().Seq }
