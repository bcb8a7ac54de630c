package leader

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/chainview"
	"github.com/satcast/satcast/internal/chainview/digest"
	"github.com/satcast/satcast/internal/ledger"
	"github.com/satcast/satcast/ledger-keeper/internal/book"
)

// finding is what some backfills have found on tip's chain, up to a height.
type finding struct {
	backfills []ledger.ID
	tip       chain.BlockRef
	through   uint32
	matches   *matcher
	done      chan error // has room for the answer
}

// record writes a finding, unless a reorg has taken the chain that it was found on.
func (t *term) record(ctx context.Context, f finding) error {
	if active, err := t.view.OnChain(ctx, f.tip, t.checkpoint.Tip); err != nil {
		return err
	} else if !active {
		return errReorged
	}
	return t.settle(ctx, f.matches, book.News{Tip: t.checkpoint.Tip.Height}, func(tx *ledger.LeaderTx) error {
		return tx.Advance(ctx, f.backfills, f.through, f.tip.Height)
	})
}

// searchBackfills grows the wallets and searches the past, until ctx ends. Every other round is for the backfill
// that has the most left, and the rest for that with the least, so a new address never waits for an old wallet.
func (t *term) searchBackfills(ctx context.Context) {
	for lowest, idle := true, true; ; lowest = !lowest {
		if idle {
			select {
			case <-ctx.Done():
				return
			case <-t.searchDue:
			}
		}
		busy, err := t.round(ctx, lowest)
		if idle = !busy && err == nil; err != nil {
			t.failed(ctx, "a backfill is held up", err)
			select {
			case <-ctx.Done():
				return
			case <-time.After(retryPause):
			}
		}
	}
}

func (t *term) round(ctx context.Context, lowest bool) (busy bool, _ error) {
	if t.tip.Load() == nil { // the first step wakes the searcher again
		return false, nil
	}
	params := t.view.Network().Params
	grew, growErr := t.store.GrowWallets(ctx, params)
	all, err := t.store.Backfills(ctx)
	if err != nil {
		return false, err
	}
	if t.metrics.backfillsLeft(all); len(all) == 0 {
		return grew, growErr
	}
	// The tip is read after the backfills, so it is not from before any of them was taken.
	f := finding{tip: *t.tip.Load(), matches: newMatcher(t.store, params, doubts{}), done: make(chan error, 1)}
	for _, b := range all {
		if b.Next > min(b.Last, f.tip.Height) {
			f.backfills = append(f.backfills, b.ID)
		}
	}
	if len(f.backfills) == 0 {
		first := 0
		if !lowest {
			first = slices.IndexFunc(all, func(b ledger.Backfill) bool { return b.Next == all[len(all)-1].Next })
		}
		if err := t.search(ctx, &f, all[first:]); err != nil {
			return true, err
		}
		t.afterSearch()
	}
	select {
	case t.found <- f:
		return true, errors.Join(<-f.done, growErr)
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

// search takes the first backfill further, and with it those of the rest that can share its reads. None of those is lower.
func (t *term) search(ctx context.Context, f *finding, backfills []ledger.Backfill) error {
	first, keys := backfills[0], 0
	if oldest, err := t.view.Oldest(ctx); err != nil {
		return err
	} else if first.Scan && first.Next < oldest { // the node has pruned on since
		f.backfills, f.through = []ledger.ID{first.ID}, oldest-1
		return nil
	}
	indexed := func(b ledger.Backfill) bool {
		return t.view.Network().AddressIndex && b.OnlyScripts && b.Keys <= ledger.MaxListed
	}
	last := min(first.Last, f.tip.Height)
	for _, b := range backfills {
		if b.Next <= last && indexed(b) == indexed(first) && (!indexed(b) || keys+b.Keys <= ledger.MaxListed) {
			f.backfills, keys = append(f.backfills, b.ID), keys+b.Keys
		}
	}
	query, err := t.sought(ctx, f.backfills)
	if err != nil {
		return err
	}
	s := t.view.Search(chainview.Question{Tip: f.tip, From: first.Next, To: last, Keys: query})
	defer s.Close()
	for began := time.Now(); f.through == 0 || !s.Done() && len(f.matches.sightings) < stepSightings && time.Since(began) < stepTime; {
		found, err := s.Next(ctx)
		if err != nil {
			return t.unread(ctx, found.Block, err)
		}
		if err := f.matches.matchBlock(ctx, found.Block, found.Txs, pastBlock); err != nil {
			return err
		}
		f.through = found.Block.Height
	}
	return nil
}

// sought returns the query for some backfills' keys.
func (t *term) sought(ctx context.Context, backfills []ledger.ID) (digest.Query, error) {
	keys, listed, err := t.store.Sought(ctx, backfills)
	if !listed {
		return digest.All, err
	}
	return digest.NewQuery(slices.Values(keys)), err
}
