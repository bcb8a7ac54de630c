package node_test

import (
	"math/big"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/core-publisher/internal/node/nodetest"
)

func TestMinimumWorkFollowsTheTip(t *testing.T) {
	r := &rig{t: t, cfg: quickConfig(t.TempDir()), names: map[chainhash.Hash]string{}}
	r.cfg.Rules.MinimumWork = big.NewInt(6) // each regtest block has 2, the genesis block too
	r.Node, r.sink = nodetest.Open(t, r.cfg)
	expect := func(want bool) {
		t.Helper()
		if r.HasMinimumWork() != want {
			t.Fatalf("at height %d, HasMinimumWork is not %t", r.Tip().Height, want)
		}
	}
	r.mine("")
	expect(false)
	last := r.mine("")
	expect(true)
	r.restart()
	expect(true)
	check(t, r.Invalidate(last.Hash))
	expect(false)
}
