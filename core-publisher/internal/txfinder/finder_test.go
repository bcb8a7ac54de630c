package txfinder

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/core-publisher/internal/testkit/chaintest"
	"github.com/satcast/satcast/internal/chain"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, can choose another
	goleak.VerifyTestMain(m)
}

type tester interface {
	Helper()
	Fatalf(string, ...any)
}

// rig is a Finder and its source.
type rig struct {
	*chaintest.Chain
	t      tester
	finder *Finder
	active []*source.Block // from height 1
	oldest uint32

	index      []source.TxIndex // the next answers; the last one stays
	searched   *source.TxIndex  // what TxBlocks has, if not the next answer
	reads      map[chain.BlockRef]int
	unreadable chain.BlockRef
}

func newRig(t tester, blocks int) *rig {
	r := &rig{Chain: chaintest.New(), t: t, index: []source.TxIndex{{}}, reads: map[chain.BlockRef]int{}}
	r.finder = New(Config{
		Source: r, Log: slog.New(slog.DiscardHandler), Oldest: func() uint32 { return r.oldest },
		Tip: func() (chain.BlockRef, error) { return r.Tip(), nil },
		Index: func(context.Context) (source.TxIndex, error) {
			index := r.index[0]
			r.index = r.index[min(1, len(r.index)-1):]
			return index, nil
		},
	})
	r.finder.recent.readTime = time.Hour
	r.change(0, blocks)
	return r
}

func (r *rig) change(disconnect, connect int) {
	r.active = r.active[:len(r.active)-disconnect]
	for _, change := range r.Change(disconnect, connect)[disconnect:] {
		r.active = append(r.active, change.(source.Connected).Block)
	}
}

func (r *rig) StaleBlock(ctx context.Context, ref chain.BlockRef) (*source.Block, error) {
	if r.reads[ref]++; ref == r.unreadable || ref.Height < r.oldest {
		return nil, source.ErrNotFound
	}
	return r.Chain.StaleBlock(ctx, ref)
}

func (r *rig) TxBlocks(ctx context.Context, tip chain.BlockRef, txids []chainhash.Hash) (map[chainhash.Hash]chain.BlockRef, error) {
	found, err := r.Chain.TxBlocks(ctx, tip, txids)
	index := r.index[0]
	if r.searched != nil {
		index = *r.searched
	}
	maps.DeleteFunc(found, func(_ chainhash.Hash, b chain.BlockRef) bool { return !index.Complete && b.Height > index.Height })
	return found, err
}

// expect asks about the transactions of some blocks.
func (r *rig) expect(tip chain.BlockRef, asked, found []*source.Block, coverage chain.Coverage) {
	r.t.Helper()
	var txids []chainhash.Hash
	for _, b := range asked {
		txids = append(txids, b.Txs[0].ID)
	}
	want := map[chainhash.Hash]chain.BlockRef{}
	for _, b := range found {
		want[b.Txs[0].ID] = b.Ref
	}
	got, covered, err := r.finder.Find(context.Background(), tip, txids)
	if err != nil || !maps.Equal(got, want) || covered != coverage {
		r.t.Fatalf("under %s: found %d with %+v, %v; want %d with %+v", tip, len(got), covered, err, len(want), coverage)
	}
}

var (
	recentOnly = chain.Coverage{Extent: chain.RecentOnly}
	exhaustive = chain.Coverage{Extent: chain.Exhaustive}
)

func TestRecentMeansTheLastBlocksThatAreNotPruned(t *testing.T) {
	r := newRig(t, chain.RecentBlocks+2)
	r.expect(r.Tip(), r.active[len(r.active)-2:], r.active[len(r.active)-2:], exhaustive)
	if len(r.reads) != 2 {
		t.Errorf("%d blocks were read, to find what the last two have", len(r.reads))
	}
	r.expect(r.Tip(), r.active, r.active[2:], recentOnly)

	r = newRig(t, 10)
	r.oldest = 4
	r.expect(r.Tip(), r.active, r.active[3:], recentOnly)
}

func TestAnyTipIsAnsweredFromOneReadOfEachBlock(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := newRig(t, rapid.IntRange(1, 2*chain.RecentBlocks).Draw(t, "blocks"))
		chains, all := [][]*source.Block{slices.Clone(r.active)}, slices.Clone(r.active)
		for range 5 {
			depth := rapid.IntRange(0, min(4, len(r.active)-1)).Draw(t, "depth")
			before, kept := len(r.active), len(r.active)-depth
			r.change(depth, rapid.SampledFrom([]int{0, 1, 5, chain.RecentBlocks}).Draw(t, "connected"))
			chains, all = append(chains, slices.Clone(r.active)), append(all, r.active[kept:]...)
			if len(r.active) < before {
				clear(r.reads) // older blocks are recent again
			}

			recent := r.active[max(0, len(r.active)-chain.RecentBlocks):]
			for range 2 {
				line := rapid.SampledFrom(chains).Draw(t, "chain")
				found := slices.DeleteFunc(slices.Clone(recent), func(b *source.Block) bool { return !slices.Contains(line, b) })
				unknown := &source.Block{Txs: []*source.Tx{{ID: chainhash.Hash{1}}}}
				r.expect(line[len(line)-1].Ref, append(slices.Clone(all), unknown), found, recentOnly)
			}
			for block, reads := range r.reads {
				if reads > 1 {
					t.Fatalf("%s was read %d times", block, reads)
				}
			}
			if held := len(r.finder.recent.blocks); held > chain.RecentBlocks {
				t.Fatalf("%d blocks are held", held)
			}
		}
	})
}

func TestUnreadBlocksAreNeverTakenForEmptyOnes(t *testing.T) {
	r := newRig(t, 3)
	recent := r.finder.recent
	recent.readTime = 0
	r.expect(r.Tip(), r.active, nil, chain.Coverage{Extent: chain.Unfinished})

	recent.readTime, recent.retryPause, r.unreadable = time.Hour, time.Hour, r.active[1].Ref
	for range 2 {
		r.expect(r.Tip(), r.active, []*source.Block{r.active[0], r.active[2]}, chain.Coverage{Extent: chain.Unfinished, Progress: 3})
	}
	if reads := r.reads[r.unreadable]; reads != 1 {
		t.Errorf("the unreadable block was tried %d times within its pause", reads)
	}

	recent.at(r.unreadable).retryAt, r.unreadable = time.Now(), chain.BlockRef{}
	r.expect(r.Tip(), nil, nil, recentOnly)
	r.expect(r.Tip(), r.active, r.active, exhaustive)

	if _, _, err := r.finder.Find(t.Context(), chain.BlockRef{Height: 2}, nil); !errors.Is(err, source.ErrNotFound) {
		t.Errorf("under an unknown tip: %v", err)
	}
}

func TestTheIndexIsTakenAsItStands(t *testing.T) {
	r := newRig(t, 200)
	complete, asked := source.TxIndex{On: true, Complete: true}, []*source.Block{r.active[9], r.active[29], r.active[199]}
	r.index = []source.TxIndex{complete}
	r.expect(r.Tip(), asked, asked, exhaustive)
	r.expect(r.Tip(), nil, nil, exhaustive)
	if len(r.reads) > 0 {
		t.Errorf("%d blocks were read beside a complete index", len(r.reads))
	}

	building, some := source.TxIndex{On: true, Height: 20}, []*source.Block{asked[0], asked[2]}
	r.index = []source.TxIndex{building}
	r.expect(r.Tip(), asked, some, chain.Coverage{Extent: chain.PartOfIndex, Progress: 10})

	// Core restarts between two calls.
	r.index = []source.TxIndex{complete, {}}
	r.expect(r.Tip(), asked, asked[2:], recentOnly)
	r.index = []source.TxIndex{complete, building}
	r.expect(r.Tip(), asked, some, chain.Coverage{Extent: chain.PartOfIndex, Progress: 10})
	// The index is finished just after it was searched.
	r.index, r.searched = []source.TxIndex{building, complete}, &building
	r.expect(r.Tip(), asked, some, chain.Coverage{Extent: chain.PartOfIndex, Progress: 10})
}
