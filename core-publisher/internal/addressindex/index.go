// Package addressindex finds the transactions that pay or spend from a script.
//
// Each block that is indexed takes the next serial number, and nothing that is written under a serial
// ever changes. A small outline says which serials make up the indexed chain, so a reorg rewrites only
// that. Rows hold short fingerprints, and only propose transactions: a search reads each from its block.
package addressindex

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/satcast/satcast/core-publisher/internal/backfill"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
)

const (
	folder = "addressindex"
	remedy = "delete that folder while satcast is stopped, and the index is rebuilt from the chain"
)

// Config is what an Index works with.
type Config struct {
	// Dir holds the index's folder. The caller keeps other processes out of it.
	Dir     string
	Network chain.Network
	Source  source.Archive
	Oldest  func() uint32 // the first height that is not pruned; may be nil
	Log     *slog.Logger
	Metrics prometheus.Registerer // may be nil
}

// Index is an open index. It is safe for concurrent use.
type Index struct {
	cfg      Config
	tuning   tuning
	store    *store
	loop     *backfill.Loop
	failures prometheus.Counter
	// outline changes only after the rows that it names are readable.
	outline atomic.Pointer[outline]
}

// tuning is fixed in the product. Tests shrink it.
type tuning struct {
	// keyBits is how much of a script's hash the rows keep. It is part of the format.
	keyBits uint8
	// A batch of the build ends at either of these.
	batchBlocks uint16
	batchPlaces int
	// rowPlaces is where a script's list is cut, at the next block, so that a search reads little that it does not need.
	rowPlaces int
	// pagePlaces is how many transactions a search takes before it ends with a block.
	pagePlaces int
}

var usual = tuning{keyBits: 8 * keySize, batchBlocks: 2_000, batchPlaces: 1 << 20, rowPlaces: 500, pagePlaces: 1_000}

// Open opens or makes the index. The caller must Close it.
func Open(cfg Config) (*Index, error) { return open(cfg, vfs.Default, usual) }

func open(cfg Config, fs vfs.FS, t tuning) (*Index, error) {
	s, o, err := openStore(fs, filepath.Join(cfg.Dir, folder), cfg.Network, cfg.Log)
	if err != nil {
		return nil, fmt.Errorf("the address index: %w", err)
	}
	x := &Index{cfg: cfg, tuning: t, store: s, loop: backfill.New("the address index", cfg.Log)}
	x.outline.Store(o)
	x.register()
	return x, nil
}

// Close releases the folder. Run and every search must have returned.
func (x *Index) Close() error { return x.store.db.Close() }

// Watch returns a source that tells the index of its tip, from its first Attach on.
func (x *Index) Watch(s source.Source) source.Source { return x.loop.Watch(s) }

// Run follows the watched source's tip until ctx ends. It retries whatever fails.
func (x *Index) Run(ctx context.Context) { x.loop.Run(ctx, x.failures, x.advance) }

// Status is how far an index has got.
type Status struct {
	// It answers for the blocks from First to Height. First is above 1 only beside a node that prunes.
	First, Height uint32
	// Building says that it is far from the tip, and Left then estimates for how long, or is 0.
	Building bool
	Left     time.Duration
}

// Status returns how far the index has got.
func (x *Index) Status() Status {
	o := x.outline.Load()
	height := o.height()
	if tip := x.loop.Tip(); tip != nil {
		height = min(height, tip.Height) // invalidated blocks stay until others replace them
	}
	return Status{max(o.first(), x.oldest()), height, x.loop.Behind(height) > backfill.NearBlocks, x.loop.Left()}
}

// oldest leaves out the genesis block, whose coin nobody can spend.
func (x *Index) oldest() uint32 {
	if x.cfg.Oldest == nil {
		return 1
	}
	return max(1, x.cfg.Oldest())
}

func (x *Index) register() {
	factory := promauto.With(x.cfg.Metrics)
	gauge := func(name, help string, value func() float64) {
		factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, value)
	}
	gauge("satcast_address_index_height", "The height to which addresses are indexed.",
		func() float64 { return float64(x.Status().Height) })
	gauge("satcast_address_index_behind_blocks", "Blocks of the active chain that the address index lacks.",
		func() float64 { return float64(x.loop.Behind(x.Status().Height)) })
	gauge("satcast_address_index_seconds_left", "An estimate of the rest of the address index's build, at its recent pace.",
		func() float64 { return x.loop.Left().Seconds() })
	x.failures = factory.NewCounter(prometheus.CounterOpts{
		Name: "satcast_address_index_failures_total", Help: "Attempts to extend the address index that failed.",
	})
}
