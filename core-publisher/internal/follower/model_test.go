package follower

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"
	"pgregory.net/rapid"

	"github.com/satcast/satcast/core-publisher/internal/corerpc"
	"github.com/satcast/satcast/core-publisher/internal/zmq"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/coretest"
)

// world makes valid changes to Core, chosen by numbers that were drawn beforehand.
type world struct {
	*rig
	txs    []*regtest.Tx // all that were made, parents first
	blocks []chain.BlockRef
	holds  map[chain.BlockRef][]*regtest.Tx
	base   []regtest.Coin
}

type move struct{ Kind, A, B int }

var moves = rapid.Custom(func(t *rapid.T) move {
	return move{rapid.IntRange(0, 9).Draw(t, "kind"), rapid.IntRange(0, 999).Draw(t, "a"), rapid.IntRange(0, 999).Draw(t, "b")}
})

// coinsAfter returns the unspent outputs of the chain up to an index of blocks, and then of those
// of the candidates that fit, which it returns too.
func (w *world) coinsAfter(last int, candidates []*regtest.Tx) (coins []regtest.Coin, fitting []*regtest.Tx) {
	coins = slices.Clone(w.base)
	apply := func(tx *regtest.Tx) bool {
		if slices.ContainsFunc(tx.Inputs, func(c regtest.Coin) bool { return !slices.Contains(coins, c) }) {
			return false
		}
		coins = slices.DeleteFunc(coins, func(c regtest.Coin) bool { return slices.Contains(tx.Inputs, c) })
		coins = append(coins, regtest.CoinsOf(tx.Msg, owner)...)
		return true
	}
	for _, block := range w.blocks[:last+1] {
		for _, tx := range w.holds[block] {
			apply(tx)
		}
	}
	return coins, slices.DeleteFunc(slices.Clone(candidates), func(tx *regtest.Tx) bool { return !apply(tx) })
}

func (w *world) make(m move) {
	ids, err := w.core.RPC.Mempool(ctx)
	check(w.t, err)
	held := setOf(ids)
	coins, pool := w.coinsAfter(len(w.blocks)-1, slices.DeleteFunc(slices.Clone(w.txs), func(tx *regtest.Tx) bool { return !held[tx.ID()] }))
	switch {
	case m.Kind < 4:
		inputs := slices.Compact([]regtest.Coin{coins[m.A%len(coins)], coins[m.B%len(coins)]})
		w.txs = append(w.txs, w.send(regtest.NewTx(inputs, owner, owner.Output(inputs[0].Amount/2+int64(len(w.txs))))))
	case m.Kind < 6 && len(pool) > 0:
		rival := pool[m.A%len(pool)].Rival(owner.Output(50_000 + int64(len(w.txs))))
		if w.txs = append(w.txs, rival); m.B%3 > 0 { // otherwise it can only turn up in a block
			w.send(rival)
		}
	case m.Kind == 6 && len(pool) > 0:
		w.core.Evict(pool[m.A%len(pool)].ID())
	default:
		fork := len(w.blocks) - 1
		if m.Kind == 9 {
			fork = max(0, fork-1-m.B%2)
		}
		var some []*regtest.Tx
		for i, tx := range w.txs {
			if m.A>>(i%10)&1 == 1 {
				some = append(some, tx)
			}
		}
		_, txs := w.coinsAfter(fork, some)
		branch := w.extend(w.blocks[fork], len(w.blocks)-fork, txs...)
		w.blocks, w.holds[branch[0]] = append(w.blocks[:fork+1], branch...), txs
	}
}

// Core changes between rounds and between any two calls, and hints are wrong or missing. The
// auditor checks every step, and the steps must end at Core's state.
func TestAnyInterleavingStaysConsistent(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		r := newCore(t, coretest.Settings{REST: rapid.Bool().Draw(t, "rest"), TxIndex: rapid.Bool().Draw(t, "txindex")}, 3)
		r.open(r.config())
		w := &world{rig: r, blocks: []chain.BlockRef{r.Tip()}, holds: map[chain.BlockRef][]*regtest.Tx{}, base: r.coins}
		for range 4 {
			for _, m := range rapid.SliceOfN(moves, 1, 4).Draw(t, "between rounds") {
				w.make(m)
			}
			for _, tx := range w.txs {
				if hint := rapid.IntRange(0, 3).Draw(t, "hint"); hint > 1 {
					r.hints.hear(zmq.Notice{Hash: tx.ID(), Added: hint == 2, Removed: hint == 3})
				}
			}
			during, calls := rapid.MapOfN(rapid.IntRange(1, 40), moves, 0, 3).Draw(t, "before which calls"), 0
			r.core.Set(func(s *coretest.Settings) {
				s.OnCall = func(string, string) string {
					calls++
					if m, ok := during[calls]; ok {
						w.make(m)
					}
					return ""
				}
			})
			if err := r.round(ctx, rapid.Bool().Draw(t, "polled")); !errors.Is(err, corerpc.ErrMoved) {
				check(t, err)
			}
			r.core.Set(func(s *coretest.Settings) { s.OnCall = nil })
		}
		r.settle()
		r.work.relist = true
		if r.settle(); !r.agrees() {
			t.Fatalf("the steps do not add up to Core's state")
		}
		listed := map[chainhash.Hash]bool{}
		for _, e := range r.Attach(r.seen).Mempool {
			for _, in := range e.Tx.Msg.TxIn {
				if parent := in.PreviousOutPoint.Hash; r.seen.pool[parent] != nil && !listed[parent] {
					t.Fatalf("the snapshot has %s before its parent", e.Tx.ID)
				}
			}
			listed[e.Tx.ID] = true
		}
		if !maps.Equal(listed, setOf(slices.Collect(maps.Keys(r.seen.pool)))) {
			t.Fatalf("the snapshot is not what the steps add up to")
		}
	})
}
