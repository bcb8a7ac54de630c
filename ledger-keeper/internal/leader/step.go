package leader

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/chainview"
	"github.com/satcast/satcast/internal/chainview/digest"
	"github.com/satcast/satcast/internal/ledger"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/wake"
	"github.com/satcast/satcast/ledger-keeper/internal/book"
)

// A step that only extends the chain, and a round of a backfill, end with the block that reaches either of these.
const (
	stepSightings = 20_000
	stepTime      = 2 * time.Second
)

var errReorged = errors.New("a reorg has overtaken the search")

// step takes the ledgers towards the head of the log, and reports whether there is more to do at once.
func (t *term) step(ctx context.Context) (again bool, err error) {
	if t.reload {
		stored, err := t.store.Checkpoint(ctx, t.epoch)
		if err != nil {
			return false, err
		}
		if stored != t.checkpoint {
			t.mempoolAt, t.unswept = record.Offset{}, nil
		}
		t.setCheckpoint(stored)
		t.reload = false
		wake.Up(t.searchDue)
	}
	at := t.trail.pin()
	defer t.trail.unpin()
	defer func() { t.metrics.at(t.checkpoint, at.Tip) }()
	live, err := t.store.HasLiveWatches(ctx)
	if err != nil {
		return false, err
	}
	if live {
		again, err = t.follow(ctx, at)
	} else {
		err = t.skip(ctx, at)
	}
	if err != nil || again || t.mempoolAt != at.Offset() {
		return again, err
	}
	return t.takeBackfills(ctx, at)
}

// skip reads no block. It is for a database in which none can matter yet.
func (t *term) skip(ctx context.Context, at record.Place) error {
	if !at.InSync() {
		return t.fallBehind(ctx)
	}
	if t.checkpoint.Tip != at.Tip || !t.checkpoint.InSync {
		var blocks []chain.BlockRef
		for block, err := range t.view.Chain(ctx, at.Tip, at.Tip.Height-min(at.Tip.Height, ledger.KeptBlocks-1), at.Tip.Height) {
			if err != nil {
				return err
			}
			blocks = append(blocks, block)
		}
		if err := t.commit(ctx, func(tx *ledger.LeaderTx) error { return tx.Move(ctx, at.Tip, blocks, true) }); err != nil {
			return err
		}
	}
	t.mempoolAt, t.unswept = at.Offset(), nil
	return nil
}

// fallBehind tells readers that the ledgers are not in sync.
func (t *term) fallBehind(ctx context.Context) error {
	if !t.checkpoint.InSync {
		return nil
	}
	return t.commit(ctx, func(tx *ledger.LeaderTx) error { return tx.Move(ctx, t.checkpoint.Tip, nil, false) })
}

// follow takes nothing away from a ledger unless the source is in sync, or a block conflicts with it. It commits a
// reorg only together with the whole new branch and the mempool, so that only its net effect is told.
func (t *term) follow(ctx context.Context, at record.Place) (again bool, _ error) {
	old, whole := t.checkpoint.Tip, at.InSync() && t.view.HasMempool(at.Offset())
	fork, err := t.fork(ctx, at.Point)
	if errors.Is(err, chainview.ErrBehind) || err == nil && !whole && (fork != old || fork == at.Tip) {
		return false, t.fallBehind(ctx)
	} else if err != nil {
		return false, err
	}
	departed, traced := t.trail.between(t.mempoolAt, at.Offset())
	doubted := t.missing
	if !traced {
		if doubted, err = t.doubtAll(ctx, fork); err != nil {
			return false, err
		}
	}
	m := newMatcher(t.store, t.view.Network().Params, doubted)
	tip, blocks, err := t.matchChain(ctx, m, fork, at.Tip, fork == old)
	if err != nil {
		return false, err
	}
	again = tip != at.Tip
	news := book.News{Tip: tip.Height, Departed: map[chainhash.Hash]book.Cause{}}
	if tip != old {
		news.Fork = &fork.Height
	}
	if whole = whole && !again; whole {
		news.Departed = departed
		if err := t.matchMempool(ctx, m, at.Offset(), traced); err != nil {
			return false, err
		}
	}
	v := m.inquiry.conclude(news.Departed, whole, time.Now(), t.missingFor)
	news.Lacking = v.lacking
	var move func(*ledger.LeaderTx) error
	if tip != old || whole != t.checkpoint.InSync || len(v.changed)+len(v.settled) > 0 {
		move = func(tx *ledger.LeaderTx) error {
			if err := tx.SetPending(ctx, v.changed, v.settled); err != nil {
				return err
			}
			return tx.Move(ctx, tip, blocks[max(0, len(blocks)-ledger.KeptBlocks):], whole)
		}
	}
	if err := t.settle(ctx, m, news, move); err != nil {
		return false, err
	}
	if t.missing = v.left; whole {
		t.mempoolAt, t.unswept = at.Offset(), nil
	}
	return again, nil
}

func (t *term) doubtAll(ctx context.Context, fork chain.BlockRef) (doubts, error) {
	pending, err := t.store.PendingTxs(ctx)
	if err != nil {
		return doubts{}, err
	}
	orphans, err := t.store.Orphans(ctx, fork.Height)
	return newDoubts(append(pending, orphans...)), err
}

// matchChain covers the blocks after fork, and returns them and the last. That is tip, unless it may stop short.
func (t *term) matchChain(ctx context.Context, m *matcher, fork, tip chain.BlockRef, mayStop bool) (last chain.BlockRef, blocks []chain.BlockRef, _ error) {
	last, began := fork, time.Now()
	for block, err := range t.view.Chain(ctx, tip, fork.Height+1, tip.Height) {
		if err == nil {
			err = t.matchBlock(ctx, m, block)
		}
		if err != nil {
			return last, nil, err
		}
		last, blocks = block, append(blocks, block)
		if mayStop && (len(m.sightings) >= stepSightings || time.Since(began) >= stepTime) {
			break
		}
	}
	return last, blocks, nil
}

// fork returns the last block that the checkpoint shares with the chain at a point, or chainview.ErrBehind.
func (t *term) fork(ctx context.Context, at record.Point) (chain.BlockRef, error) {
	if t.checkpoint.Tip == at.Tip {
		return at.Tip, nil
	}
	fork, err := t.view.Fork(ctx, t.checkpoint.Tip, at)
	if !errors.Is(err, bus.ErrNotFound) {
		return fork, err
	}
	// This publisher has never seen the checkpoint's block.
	stored, err := t.store.RecentBlocks(ctx)
	if err != nil {
		return fork, err
	}
	for _, block := range stored {
		if block == at.Tip {
			return fork, chainview.ErrBehind
		}
		if active, err := t.view.OnChain(ctx, block, at.Tip); active || err != nil {
			return block, err
		}
	}
	return fork, fmt.Errorf("the publisher's chain has none of the ledgers' last %d blocks, up to %s", len(stored), t.checkpoint.Tip)
}

func (t *term) matchBlock(ctx context.Context, m *matcher, block chain.BlockRef) error {
	txs, err := t.view.Block(ctx, block)
	if err != nil {
		return t.unread(ctx, block, err)
	}
	return m.matchBlock(ctx, block, txs, newBlock)
}

// unread says why a block could not be read.
func (t *term) unread(ctx context.Context, block chain.BlockRef, err error) error {
	if errors.Is(err, bus.ErrNotFound) {
		if reorged, _ := t.view.Reorged(ctx, block); reorged { // or else the first error stands
			return errReorged
		}
	}
	return fmt.Errorf("at height %d: %w", block.Height, err)
}

// matchMempool covers what has entered since the last time, and what the backfills taken since then watch.
// If the way from there cannot be traced, it covers all.
func (t *term) matchMempool(ctx context.Context, m *matcher, at record.Offset, traced bool) error {
	if !traced {
		return t.searchMempool(ctx, m, 0, at, digest.All)
	}
	if len(t.unswept) > 0 {
		keys, err := t.sought(ctx, t.unswept)
		if err == nil {
			err = t.searchMempool(ctx, m, 0, at, keys)
		}
		if err != nil {
			return err
		}
	}
	return t.searchMempool(ctx, m, t.mempoolAt.Seq, at, digest.All)
}

func (t *term) searchMempool(ctx context.Context, m *matcher, after record.Seq, at record.Offset, keys digest.Query) error {
	complete, err := t.view.SearchMempoolSince(ctx, after, at, keys, func(txs []*record.Pooled) error { return m.matchPooled(ctx, txs) })
	if err == nil && !complete {
		return errors.New("the log has begun anew")
	}
	return err
}

// settle commits what follows from the matcher's sightings and the news, and then more, which may be nil.
func (t *term) settle(ctx context.Context, m *matcher, news book.News, more func(*ledger.LeaderTx) error) error {
	news.Sightings = m.sightings
	changes, err := book.Settle(ctx, t.store.Payments, news)
	if err != nil || len(changes) == 0 && len(m.used) == 0 && more == nil {
		return err
	}
	t.beforeCommit()
	err = t.commit(ctx, func(tx *ledger.LeaderTx) error {
		for branch, index := range m.used {
			if err := tx.UseWallet(ctx, branch.wallet, branch.number, index); err != nil {
				return err
			}
		}
		if news.Fork != nil {
			if err := tx.TrimMined(ctx, *news.Fork); err != nil {
				return err
			}
		}
		if err := tx.Record(ctx, changes); err != nil || more == nil {
			return err
		}
		return more(tx)
	})
	if err == nil {
		t.metrics.count(changes)
	}
	if len(m.used) > 0 {
		wake.Up(t.searchDue)
	}
	return err
}
