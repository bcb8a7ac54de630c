package follower

import (
	"context"
	"slices"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/core-publisher/internal/corerpc"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
)

const (
	// batchSize is how many transactions one round asks about, and so what a block may wait for.
	batchSize = 250
	// relistPolls is how often the mempool is listed even though its totals agree with ours.
	relistPolls      = 30
	progressInterval = 2 * time.Second
)

// work is what the last listing of Core's mempool left to do. Dropping any of it is safe, since
// the totals then disagree and the next poll lists again.
type work struct {
	wanted   []chainhash.Hash // listed, and not published
	doubted  []chainhash.Hash // published, and not listed
	missed   []chainhash.Hash // wanted in a load, and gone when asked for
	relist   bool
	polls    int    // since the listing
	sequence uint64 // Core's, at the listing; 0 after a restart

	load loadPhase
	// chainComplete is the judge's word on Core's chain. Without it, a transaction that Core lacks
	// may be in a block that Core lacks.
	chainComplete bool

	reported time.Time // when a load's progress was last logged; zero outside a load
}

// loadPhase is how far the mempool has been read since the follower or Core started.
type loadPhase int

const (
	unlisted loadPhase = iota // since Core has read its saved mempool
	listed
	// fetched says that the listing has been worked through. What had gone from Core by then may be in
	// a new block, so the next round must find the same tip.
	fetched
	whole
)

func (f *Follower) pending() int { return len(f.work.wanted) + len(f.work.doubted) + f.hints.count() }

// followMempool deals with one batch of the differences from Core's mempool.
func (f *Follower) followMempool(ctx context.Context, info corerpc.MempoolInfo, polled bool) error {
	w := &f.work
	if polled {
		// A listing is megabytes, and the totals show nearly every change that ZMQ did not tell.
		count, fees := f.pool.Totals()
		differs := f.pending() == 0 && (count != info.Count || fees != int64(info.Fees))
		w.polls++
		w.relist = w.relist || differs || w.polls >= relistPolls
	}
	if lost := f.hints.takeLost(); lost || w.relist {
		if err := f.list(ctx); err != nil {
			return err
		}
		if info.Loaded && w.load != whole {
			w.load = listed
		}
	}
	if err := f.pace(ctx); err != nil {
		return err
	}

	// Hints go first, so that a load delays no new payment.
	added, removed := f.hints.take(batchSize)
	gone, rivals, err := f.examine(ctx, f.tip, append(removed, shift(&w.doubted, batchSize-len(removed))...))
	if err != nil {
		return err
	}
	wanted := shift(&w.wanted, batchSize-len(added))
	entering, err := f.fetch(ctx, f.tip, slices.Concat(added, rivals, wanted))
	if err != nil {
		return err
	}
	for _, e := range entering {
		f.change(func() source.Step { return f.pool.Add(e) })
	}
	// Core never says whether it was size, age or another rule.
	f.change(func() source.Step { return f.pool.Evict(gone, source.Policy) })
	if w.load == listed {
		err = f.advanceLoad(ctx, wanted)
	}
	f.report()
	return err
}

// advanceLoad follows each batch of a load. A transaction that was gone when it was asked for may have
// been in a block that has since left the chain. So the load ends only when a listing lacks it too.
func (f *Follower) advanceLoad(ctx context.Context, asked []chainhash.Hash) error {
	w := &f.work
	w.missed = append(w.missed, slices.DeleteFunc(asked, f.published)...)
	if len(w.wanted)+len(w.doubted) > 0 {
		return nil
	}
	if len(w.missed) > 0 {
		txids, err := f.readListing(ctx, f.tip)
		if err != nil {
			return err
		}
		held := setOf(txids)
		w.wanted, w.missed = slices.DeleteFunc(w.missed, func(id chainhash.Hash) bool { return !held[id] }), nil
	}
	if len(w.wanted) == 0 {
		w.load = fetched
	}
	return nil
}

func (f *Follower) published(txid chainhash.Hash) bool { return f.pool.Tx(txid) != nil }

// list compares the whole of Core's mempool with ours.
func (f *Follower) list(ctx context.Context) error {
	held, err := f.readListing(ctx, f.tip)
	if err != nil {
		return err
	}
	f.metrics.listings.Inc()
	w := &f.work
	w.doubted, w.relist, w.polls = f.lacking(setOf(held)), false, 0
	w.wanted, w.missed = slices.DeleteFunc(held, f.published), nil
	return nil
}

// readListing also notices a restart of Core that came and went between two rounds.
func (f *Follower) readListing(ctx context.Context, tip chain.BlockRef) ([]chainhash.Hash, error) {
	listing, err := f.live.Mempool(ctx, tip.Hash)
	if err != nil {
		return nil, err
	}
	last := f.work.sequence
	if f.work.sequence = listing.Sequence; listing.Sequence < last {
		return nil, errRestarted
	}
	return listing.Txids, nil
}

// lacking returns the published transactions that are not held, in order of arrival.
func (f *Follower) lacking(held map[chainhash.Hash]bool) (txids []chainhash.Hash) {
	for _, e := range f.pool.Filter(func(id chainhash.Hash) bool { return !held[id] }) {
		txids = append(txids, e.Tx.ID)
	}
	return txids
}

// report logs the progress of a load that takes more than one batch.
func (f *Follower) report() {
	w := &f.work
	f.metrics.pending.Set(float64(len(w.wanted)))
	switch count, _ := f.pool.Totals(); {
	case len(w.wanted) > 0 && time.Since(w.reported) >= progressInterval:
		w.reported = time.Now()
		f.cfg.Log.Info("loading Core's mempool", "loaded", count, "left", len(w.wanted))
	case len(w.wanted) == 0 && !w.reported.IsZero():
		w.reported = time.Time{}
		f.cfg.Log.Info("loaded Core's mempool", "transactions", count)
	}
}

// shift removes up to n items from the front of a queue.
func shift(queue *[]chainhash.Hash, n int) []chainhash.Hash {
	n = min(n, len(*queue))
	front := (*queue)[:n:n]
	*queue = (*queue)[n:]
	return front
}

func setOf(hashes []chainhash.Hash) map[chainhash.Hash]bool {
	set := make(map[chainhash.Hash]bool, len(hashes))
	for _, hash := range hashes {
		set[hash] = true
	}
	return set
}
