// Package keeper is the role that keeps stored ledgers up to date. One keeper leads, and the others stand by.
// It keeps nothing but what is in the database.
package keeper

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/ledger"
	"github.com/satcast/satcast/ledger-keeper/internal/janitor"
	"github.com/satcast/satcast/ledger-keeper/internal/leader"
	"github.com/satcast/satcast/ledger-keeper/internal/webhook"
)

const (
	// idlePoll is how often a keeper without ledgers checks that the database is there.
	idlePoll = 5 * time.Second
	// missingFor gives a payment that only another node had the time to be mined, or sent again.
	missingFor = time.Hour
)

// Config is the keeper's options. The tags give each one's flag and default.
type Config struct {
	EventRetention      uint16 `default:"90" placeholder:"DAYS" help:"How many days the ledgers' events are kept; 0 is for ever."`
	WebhookAllowPrivate bool   `help:"Let the ledgers' webhooks reach loopback and private addresses."`

	Log     *slog.Logger          `kong:"-"`
	Metrics prometheus.Registerer `kong:"-"`
}

// Keeper is one keeper.
type Keeper struct {
	cfg      Config
	conn     *bus.Conn
	store    *ledger.Store
	meter    *bus.Meter
	leader   *leader.Leader
	webhooks *webhook.Deliverer
	janitor  *janitor.Janitor
	// away is why the last look at the database failed, or nil.
	away    atomic.Pointer[error]
	leading atomic.Bool
}

// New returns a keeper. The caller runs and prepares the store.
func New(cfg Config, conn *bus.Conn, store *ledger.Store) *Keeper {
	k := &Keeper{
		cfg: cfg, conn: conn, store: store,
		webhooks: webhook.New(webhook.Config{Store: store, AllowPrivate: cfg.WebhookAllowPrivate, Log: cfg.Log, Metrics: cfg.Metrics}),
		janitor:  janitor.New(janitor.Config{Store: store, Retention: time.Duration(cfg.EventRetention) * 24 * time.Hour, Log: cfg.Log, Metrics: cfg.Metrics}),
	}
	promauto.With(cfg.Metrics).NewGaugeFunc(prometheus.GaugeOpts{Name: "satcast_keeper_leading", Help: "1 on the keeper that leads."}, func() float64 {
		if k.leading.Load() {
			return 1
		}
		return 0
	})
	return k
}

// Ready says why the keeper could not lead, or returns nil.
func (k *Keeper) Ready() error {
	return cmp.Or(k.conn.Ready(), k.store.Ready(), *cmp.Or(k.away.Load(), new(error)))
}

// reached notes how a call of the database went.
func (k *Keeper) reached(ctx context.Context, err error) {
	if err == nil || errors.Is(err, ledger.ErrDeposed) || ctx.Err() != nil {
		k.away.Store(nil)
	} else if k.away.Swap(new(fmt.Errorf("the database is away: %w", err))) == nil {
		k.cfg.Log.Warn("the database is away", "error", err)
	}
}

// Run keeps the ledgers, or stands by, until ctx ends.
func (k *Keeper) Run(ctx context.Context) error {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	tasks.Go(func() { k.report(ctx) })
	if !k.awaitLedger(ctx) {
		return nil
	}
	k.meter = k.conn.NewMeter(k.cfg.Metrics, bus.Keeper)
	k.leader = leader.New(leader.Config{Bus: k.conn, Meter: k.meter, Store: k.store, Log: k.cfg.Log, Metrics: k.cfg.Metrics, MissingFor: missingFor})
	tasks.Go(func() { k.leader.Follow(ctx) })
	for epoch := k.campaign(ctx); epoch != 0; epoch = k.campaign(ctx) {
		k.lead(ctx, epoch)
	}
	return nil
}

// awaitLedger spares a server that has none from holding a second copy of the mempool. It reports false if ctx has ended.
func (k *Keeper) awaitLedger(ctx context.Context) bool {
	work, stop := k.store.Subscribe(ledger.WorkTopic)
	defer stop()
	select {
	case <-ctx.Done():
		return false
	case <-k.store.Prepared():
	}
	for {
		some, err := k.store.HasLedgers(ctx)
		if k.reached(ctx, err); some {
			return true
		}
		select {
		case <-ctx.Done():
			return false
		case <-work:
		case <-time.After(idlePoll):
		}
	}
}

// duties run on the leader, and return when their context ends.
func (k *Keeper) duties(epoch ledger.ID) []func(context.Context) {
	return []func(context.Context){
		func(ctx context.Context) { k.leader.Lead(ctx, epoch) },
		func(ctx context.Context) { k.webhooks.Run(ctx, epoch) },
		k.janitor.Run,
		k.endHung,
	}
}
