package node_test

import (
	"bytes"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
)

func TestHistoryFollowsAnyBranch(t *testing.T) {
	r, ctx := newRig(t, t.TempDir()), t.Context()
	coin, fork := r.fund(1)[0], r.Tip()
	tx := r.spend("", coin)
	a1 := r.extend(fork, "a1", tx)
	a2 := r.extend(a1, "a2")
	block, err := r.Block(ctx, a1)
	check(t, err)
	if got := block.Txs[1]; got.ID != tx.ID() || got.Prevouts[0].Value != coin.Amount || !bytes.Equal(got.Prevouts[0].PkScript, coin.Owner.Script()) {
		t.Errorf("the block's transaction is %+v", got)
	}
	check(t, r.Invalidate(a1.Hash))
	b1 := r.extend(fork, "b1")

	hashes, err := r.Hashes(ctx, a2, fork.Height, a2.Height)
	if want := []chainhash.Hash{fork.Hash, a1.Hash, a2.Hash}; err != nil || !slices.Equal(hashes, want) {
		t.Errorf("the invalidated chain is %v, %v; want %v", hashes, err, want)
	}
	for _, c := range []struct {
		block, tip, fork chain.BlockRef
		stale            []chain.BlockRef
	}{
		{a2, b1, fork, []chain.BlockRef{a2, a1}},
		{b1, a2, fork, []chain.BlockRef{b1}},
		{a2, a1, a1, []chain.BlockRef{a2}},
		{b1, fork, fork, []chain.BlockRef{b1}},
		{a1, a2, a1, nil},
	} {
		stale, met, err := r.Branch(ctx, c.block.Hash, c.tip)
		if err != nil || met != c.fork || !slices.Equal(stale, c.stale) {
			t.Errorf("from %s to %s: %v, %v, %v", r.names[c.block.Hash], r.names[c.tip.Hash], stale, met, err)
		}
	}
	if stale, err := r.StaleBlock(ctx, a1); err != nil || stale.Ref != a1 || stale.Txs[1].ID != tx.ID() {
		t.Errorf("the stale block is %+v, %v", stale, err)
	}

	unknown, misplaced := chain.BlockRef{Hash: chainhash.Hash{1}}, chain.BlockRef{Hash: b1.Hash, Height: 99}
	for name, err := range map[string]error{
		"prevouts of a stale block": errOf(r.Block(ctx, a1)),
		"unknown block":             errOf(r.Block(ctx, unknown)),
		"misplaced block":           errOf(r.Block(ctx, misplaced)),
		"misplaced stale block":     errOf(r.StaleBlock(ctx, misplaced)),
		"unknown tip":               errOf(r.Hashes(ctx, unknown, 0, 0)),
		"misplaced tip":             errOf(r.Hashes(ctx, misplaced, 0, 99)),
		"unknown tip of an index":   errOf(r.TxBlocks(ctx, unknown, nil)),
	} {
		if !errors.Is(err, source.ErrNotFound) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func errOf[T any](_ T, err error) error { return err }

func TestTxIndexFollowsReorgsAndCatchesUp(t *testing.T) {
	r := newRig(t, t.TempDir())
	coins, fork := r.fund(2), r.Tip()
	moved, dropped := r.spend("", coins[0]), r.spend("", coins[1])
	expect := func(tip chain.BlockRef, want map[chainhash.Hash]chain.BlockRef) {
		t.Helper()
		got, err := r.TxBlocks(t.Context(), tip, []chainhash.Hash{moved.ID(), dropped.ID(), {1}})
		if err != nil || !maps.Equal(got, want) {
			t.Fatalf("found %v, %v; want %v", got, err, want)
		}
	}
	a1 := r.extend(fork, "a1", moved, dropped)
	expect(a1, map[chainhash.Hash]chain.BlockRef{moved.ID(): a1, dropped.ID(): a1})
	expect(fork, nil)

	r.cfg.TxIndex = false
	r.restart()
	expect(a1, nil)
	b2 := r.extend(r.extend(fork, "b1"), "b2", moved)

	r.cfg.TxIndex = true
	r.restart()
	expect(b2, map[chainhash.Hash]chain.BlockRef{moved.ID(): b2})
}

// Readers that hold a tip get its chain, whatever the writer does meanwhile.
func TestHistoryIsSteadyThroughReorgs(t *testing.T) {
	r := newRig(t, t.TempDir())
	r.fund(1)
	ctx, stop := context.WithCancel(t.Context())
	var readers sync.WaitGroup
	defer readers.Wait()
	defer stop()
	readers.Go(func() {
		for ctx.Err() == nil {
			tip := r.Tip()
			hashes, err := r.Hashes(ctx, tip, tip.Height-1, tip.Height)
			block, blockErr := r.Block(ctx, tip)
			if errors.Is(blockErr, source.ErrNotFound) {
				block, blockErr = r.StaleBlock(ctx, tip)
			}
			if err := errors.Join(err, blockErr); err != nil || hashes[1] != tip.Hash || hashes[0] != block.Header.PrevBlock {
				t.Errorf("under %s: %v, %v", tip, hashes, err)
				return
			}
		}
	})
	for range 5 {
		fork := r.Tip()
		r.mine("")
		check(t, r.Invalidate(r.extend(r.extend(fork, ""), "").Hash))
	}
}
