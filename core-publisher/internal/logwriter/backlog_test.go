package logwriter

import (
	"context"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/core-publisher/internal/testkit/chaintest"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
)

// catchUp replays the backlog from a published tip, and checks that it leads to the chain's state
// without a gap and without a needless disconnect. It returns the weight of each batch.
func catchUp(t rapid.TB, c *chaintest.Chain, tip chain.BlockRef) (weights []int) {
	snapshot := c.Attach(nil)
	b, err := findBacklog(context.Background(), c, nil, tip, snapshot)
	if err != nil {
		t.Fatal(err)
	}
	var mempool []source.Entered
	var disconnected []chain.BlockRef
	floor := min(tip.Height+1, snapshot.Tip.Height)
	parent := func(shelved *source.Block) chain.BlockRef {
		block, err := shelved.Bare(context.Background())
		if err != nil {
			t.Fatal(err)
		}
		return block.Parent()
	}
	err = b.replay(context.Background(), c, func(steps []source.Step) error {
		weights = append(weights, 0)
		for _, step := range steps {
			weights[len(weights)-1] += weigh(step)
			for _, change := range step {
				switch change := change.(type) {
				case source.Disconnected:
					if change.Block.Ref != tip {
						t.Fatalf("%s is disconnected from %s", change.Block.Ref, tip)
					}
					tip, disconnected = parent(change.Block), append(disconnected, tip)
				case source.Connected:
					if parent(change.Block) != tip || slices.Contains(disconnected, change.Block.Ref) || mempool != nil {
						t.Fatalf("%s is connected to %s", change.Block.Ref, tip)
					}
					tip = change.Block.Ref
				case source.Entered:
					mempool = append(mempool, change)
				}
			}
			if tip.Height < floor {
				t.Fatalf("a step ends at %s, in the middle of a reorg", tip)
			}
		}
		return nil
	})
	if err != nil || tip != snapshot.Tip || !slices.Equal(mempool, snapshot.Mempool) {
		t.Fatalf("reached %s, not %s, with %d of %d transactions: %v", tip, snapshot.Tip, len(mempool), len(snapshot.Mempool), err)
	}
	return weights
}

func TestBacklogJoinsAnyTipToTheChain(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := chaintest.New()
		tips := []chain.BlockRef{c.Tip()}
		for n := range rapid.Uint32Max(6).Draw(t, "changes") {
			c.Change(rapid.IntRange(0, int(c.Tip().Height)).Draw(t, "disconnect"), rapid.IntRange(0, 4).Draw(t, "connect"))
			c.Admit(chaintest.Tx(n))
			tips = append(tips, c.Tip())
		}
		catchUp(t, c, rapid.SampledFrom(tips).Draw(t, "published"))
	})
}

func TestLongBacklogComesInBoundedBatches(t *testing.T) {
	t.Parallel()
	c := chaintest.New()
	published := c.Tip()
	c.Change(0, bus.MaxHashes+1)
	if weights := catchUp(t, c, published); slices.Max(weights) > paceWeight {
		t.Errorf("the batches weigh %v", weights)
	}
}
