package journal

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"
	"pgregory.net/rapid"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
)

func TestACopyNamesTheBlockOfEveryCursor(t *testing.T) {
	t.Parallel()
	j, run := open(t, t.TempDir()), record.Instance(0)
	defer j.Close()
	rapid.Check(t, func(t *rapid.T) {
		run++
		made := 0
		grow := func(blocks []chainhash.Hash, n int) []chainhash.Hash {
			for blocks = slices.Clone(blocks); n > 0; n-- {
				made++
				blocks = append(blocks, chainhash.HashH(fmt.Append(nil, run, made)))
			}
			return blocks
		}
		ref := func(blocks []chainhash.Hash, height int) chain.BlockRef {
			return chain.BlockRef{Hash: blocks[height], Height: uint32(height)}
		}
		// chains[seq] is the peer's at that seq.
		chains, reorgs := [][]chainhash.Hash{grow(nil, 20)}, []record.JournalEntry{}
		for range rapid.IntRange(0, 5).Draw(t, "steps") {
			old := chains[len(chains)-1]
			kept := len(old) - rapid.IntRange(0, 3).Draw(t, "depth")
			chains = append(chains, grow(old[:kept], rapid.IntRange(0, 3).Draw(t, "blocks")))
			reorg := &record.Reorg{Fork: ref(old, kept-1)}
			for height := len(old) - 1; height >= kept; height-- {
				reorg.Disconnected = append(reorg.Disconnected, ref(old, height))
			}
			if kept < len(old) {
				reorgs = append(reorgs, record.JournalEntry{Position: record.Position{Instance: run, Seq: record.Seq(len(chains) - 1)}, Reorg: reorg})
			}
		}
		last := chains[len(chains)-1]
		end := record.Point{Position: record.Position{Instance: run, Seq: record.Seq(len(chains) - 1)}, Tip: ref(last, len(last)-1)}
		if _, _, err := j.PeerBlock(end.Position, 0); !errors.Is(err, source.ErrNotFound) {
			t.Fatalf("before the copy, got %v", err)
		}
		check(t, j.Copy(Copied{Reorgs: reorgs, Ends: []record.Point{end}, Chain: last}))
		check(t, j.Copy(Copied{Ends: []record.Point{{Position: record.Position{Instance: run}, Tip: end.Tip}}})) // as from a restored peer

		expect := func(seq, height int, want chain.BlockRef) {
			if at, got, err := j.PeerBlock(record.Position{Instance: run, Seq: record.Seq(seq)}, uint32(height)); err != nil || got != want || at != want.Height {
				t.Fatalf("at seq %d and height %d, got %d and %s, want %s: %v", seq, height, at, got, want, err)
			}
		}
		for seq, blocks := range chains {
			for height := range blocks {
				expect(seq, height, ref(blocks, height))
			}
		}
		top := len(last) - 1
		safe := ref(last, max(0, top-safeDepth))
		expect(len(chains), top, safe)
		expect(len(chains)-1, top+1, safe)
		end.Seq++
		j.CopyEnd(end)
		expect(len(chains), top, end.Tip)
	})
}
