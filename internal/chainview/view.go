// Package chainview is one process's read-only view of the chain and the mempool. It follows the log,
// and answers as of a place in it: whether the source is in sync, what the mempool holds, what past
// blocks hold, and the way from one block to another. What it must ask the publisher, it asks once
// for all its users. It knows nothing of streams or shards.
package chainview

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/btcsuite/btcd/chainhash/v2"
	"golang.org/x/sync/semaphore"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/chainview/digest"
	"github.com/satcast/satcast/internal/chainview/mempool"
	"github.com/satcast/satcast/internal/record"
)

const (
	// MaxBlocks is the longest replay, and without the address index the longest catch-up or rescan.
	MaxBlocks = 10_000

	// branchCacheBlocks bounds the stale branches that are remembered.
	branchCacheBlocks = 10_000
)

// Config is what a View works with.
type Config struct {
	Bus   *bus.Conn
	Meter *bus.Meter
	Log   *slog.Logger
	// DigestBytes bounds the cache of past blocks' digests.
	DigestBytes int
	// KeepBlocks caches each new block, for a user that will ask for them all.
	KeepBlocks bool
	// Changed is called when the view can answer something that it could not before. It must not block.
	Changed func()
}

// View is safe for concurrent use.
type View struct {
	cfg Config

	// From the log.
	network atomic.Pointer[Network] // nil until the log is reached
	head    atomic.Pointer[head]
	mempool *mempool.Mirror
	lineage lineage

	// From the publisher, on request.
	questions, txSearches, indexSearches *semaphore.Weighted
	reads                                turns
	journal, peerReorgs                  *latest[timeline]
	publisher                            *latest[publisherHead]
	branches                             *cache[*record.Reorg]  // by the hash of both ends
	peerBlocks                           *cache[chain.BlockRef] // by the hash of a cursor
	recent                               recentHashes
	blocks                               *cache[[]record.Tx]
	digests                              *cache[*digest.Block]
	coverage                             coveragePoll
}

// New returns a view whose head is in era 0 until Run has reached the log.
func New(cfg Config) *View {
	v := &View{
		cfg:           cfg,
		mempool:       mempool.New(),
		lineage:       lineage{begun: make(chan struct{}, 1), parents: map[chain.BlockRef]chainhash.Hash{}},
		peerBlocks:    newCache(branchCacheBlocks, func(chain.BlockRef) int { return 1 }),
		questions:     semaphore.NewWeighted(maxInFlight),
		txSearches:    semaphore.NewWeighted(maxInFlight),
		indexSearches: semaphore.NewWeighted(maxInFlight),
		reads:         turns{free: maxInFlight},
		journal:       newLatest[timeline](),
		peerReorgs:    newLatest[timeline](),
		publisher:     newLatest[publisherHead](),
		branches:      newCache(branchCacheBlocks, func(r *record.Reorg) int { return len(r.Disconnected) + 1 }),
		recent:        recentHashes{turn: semaphore.NewWeighted(1)},
		blocks:        newCache(blockCacheBytes, record.HeapSize),
		digests:       newCache(cfg.DigestBytes, (*digest.Block).Size),
		coverage:      coveragePoll{wanted: make(chan struct{}, 1)},
	}
	v.head.Store(&head{moved: make(chan struct{})})
	return v
}

// Run follows the log, and passes it on to the consumer, until ctx ends.
func (v *View) Run(ctx context.Context, c Consumer) {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	tasks.Go(func() { v.mempool.Run(ctx, v.cfg.Bus, v.cfg.Log, v.mempoolLoaded) })
	tasks.Go(func() { v.pollCoverage(ctx) })
	tasks.Go(func() { v.seedLineage(ctx) })
	v.cfg.Bus.Follow(ctx, logReader{v, c}, v.cfg.Meter)
}
