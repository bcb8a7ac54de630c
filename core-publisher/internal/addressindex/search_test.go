package addressindex

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"pgregory.net/rapid"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
)

func TestEveryAnswerEqualsAPlainScans(t *testing.T) {
	scripts := rapid.SliceOfN(rapid.IntRange(0, 40), 1, 3)
	transfers := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) transfer { return transfer{scripts.Draw(t, "from"), scripts.Draw(t, "to")} }), 0, 4)
	rapid.Check(t, func(t *rapid.T) {
		tuned := tuning{
			keyBits:     rapid.SampledFrom([]uint8{1, 4, usual.keyBits}).Draw(t, "keyBits"),
			batchBlocks: rapid.Uint16Range(1, 8).Draw(t, "batchBlocks"), batchPlaces: rapid.IntRange(1, 100).Draw(t, "batchPlaces"),
			rowPlaces: rapid.IntRange(1, 9).Draw(t, "rowPlaces"), pagePlaces: rapid.IntRange(1, 9).Draw(t, "pagePlaces"),
		}
		a, fs := newArchive(), vfs.NewCrashableMem()
		x, err := open(a.config(""), fs, tuned)
		check(t, err)
		defer func() { check(t, x.Close()) }()
		tips := []chain.BlockRef{a.tip()}
		search := func(t *rapid.T, tip chain.BlockRef) (to, left uint32) {
			from := rapid.Uint32Range(min(max(1, a.oldest), tip.Height), tip.Height).Draw(t, "from")
			to = rapid.Uint32Range(from, tip.Height).Draw(t, "to")
			return to, a.search(t, x, tip, from, to, keysOf(scripts.Draw(t, "scripts")...))
		}
		t.Repeat(map[string]func(*rapid.T){
			"mine": func(t *rapid.T) {
				for range rapid.IntRange(1, 6).Draw(t, "blocks") {
					a.mine(transfers.Draw(t, "transfers")...)
					tips = append(tips, a.tip())
				}
			},
			"switch to an earlier tip": func(t *rapid.T) {
				other := a.chains[rapid.SampledFrom(tips).Draw(t, "tip").Hash]
				if int(a.oldest) >= len(other) || other[a.oldest] != a.active[a.oldest] {
					t.Skip("no node could")
				}
				a.active = other
			},
			"prune": func(t *rapid.T) {
				if rapid.IntRange(0, 3).Draw(t, "seldom") == 3 {
					a.oldest = rapid.Uint32Range(a.oldest, a.tip().Height).Draw(t, "oldest")
				}
			},
			"index a batch, in which a read may fail": func(t *rapid.T) {
				a.failFrom = rapid.Uint32Range(0, a.tip().Height+5).Draw(t, "failFrom")
				if _, err := x.advance(context.Background(), a.tip()); !errors.Is(err, source.ErrNotFound) {
					check(t, err)
				}
				a.failFrom = 0
			},
			"crash, and lose the last batch or some of its files": func(t *rapid.T) {
				keep := vfs.CrashCloneCfg{UnsyncedDataPercent: rapid.IntRange(0, 100).Draw(t, "kept"), RNG: rand.New(rand.NewPCG(1, 2))}
				from := a.tip().Height
				shared, unplaced := x.shared(context.Background(), x.outline.Load(), a.tip(), from) // a build never extends another branch
				if blocks, _ := x.digestBatch(context.Background(), a.tip(), from); unplaced == nil && from == shared+1 && len(blocks) > 0 {
					check(t, x.write(x.outline.Load().Next, blocks, x.outline.Load().with(from, 1)))
					_, err = x.store.db.AsyncFlush()
					check(t, err)
				}
				fs = fs.CrashClone(keep)
				check(t, x.Close())
				x, err = open(a.config(""), fs, tuned)
				check(t, err)
			},
			"search any branch": func(t *rapid.T) { search(t, rapid.SampledFrom(tips).Draw(t, "tip")) },
			"catch up and search": func(t *rapid.T) {
				a.build(t, x)
				if to, left := search(t, a.tip()); left <= to && to > 0 {
					t.Fatalf("an index that is level does not answer for height %d", left)
				}
			},
		})
	})
}

func TestASearchReadsOnlyTheScriptsTransactionsOnTheChain(t *testing.T) {
	a := newArchive()
	x := a.open(t, usual)
	for i := range 50 {
		a.mine(transfer{[]int{100 + i}, []int{7, 200 + i}}, transfer{[]int{300 + i}, []int{400 + i}})
	}
	a.build(t, x)
	a.active = a.active[:31]
	for range 25 {
		a.mine(transfer{[]int{1}, []int{2}})
	}
	a.build(t, x)
	if left := a.search(t, x, a.tip(), 11, 55, keysOf(7, 215, 999)); left != 56 || a.reads.Load() != 20 {
		t.Errorf("got to height %d with %d reads, want 56 with 20", left, a.reads.Load())
	}
}

func TestAPageIsBoundedHoweverManyPaymentsThereAre(t *testing.T) {
	a := newArchive()
	x := a.open(t, usual)
	for range 30 {
		a.mine(slices.Repeat([]transfer{{[]int{1}, []int{2}}}, 300)...)
	}
	a.build(t, x)
	page, err := x.Search(t.Context(), a.tip(), 1, 30, keysOf(1, 2))
	if check(t, err); len(page) == 0 || a.reads.Load() > int64(usual.pagePlaces)+300 {
		t.Errorf("a page of %d blocks took %d reads", len(page), a.reads.Load())
	}
	a.search(t, x, a.tip(), 1, 30, keysOf(1, 2))
}

func TestAnIndexThatPruningOvertakesStartsAgainAtTheOldestBlock(t *testing.T) {
	a := newArchive()
	x := a.open(t, usual)
	for height := 1; height <= 20; height++ {
		if a.mine(); height == 5 {
			a.build(t, x)
		}
	}
	a.oldest = 12
	a.build(t, x)
	if got := x.Status(); got != (Status{First: 12, Height: 20}) {
		t.Errorf("the status is %+v", got)
	}
	a.oldest = 0 // the blocks between are still not indexed
	if left := a.search(t, x, a.tip(), 3, 20, keysOf(0)); left != 3 || x.Status().First != 12 {
		t.Errorf("it answers up to %d, and has the status %+v", left, x.Status())
	}
}
