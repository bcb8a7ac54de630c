package fault

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/integration/internal/replica"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
)

// pairPace is slower than that of one node, since a switch takes seconds.
const pairPace = 100 * time.Millisecond

// pairMoves has blocks often enough for both sides of a short split. It invalidates none, which
// would be a split that never heals.
func (w *Workload) pairMoves() []move {
	return slices.Concat(slices.Repeat([]move{w.pay, w.pay, w.pay, w.deposit, w.replace, w.spend, w.mine}, 4), []move{w.reorg, w.comeBack})
}

// playOnEither makes a move on one of the nodes that run, and then looks at both.
func (w *Workload) playOnEither(m move) {
	p, i := w.cluster.pair, w.rng.IntN(2)
	switch network := p.network.Load(); {
	case w.leveled:
		i = 0
	case network == Starve:
		i = 1
	case w.whole(i) == nil:
		i = 1 - i
	}
	if node := w.whole(i); node != nil {
		_ = m(node.ctx, node.Client)
	}
	if tips, both := w.look(); both && p.network.Load() == Diverge {
		w.carry(tips)
	}
}

// whole returns a node if it runs, and has got back the base and its mempool.
func (w *Workload) whole(i int) *access {
	node := w.cluster.pair.sides[i].node.Load()
	if node.ctx.Err() != nil {
		return nil
	}
	if !node.whole {
		var info struct{ Loaded bool }
		base, err := node.BlockAt(node.ctx, w.Base.Height)
		if err != nil || base != w.Base || node.Call(node.ctx, &info, "getmempoolinfo") != nil || !info.Loaded {
			return nil
		}
		node.whole = true
	}
	return node
}

func (w *Workload) look() (tips [2]chain.BlockRef, both bool) {
	both = true
	for i := range tips {
		node, err := w.whole(i), context.Canceled
		if node != nil {
			tips[i], err = w.nodes.Look(node.ctx, i, node.Client)
		}
		both = both && err == nil
	}
	return tips, both
}

// carry gives the lower node the blocks of the other, as a network would that passes no transactions.
func (w *Workload) carry(tips [2]chain.BlockRef) {
	for i, tip := range tips {
		if node := w.whole(i); node != nil && tip.Height < tips[1-i].Height {
			for _, b := range w.History.Branch(tips[1-i], tip) {
				_ = node.Submit(node.ctx, b) // It may have the block on a side branch.
			}
		}
	}
}

// mineKnown confirms a node's mempool in a block that History has even if the node dies with it.
func (w *Workload) mineKnown(ctx context.Context, node *regtest.Client) error {
	tip, err := w.History.Reached(ctx, node)
	if err != nil {
		return err
	}
	mempool, err := node.Mempool(ctx)
	if err != nil {
		return err
	}
	var txs []*regtest.Tx
	for _, tx := range w.History.Sent() { // Parents were sent first.
		if slices.Contains(mempool, tx.TxHash()) {
			txs = append(txs, &regtest.Tx{Msg: tx})
		}
	}
	return w.extend(ctx, node, tip, 1, txs...)
}

// Level mines until two nodes have one chain and empty mempools. From then on all moves go to the first.
// The faults must be over, and the workload stopped.
func (w *Workload) Level(t testing.TB) {
	t.Helper()
	p := w.cluster.pair
	p.sides[0].Await(t, "the nodes to agree", func() bool {
		time.Sleep(w.pace)
		tips, both := w.look()
		if !both || tips[0].Height != tips[1].Height {
			p.dial()
			return false
		}
		for i := range tips {
			if node := w.whole(i); tips[0] != tips[1] || len(w.mempool(t, i)) > 0 {
				_ = w.mine(node.ctx, node.Client) // The next look tells.
				return false
			}
		}
		return true
	})
	w.leveled = true
	w.cluster.Node.Store(w.whole(0).Client)
}

func (w *Workload) mempool(t testing.TB, i int) []chainhash.Hash {
	ids, err := w.whole(i).Mempool(t.Context())
	check(t, err)
	slices.SortFunc(ids, func(a, b chainhash.Hash) int { return slices.Compare(a[:], b[:]) })
	return ids
}

func (w *Workload) awaitSameMempool(t testing.TB) {
	w.cluster.pair.sides[1].Await(t, "the first node's mempool", func() bool { return slices.Equal(w.mempool(t, 0), w.mempool(t, 1)) })
}

// Replicas returns what assured clients and ledgers should have, once they have finished.
func (w *Workload) Replicas() *replica.Truth {
	if p := w.cluster.pair; p != nil {
		w.look()
		for i, s := range p.sides {
			for _, witness := range s.witnesses {
				at, run := witness.testify()
				run.Node = i
				w.nodes.Ran(uint64(at.Instance), run)
			}
		}
	}
	return w.History.Truth(w.cluster.Node.Load())
}
