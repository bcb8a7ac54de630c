// Package txfinder finds the block of a confirmed transaction: in the source's index, and for want
// of a complete one among the chain's recent blocks.
package txfinder

import (
	"context"
	"log/slog"
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
)

// Config is what a Finder works with.
type Config struct {
	Source source.History
	// Index says how the source's index stands now. Core may gain or lose one whenever it starts.
	Index func(context.Context) (source.TxIndex, error)
	// Tip returns the last block that was published.
	Tip func() (chain.BlockRef, error)
	// Oldest returns the first height that is not pruned. It may be nil.
	Oldest func() uint32
	Log    *slog.Logger
}

// Finder is safe for concurrent use.
type Finder struct {
	cfg    Config
	recent *recent
}

// New returns a Finder that reads no block until it is asked.
func New(cfg Config) *Finder { return &Finder{cfg, newRecent(cfg)} }

// search is one question, and what has been found so far.
type search struct {
	tip     chain.BlockRef
	missing []chainhash.Hash
	found   map[chainhash.Hash]chain.BlockRef
}

// take moves the transactions that place knows from missing to found.
func (s *search) take(place func(chainhash.Hash) (chain.BlockRef, bool)) {
	s.missing = slices.DeleteFunc(s.missing, func(txid chainhash.Hash) bool {
		block, ok := place(txid)
		if ok {
			s.found[txid] = block
		}
		return ok
	})
}

// done is never true of a search for nothing, which goes as far as any would.
func (s *search) done() bool { return len(s.missing) == 0 && len(s.found) > 0 }

// Find returns the blocks of tip's chain that hold the transactions, and how far it has looked for
// the rest. With no txids, it says how far it would look.
func (f *Finder) Find(ctx context.Context, tip chain.BlockRef, txids []chainhash.Hash) (map[chainhash.Hash]chain.BlockRef, chain.Coverage, error) {
	s := &search{tip, slices.Clone(txids), map[chainhash.Hash]chain.BlockRef{}}
	index, err := f.searchIndex(ctx, s)
	var recent chain.Coverage
	if err == nil && !index.Complete && !s.done() {
		recent, err = f.recent.search(ctx, s)
	}
	switch {
	case err != nil:
		return nil, chain.Coverage{}, err
	case index.Complete || s.done():
		return s.found, chain.Coverage{Extent: chain.Exhaustive}, nil
	case !index.On || recent.Extent == chain.Unfinished:
		return s.found, recent, nil
	}
	percent := 100 * uint64(min(index.Height, tip.Height)) / uint64(max(tip.Height, 1))
	return s.found, chain.Coverage{Extent: chain.PartOfIndex, Progress: uint32(percent)}, nil
}

// searchIndex returns how much of the index it can vouch for having searched.
func (f *Finder) searchIndex(ctx context.Context, s *search) (source.TxIndex, error) {
	before, err := f.cfg.Index(ctx)
	if err != nil || !before.On || len(s.missing) == 0 {
		return before, err
	}
	indexed, err := f.cfg.Source.TxBlocks(ctx, s.tip, s.missing)
	if err != nil {
		return before, err
	}
	s.take(func(txid chainhash.Hash) (chain.BlockRef, bool) { block, ok := indexed[txid]; return block, ok })
	if s.done() {
		return before, nil
	}
	// A Core that has restarted without its index answers as if the index lacked the transactions.
	after, err := f.cfg.Index(ctx)
	if !after.On || before.Complete {
		return after, err
	}
	return before, err
}
