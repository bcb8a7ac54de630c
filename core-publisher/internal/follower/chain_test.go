package follower

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/testkit/coretest"
)

func TestAReorgRepairsTheMempoolInItsStep(t *testing.T) {
	r := newRig(t, coretest.Settings{})
	fork, back, doomed := r.Tip(), r.draft(), r.draft()
	stale := r.mine(back, doomed)
	r.send(child(back))
	orphan, premature := r.send(child(doomed)), r.send(r.draft())
	r.settle()
	branch := r.extend(fork, 2, doomed.Rival())
	r.core.Evict(premature.ID())
	r.expect(disconnected(stale), entered(back), left(orphan, source.Reorged), left(premature, source.Reorged), connected(branch[0]), connected(branch[1]))
}

func TestAReorgThatCoreHasGoneBeyond(t *testing.T) {
	r := newRig(t, coretest.Settings{})
	fork, back := r.Tip(), r.draft()
	stale := r.mine(back)
	survivor := r.send(child(back))
	r.settle()
	branch := r.extend(fork, 3)
	r.expect(disconnected(stale), left(survivor, source.Reorged), connected(branch[0]), connected(branch[1]),
		connected(branch[2]), entered(back), entered(survivor))
}

func TestARollbackInProgressIsOneReorg(t *testing.T) {
	r := newRig(t, coretest.Settings{})
	first, second := r.mine(), r.mine()
	r.settle()
	check(t, r.core.RPC.Invalidate(ctx, second.Hash))
	r.before("getrawmempool", 1, func() { check(t, r.core.RPC.Invalidate(ctx, first.Hash)) })
	r.expectMoved()
	r.expect(disconnected(second), disconnected(first))
}

func TestABlockWithoutPrevoutsIsNeverPublished(t *testing.T) {
	for _, rest := range []bool{false, true} {
		r := newRig(t, coretest.Settings{REST: rest, NoUndo: true})
		block := r.mine(r.draft())
		_, err := r.Block(ctx, block)
		if failure := r.round(ctx, true); !errors.Is(failure, source.ErrNotFound) || !errors.Is(err, source.ErrNotFound) || len(r.seen.Take()) > 0 {
			t.Errorf("the round gave %v, and history %v", failure, err)
		}
		r.core.Set(func(s *coretest.Settings) { s.NoUndo = false })
		r.expect(connected(block))
	}
}

func TestHistoryAnswersForAnyBranch(t *testing.T) {
	r := newRig(t, coretest.Settings{TxIndex: true})
	fork, lost, kept := r.Tip(), r.draft(), r.draft()
	old := r.extend(fork, 2, lost)
	branch := r.extend(fork, 3, lost.Rival(), kept)
	r.settle()

	for _, line := range [][]chain.BlockRef{old, branch} {
		hashes, err := r.Hashes(ctx, line[len(line)-1], fork.Height, fork.Height+2)
		if check(t, err); !slices.Equal(hashes, []chainhash.Hash{fork.Hash, line[0].Hash, line[1].Hash}) {
			t.Errorf("the chain of %s is %v", line[0], hashes)
		}
	}
	for _, c := range []struct {
		block, tip, fork chain.BlockRef
		stale            []chain.BlockRef
	}{
		{old[1], branch[2], fork, []chain.BlockRef{old[1], old[0]}},
		{branch[0], old[1], fork, branch[:1]},
		{old[0], old[1], old[0], nil},
		{fork, branch[2], fork, nil},
		{branch[1], branch[0], branch[0], branch[1:2]},
	} {
		if stale, fork, err := r.Branch(ctx, c.block.Hash, c.tip); err != nil || fork != c.fork || !slices.Equal(stale, c.stale) {
			t.Errorf("%+v: got %v, %v, %v", c, stale, fork, err)
		}
	}
	for tip, want := range map[chain.BlockRef]map[chainhash.Hash]chain.BlockRef{
		old[1]: {lost.ID(): old[0]}, branch[2]: {kept.ID(): branch[0]}, fork: {},
	} {
		if found, err := r.TxBlocks(ctx, tip, []chainhash.Hash{lost.ID(), kept.ID(), r.send(r.draft()).ID(), {1}}); err != nil || !maps.Equal(found, want) {
			t.Errorf("under %s: found %v, %v", tip, found, err)
		}
	}
	unspent, _, err := r.Unspent(ctx, []wire.OutPoint{kept.Inputs[0].OutPoint, r.send(child(kept)).Inputs[0].OutPoint, {Index: 1 << 31}})
	if check(t, err); !slices.Equal(unspent, []bool{false, true, false}) {
		t.Errorf("unspent: %v", unspent)
	}
}

func TestHistoryThatCoreLacks(t *testing.T) {
	r := newRig(t, coretest.Settings{REST: true})
	pruned, tip := r.Tip(), r.mine()
	r.settle()
	r.core.Set(func(s *coretest.Settings) { s.PruneHeight = tip.Height })
	for _, ref := range []chain.BlockRef{pruned, {Hash: tip.Hash, Height: 9}, {Hash: chainhash.Hash{1}, Height: 1}} {
		if _, err := r.Block(ctx, ref); !errors.Is(err, source.ErrNotFound) {
			t.Errorf("block %s gave %v", ref, err)
		}
	}
	if hashes, err := r.Hashes(ctx, tip, pruned.Height, pruned.Height); err != nil || hashes[0] != pruned.Hash {
		t.Errorf("a pruned block's hash: %v, %v", hashes, err)
	}
	if stale, _, err := r.Branch(ctx, r.mine().Hash, tip); !errors.Is(err, source.ErrNotFound) {
		t.Errorf("a block that is yet to be published gave %v, %v", stale, err)
	}
	r.fail(source.ErrNotFound)
	if _, err := r.Block(ctx, chain.BlockRef{}); err == nil || errors.Is(err, source.ErrNotFound) {
		t.Errorf("while Core is failing, an unknown block gave %v", err)
	}
}

func TestHistoryOutlastsAReorgBetweenTwoCalls(t *testing.T) {
	for n := 1; n <= 4; n++ {
		r := newRig(t, coretest.Settings{})
		fork := r.Tip()
		old := r.extend(fork, 2)
		r.settle()
		r.before("getblockhash", n, func() { r.extend(fork, 3) })
		if hashes, err := r.Hashes(ctx, old[1], old[0].Height, old[1].Height); err != nil || !slices.Equal(hashes, []chainhash.Hash{old[0].Hash, old[1].Hash}) {
			t.Errorf("with a reorg before call %d: %v, %v", n, hashes, err)
		}
	}
	r := newRig(t, coretest.Settings{})
	fork := r.Tip()
	old := r.extend(fork, 2)
	r.settle()
	r.before("getblockheader", 3, func() { r.extend(fork, 3) })
	if stale, at, err := r.Branch(ctx, old[0].Hash, old[1]); err != nil || at != old[0] {
		t.Errorf("a block of the tip's own chain gave %v, %v, %v", stale, at, err)
	}
}
