package follower

import (
	"slices"
	"testing"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/core-publisher/internal/testkit/nodetest"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/coretest"
)

func TestADeepReorgHoldsFewBlocksAndRepairsTheMempool(t *testing.T) {
	const depth, heavyBlock, mostHeld = 21, 900_000, 18 << 20
	r := newCore(t, coretest.Settings{}, depth+5)
	r.open(r.config())
	back, lost, moved, mined, outbid := r.draft(), r.draft(), r.draft(), r.draft(), r.draft()
	fork := r.coreTip()
	// Both branches spend the same coins, so that no large transaction returns.
	branch := func(size int, last ...*regtest.Tx) (blocks []chain.BlockRef) {
		tip := fork
		for i, coin := range r.coins[:depth] {
			txs := []*regtest.Tx{regtest.NewTx([]regtest.Coin{coin}, owner).Padded(size)}
			if i == depth-1 {
				txs = append(txs, last...)
			}
			tip = r.extend(tip, 1, txs...)[0]
			blocks = append(blocks, tip)
		}
		return blocks
	}
	old := branch(heavyBlock, back, lost, moved)
	orphan := r.send(child(lost))
	for _, tx := range []*regtest.Tx{child(moved), mined, outbid} {
		r.send(tx)
	}
	r.settle()

	rival := branch(1, moved, mined, outbid.Rival(), lost.Rival())
	rival = append(rival, r.extend(rival[depth-1], 1)...)
	changes := r.settle()
	if held := nodetest.Held(changes); held > mostHeld {
		t.Errorf("the step holds %d bytes of blocks", held)
	}
	var want []told
	for _, block := range slices.Backward(old) {
		want = append(want, disconnected(block))
	}
	want = append(want, left(mined, source.Mined), left(outbid, source.BlockConflict), entered(back), left(orphan, source.Reorged))
	for _, block := range rival {
		want = append(want, connected(block))
	}
	r.compare(changes, want...)
}
