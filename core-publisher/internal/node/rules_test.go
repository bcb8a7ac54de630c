package node_test

import (
	"math/big"
	"strings"
	"testing"

	"github.com/satcast/satcast/core-publisher/internal/node"
	"github.com/satcast/satcast/internal/chain"
)

func TestMinimumWorkFollowsTheTip(t *testing.T) {
	// Each regtest block has a work of 2, the genesis block too.
	r := newRigWith(t, func(cfg *node.Config) { cfg.Rules.MinimumWork = big.NewInt(6) })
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

func TestMinimumChainWorkOption(t *testing.T) {
	for text, want := range map[string]string{
		"": "9a0fe15d0177d086304", "0": "0", "0x1F": "1f", strings.Repeat("0", 62) + "65": "65",
		"0x": "", "-1": "", "1_0": "", "ten": "", strings.Repeat("1", 65): "",
	} {
		got := ""
		if _, rules, err := (node.RuleOptions{MinimumChainWork: text}).Resolve(chain.Testnet4); err == nil {
			got = rules.MinimumWork.Text(16)
		}
		if got != want {
			t.Errorf("%q gave %q, want %q", text, got, want)
		}
	}
}
