// Package tweakindex keeps the silent-payment tweaks (BIP 352) of every block since taproot.
//
// A row is keyed by its block's height and hash, so a reorg changes no row and a reader that takes
// its hashes from one tip sees one chain. A row is written only after its parent's, so it proves
// that its whole chain was indexed: the file needs no record of progress that could be wrong.
package tweakindex

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/satcast/satcast/core-publisher/internal/backfill"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/bip352"
	"github.com/satcast/satcast/internal/chain"
)

const remedy = "it can be deleted while satcast is stopped, and is then rebuilt from the chain"

// Config is what an Index works with.
type Config struct {
	// Dir holds the file. The caller keeps other processes out of it.
	Dir     string
	Network chain.Network
	Source  source.History
	Curve   *bip352.Pool
	Log     *slog.Logger
	Metrics prometheus.Registerer // may be nil
}

// Index is an open index. It is safe for concurrent use.
type Index struct {
	cfg     Config
	path    string
	first   uint32 // the lowest height that has a row; at least 1
	store   store
	metrics metrics
	// damageLog keeps clients that retry from flooding the log.
	damageLog rate.Sometimes

	loop *backfill.Loop
	mark atomic.Pointer[mark]

	patience time.Duration // of a reader that waits for a row
	// Each of these holds a token for every call that it admits.
	reading, waiting, waitingRPCs chan struct{}
}

// mark is how far the index had got at one moment.
type mark struct {
	// head is the newest indexed block on the chain being followed, and nil until Run has looked.
	// While there is none, it has no hash and the height before the first.
	head  *chain.BlockRef
	moved chan struct{} // closed when there is a newer mark
}

// Open opens or makes the index's file. The caller must Close it.
func Open(cfg Config) (*Index, error) {
	x := &Index{
		cfg: cfg, path: filepath.Join(cfg.Dir, fileName), first: cfg.Network.TaprootHeight(),
		loop: backfill.New("the tweak index", cfg.Log), patience: patience, damageLog: rate.Sometimes{Interval: time.Minute},
		reading: make(chan struct{}, maxReading), waiting: make(chan struct{}, maxWaiting), waitingRPCs: make(chan struct{}, maxWaitingRPCs),
	}
	var err error
	if x.store, err = openStore(x.path, cfg.Network); err != nil {
		return nil, fmt.Errorf("the tweak index: %w", err)
	}
	x.mark.Store(&mark{moved: make(chan struct{})})
	x.register()
	return x, nil
}

// Close releases the file. Run must have returned.
func (x *Index) Close() error { return x.store.db.Close() }

// Watch returns a source that tells the index of its tip, from its first Attach on.
func (x *Index) Watch(s source.Source) source.Source { return x.loop.Watch(s) }

func (x *Index) setHead(head chain.BlockRef) {
	close(x.mark.Swap(&mark{&head, make(chan struct{})}).moved)
}
