// Package subscription is the state machine behind every stream: a place in the ring, a category
// mask and a watch-set. It knows no transport.
package subscription

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/satcast/satcast/edge-gateway/internal/event"
	"github.com/satcast/satcast/edge-gateway/internal/history"
	"github.com/satcast/satcast/edge-gateway/internal/limit"
	"github.com/satcast/satcast/edge-gateway/internal/mempool"
	"github.com/satcast/satcast/edge-gateway/internal/ring"
	"github.com/satcast/satcast/edge-gateway/internal/router"
	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/bip352"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/wake"
)

const ringBytes = 256 << 20

// The causes for which a stream is refused or ended, beside package tenant's and
// history.ErrUnknownBlock. Any other cause may pass, and the client should try again.
var (
	ErrShutdown      = errors.New("the gateway is shutting down")
	ErrFull          = errors.New("the gateway has its limit of streams")
	ErrRescanReorged = errors.New("a reorg changed the blocks of the rescan")
)

// Config is what a Hub works with.
type Config struct {
	Bus     *bus.Conn
	Tenants *tenant.Registry
	Stamper *event.Stamper
	Curve   *bip352.Pool
	Log     *slog.Logger
	Metrics prometheus.Registerer // may be nil

	// SilenceLimit is how long streams may wait for the log or for a shard. 0 is for ever.
	SilenceLimit                 time.Duration
	RingEvents, DigestBytes      int
	MinPrefixBits, MaxPrefixBits uint8
	Prevouts                     watchset.PrevoutMeta
}

// Hub follows the log for all of a gateway's subscriptions, and wakes those that have work.
//
// Lock order: Hub.mu is held alone; Subscription.mu comes before the router's locks and the mempool's.
type Hub struct {
	cfg     Config
	ring    *ring.Ring
	router  *router.Router
	history *history.History
	mempool *mempool.View
	meter   *bus.Meter
	metrics *metrics

	chain    atomic.Pointer[chainFacts] // nil until the log is reached
	prevouts atomic.Pointer[watchset.PrevoutMeta]
	// expanders is the pool for descriptors, and searchers that for past blocks and the mempool. Each
	// leaves half of the processors to delivery, however many streams come back at once.
	expanders, searchers *semaphore.Weighted
	rescans              limit.Counter
	changed              chan struct{} // holds at most one signal
	coverage             coveragePoll

	draining atomic.Bool
	closing  context.Context // ends when no more streams are admitted
	close    context.CancelFunc

	mu   sync.Mutex
	subs []*Subscription
}

// chainFacts is what the publisher says of its chain.
type chainFacts struct {
	network       chain.Network
	params        *chaincfg.Params
	tweakIndex    bool
	taprootHeight uint32
}

// NewHub returns a hub that refuses streams until Run has reached the log.
func NewHub(cfg Config) *Hub {
	h := &Hub{
		cfg:       cfg,
		ring:      ring.New(ring.Config{Events: cfg.RingEvents, Bytes: ringBytes}),
		mempool:   mempool.New(),
		expanders: newPool(),
		searchers: newPool(),
		rescans:   limit.Counter{Max: maxRescans},
		changed:   make(chan struct{}, 1),
		coverage:  coveragePoll{wanted: make(chan struct{}, 1)},
		meter:     cfg.Bus.NewMeter(cfg.Metrics, bus.Gateway),
		metrics:   newMetrics(cfg.Metrics),
	}
	h.closing, h.close = context.WithCancel(context.Background())
	h.router = router.New(router.Config{Bus: cfg.Bus, Log: cfg.Log, Metrics: cfg.Metrics, Progress: h.poke})
	h.history = history.New(cfg.Bus, h.ring, cfg.DigestBytes)
	h.measureMemory(cfg.Metrics)
	h.SetPrevouts(cfg.Prevouts)
	return h
}

// Network returns the publisher's. It is known once a subscription has been opened.
func (h *Hub) Network() chain.Network { return h.chain.Load().network }

func newPool() *semaphore.Weighted {
	return semaphore.NewWeighted(int64(max(1, runtime.GOMAXPROCS(0)/2)))
}

// onPool runs work when its turn comes. Each goroutine has at most one place in the line.
func onPool(ctx context.Context, pool *semaphore.Weighted, work func() error) error {
	if err := pool.Acquire(ctx, 1); err != nil {
		return err
	}
	defer pool.Release(1)
	return work()
}

// SetPrevouts changes what unconfirmed matches tell of spent coins, on open streams too.
func (h *Hub) SetPrevouts(meta watchset.PrevoutMeta) { h.prevouts.Store(&meta) }

// Run serves until ctx ends, and then ends every subscription with ErrShutdown.
func (h *Hub) Run(ctx context.Context) error {
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return h.router.Run(ctx) })
	g.Go(func() error { h.cfg.Bus.Follow(ctx, &follower{hub: h}, h.meter); return nil })
	g.Go(func() error { h.mempool.Run(ctx, h.cfg.Bus, h.cfg.Log, h.poke); return nil })
	g.Go(func() error { h.watchdog(ctx); return nil })
	g.Go(func() error { h.pollCoverage(ctx); return nil })
	h.dispatch(ctx)
	h.Drain(ctx, 0, 0)
	return g.Wait()
}

func (h *Hub) poke() { wake.Up(h.changed) }

// dispatch looks at every subscription after each change. Changes that come meanwhile share the
// next round, so a busy gateway sends larger batches instead of falling behind.
func (h *Hub) dispatch(ctx context.Context) {
	var subs []*Subscription
	for {
		select {
		case <-ctx.Done():
			return
		case <-h.changed:
		}
		subs = h.snapshot(subs)
		for _, s := range subs {
			s.wake()
		}
		clear(subs)
	}
}

// snapshot returns the subscriptions, in buf if they fit.
func (h *Hub) snapshot(buf []*Subscription) []*Subscription {
	h.mu.Lock()
	defer h.mu.Unlock()
	return append(buf[:0], h.subs...)
}

func (h *Hub) join(s *Subscription) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closing.Err() != nil {
		return ErrShutdown
	}
	s.slot, h.subs = len(h.subs), append(h.subs, s)
	return nil
}

func (h *Hub) leave(s *Subscription) {
	h.mu.Lock()
	defer h.mu.Unlock()
	last := len(h.subs) - 1
	h.subs[s.slot], h.subs[last].slot = h.subs[last], s.slot
	h.subs[last], h.subs = nil, h.subs[:last]
}

// follower feeds the log to the ring.
type follower struct {
	hub *Hub
	era ring.Era
}

func (f *follower) Begin(start bus.Start) {
	h := f.hub
	params, err := start.Network.Params()
	if err != nil {
		// Only a later release can name such a network. Everything but addresses and keys works.
		h.cfg.Log.Error("the publisher's network is not known to this release", "error", err)
		params = &chaincfg.Params{Name: string(start.Network)}
	}
	h.chain.Store(&chainFacts{start.Network, params, start.TweakIndex, start.Network.TaprootHeight()})
	f.era++
	place := ring.Place{Era: f.era, Point: start.Point, Standing: start.Standing}
	h.router.Begin(place)
	h.mempool.Begin(place)
	h.ring.Begin(place)
	h.cfg.Log.Info("following the log", "network", start.Network, "height", start.Tip.Height)
	h.poke()
}

func (f *follower) Append(r *record.Record) {
	h := f.hub
	entry := ring.NewEntry(r, h.cfg.Stamper)
	for i := 0; entry.Reorg && i < len(entry.Events); i++ {
		// Every assured stream is about to ask for these, and should not queue behind those that resume.
		item := entry.Events[i]
		if b := item.Msg.GetChain().GetBlockConnected(); b != nil {
			h.history.Keep(blockRef(b.Hash, b.Height).Hash, slices.Clone(entry.Txs[item.TxStart:item.TxEnd]))
		}
	}
	h.mempool.Apply(entry, h.ring.Tail().Seq)
	h.ring.Append(entry)
	h.poke()
}
