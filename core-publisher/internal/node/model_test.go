package node_test

import (
	"errors"
	"flag"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/satcast/satcast/core-publisher/internal/mempool"
	"github.com/satcast/satcast/core-publisher/internal/node"
	"github.com/satcast/satcast/internal/chain"
)

// modelBlock is a block as Bitcoin Core would mark it.
type modelBlock struct {
	ref    chain.BlockRef
	parent *modelBlock
	// named is set by Invalidate; failed is also set on its descendants.
	named, failed, hasChild bool
}

func (b *modelBlock) descendsFrom(ancestor *modelBlock) bool {
	return b != nil && (b == ancestor || b.parent.descendsFrom(ancestor))
}

// Under any mix of branches, marks and restarts, the steps add up to the node's state, the tip is
// the best that is allowed, and the mempool fits on it.
func TestAnyHistoryAgreesWithTheModel(t *testing.T) {
	// Each run opens a database, so there are few, unless -rapid.checks asks for more.
	if checks := flag.Lookup("rapid.checks").Value; checks.String() == "100" {
		check(t, checks.Set("5"))
	}
	rapid.Check(t, func(rt *rapid.T) {
		r := newRig(rt, t.TempDir())
		coins := r.fund(4)
		blocks := []*modelBlock{{ref: r.Tip()}}
		find := func(ref chain.BlockRef) *modelBlock {
			return blocks[slices.IndexFunc(blocks, func(b *modelBlock) bool { return b.ref == ref })]
		}
		pick := func(rt *rapid.T, from int) *modelBlock {
			if len(blocks) == from {
				rt.Skip("no such block")
			}
			return blocks[len(blocks)-rapid.IntRange(1, len(blocks)-from).Draw(rt, "age")]
		}
		add := func(parent *modelBlock, ref chain.BlockRef) {
			parent.hasChild = true
			blocks = append(blocks, &modelBlock{ref: ref, parent: parent, failed: parent.failed})
		}
		extend := func(rt *rapid.T) {
			parent := pick(rt, 0)
			block := r.child(parent.ref)
			_, err := r.SubmitBlock(block)
			if _, rejected := errors.AsType[*node.Rejection](err); !rejected || !parent.failed {
				check(rt, err)
				add(parent, chain.BlockRef{Hash: block.BlockHash(), Height: parent.ref.Height + 1})
			}
		}
		mine := func(rt *rapid.T) {
			parent := find(r.Tip())
			add(parent, r.mine(""))
			if left := r.MempoolStats().Count; left > 0 {
				rt.Fatalf("a block left %d transactions in the mempool", left)
			}
		}
		rt.Repeat(map[string]func(*rapid.T){
			"extend": extend, "extend again": extend, "mine": mine,
			"send": func(rt *rapid.T) {
				tx := r.spend("", rapid.SampledFrom(coins).Draw(rt, "coin"))
				if rapid.Bool().Draw(rt, "generous") {
					tx = tx.Rival()
				}
				err := r.SendTx(tx.Msg, 0)
				if _, refused := errors.AsType[mempool.Refusal](err); !refused {
					check(rt, err)
					coins = slices.Insert(coins, 0, tx.Change())
				}
			},
			"invalidate": func(rt *rapid.T) {
				target := pick(rt, 1)
				check(rt, r.Invalidate(target.ref.Hash))
				target.named = target.named || !target.failed
				for _, b := range blocks {
					b.failed = b.failed || b.descendsFrom(target)
				}
			},
			"reconsider": func(rt *rapid.T) {
				target := pick(rt, 0)
				check(rt, r.Reconsider(target.ref.Hash))
				for _, b := range blocks {
					if b.descendsFrom(target) || target.descendsFrom(b) {
						b.named, b.failed = false, false
					}
				}
			},
			"restart": func(*rapid.T) {
				tip, pool := r.Tip(), r.MempoolStats()
				r.restart()
				r.expectTip(tip)
				if check(rt, r.RestoreMempool(t.Context())); r.MempoolStats() != pool {
					rt.Fatalf("the mempool was %+v, and is %+v", pool, r.MempoolStats())
				}
			},
			"": func(rt *rapid.T) {
				told, pooled := r.sink.State()
				if told != r.Tip() || len(pooled) != r.MempoolStats().Count {
					rt.Fatalf("the steps give %s and %d transactions; the node has %s and %d", told, len(pooled), r.Tip(), r.MempoolStats().Count)
				}
				tip := find(told)
				for _, b := range blocks {
					if b.named && tip.descendsFrom(b) {
						rt.Fatalf("the tip %s descends from the invalid %s", tip.ref, b.ref)
					}
					if !b.failed && !b.hasChild && b.ref.Height > tip.ref.Height {
						rt.Fatalf("%s beats the tip %s", b.ref, tip.ref)
					}
				}
			},
		})
		mine(rt)
	})
}
