package fault

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
)

const (
	shops    = 12
	maxDepth = 3
	minPace  = 40 * time.Millisecond

	// One block reward is split twice, since it cannot pay for this many outputs at once.
	maxCoins, coinsPerSplit, coinValue = 20_000, 1000, 200_000
)

// Workload pays a few shops, replaces and spends the payments, mines and reorgs.
//
// It ignores the node's errors: a call that was cut off may or may not have taken effect. The
// truth is read from the node afterwards.
type Workload struct {
	Shops []regtest.Address
	// Base is the block from which clients start. No reorg takes it away.
	Base chain.BlockRef
	// Funds has a coin to spare for Include's deposits. It is of no use once the faults begin.
	Funds *cluster.Chain

	node     *atomic.Pointer[regtest.Client]
	coins    []regtest.Coin // confirmed and unused
	deposits []*regtest.Tx  // not yet sent
	rng      *rand.Rand
	pace     time.Duration

	sent           []*wire.MsgTx
	pending, mined []*regtest.Tx  // payments since the last block, and those before it
	abandoned      chain.BlockRef // the tip before the last reorg
}

// NewWorkload mines enough coins for a schedule of that duration.
func NewWorkload(t testing.TB, c *Cluster, seed uint64, duration time.Duration) *Workload {
	t.Helper()
	w := &Workload{node: &c.Node, rng: rand.New(rand.NewPCG(seed, 1)), pace: max(minPace, duration/maxCoins)}
	for i := range shops {
		w.Shops = append(w.Shops, regtest.NamedAddress(fmt.Sprint("shop ", seed, " ", i)))
	}
	owner := regtest.NewAddress()
	w.Funds = cluster.NewChain(t, &cluster.Publisher{RPC: c.Node.Load()}, maxCoins/coinsPerSplit+1)
	// Slow restarts stretch the schedule, so there are coins for more than its duration.
	for len(w.coins) < min(maxCoins, int(3*duration/w.pace)) {
		split := w.Funds.Draft(t, slices.Repeat([]*wire.TxOut{owner.Output(coinValue)}, coinsPerSplit)...)
		w.Base = w.Funds.MineOnly(t, split)
		w.coins = append(w.coins, regtest.CoinsOf(split.Msg, owner)...)
	}
	return w
}

// Include mixes deposits that were drafted beforehand with the payments, for as long as they last.
// Base moves up to the tip, so that no reorg takes their coins.
func (w *Workload) Include(t testing.TB, deposits []*regtest.Tx) {
	t.Helper()
	w.deposits, w.Base = deposits, w.Funds.Tip(t)
}

// Sent returns every transaction that was offered to the node.
func (w *Workload) Sent() []*wire.MsgTx { return w.sent }

type move func(context.Context, *regtest.Client) error

// Round makes every kind of move, in random order.
func (w *Workload) Round(ctx context.Context) { w.round(ctx, nil) }

func (w *Workload) round(ctx context.Context, stop <-chan struct{}) bool {
	moves := slices.Concat(
		slices.Repeat([]move{w.pay}, 24), slices.Repeat([]move{w.deposit}, 10), slices.Repeat([]move{w.replace, w.spend, w.mine}, 5),
		[]move{w.reorg, w.comeBack, w.invalidate},
	)
	w.rng.Shuffle(len(moves), func(i, j int) { moves[i], moves[j] = moves[j], moves[i] })
	// The reorgs need blocks to take, and at least one of them must find some.
	for _, m := range append(moves, w.mine, w.reorg) {
		select {
		case <-stop:
			return false
		case <-time.After(w.pace):
		}
		if node := w.node.Load(); node != nil {
			_ = m(ctx, node)
		}
	}
	return ctx.Err() == nil
}

// Start plays rounds until stop is called. Stop lets the last call return, so that the node does
// nothing afterwards.
func (w *Workload) Start(t testing.TB) (stop func()) {
	stopped := make(chan struct{})
	var wg sync.WaitGroup
	wg.Go(func() {
		for more := true; more; {
			more = w.round(t.Context(), stopped)
		}
	})
	stop = sync.OnceFunc(func() { close(stopped); wg.Wait() })
	t.Cleanup(stop)
	return stop
}

// Finish confirms the mempool, and returns a last block. That one pays no shop, so a client that
// has it has had every match.
func (w *Workload) Finish(t testing.TB) chain.BlockRef {
	t.Helper()
	if len(w.coins) == 0 {
		t.Log("the payments stopped early, for want of coins")
	}
	node := w.node.Load()
	_, err := node.Mine(t.Context(), 2, regtest.NewAddress())
	check(t, err)
	last, err := node.Tip(t.Context())
	check(t, err)
	return last
}

// Linger leaves a mempool that has seen some replacements, and ends it with a last deposit. Just
// before that it restarts a gateway, which must then load the rest. The faults must be over.
func (w *Workload) Linger(t testing.TB, c *Cluster, last *regtest.Tx) {
	t.Helper()
	node := w.node.Load()
	c.members[publisher].Await(t, "the saved mempool to be restored", func() bool {
		var info struct{ Loaded bool }
		check(t, node.Call(t.Context(), &info, "getmempoolinfo"))
		return info.Loaded
	})
	for _, m := range slices.Repeat([]move{w.deposit, w.pay, w.spend, w.replace}, 4) {
		_ = m(t.Context(), node)
	}
	restart := Fault{Target: memberName(regions[w.rng.IntN(len(regions))], gateway, 0), Kind: Restart}
	c.inflict(t, restart)
	c.heal(t, restart)
	c.AwaitWhole(t)
	check(t, node.Send(t.Context(), w.note(last)))
}

func (w *Workload) shop() regtest.Address { return w.Shops[w.rng.IntN(len(w.Shops))] }

func (w *Workload) outputs() []*wire.TxOut {
	outputs := make([]*wire.TxOut, 1+w.rng.IntN(2))
	for i := range outputs {
		outputs[i] = w.shop().Output(10_000 + w.rng.Int64N(10_000))
	}
	return outputs
}

// note must come before the node sees the transaction, which may be announced even if the call fails.
func (w *Workload) note(tx *regtest.Tx) *regtest.Tx {
	w.sent = append(w.sent, tx.Msg)
	return tx
}

// take removes a random payment from a list, or returns nil.
func (w *Workload) take(from *[]*regtest.Tx) *regtest.Tx {
	if len(*from) == 0 {
		return nil
	}
	i := w.rng.IntN(len(*from))
	tx := (*from)[i]
	*from = slices.Delete(*from, i, i+1)
	return tx
}

func (w *Workload) pay(ctx context.Context, node *regtest.Client) error {
	if len(w.coins) == 0 {
		return nil // Finish reports it.
	}
	tx := regtest.NewTx(w.coins[:1], regtest.NewAddress(), w.outputs()...)
	w.coins, w.pending = w.coins[1:], append(w.pending, tx)
	return node.Send(ctx, w.note(tx))
}

func (w *Workload) deposit(ctx context.Context, node *regtest.Client) error {
	tx := w.take(&w.deposits)
	if tx == nil {
		return w.pay(ctx, node)
	}
	w.pending = append(w.pending, tx)
	return node.Send(ctx, w.note(tx))
}

func (w *Workload) replace(ctx context.Context, node *regtest.Client) error {
	tx := w.take(&w.pending)
	if tx == nil {
		return nil
	}
	return node.Send(ctx, w.note(tx.Rival(w.outputs()...)))
}

// spend leaves the payment in its list, so that a later rival may take the child with it.
func (w *Workload) spend(ctx context.Context, node *regtest.Client) error {
	recent := slices.Concat(w.pending, w.mined)
	tx := w.take(&recent)
	if tx == nil {
		return nil
	}
	var coins []regtest.Coin
	for _, shop := range w.Shops {
		coins = append(coins, regtest.CoinsOf(tx.Msg, shop)...)
	}
	return node.Send(ctx, w.note(regtest.NewTx(coins, w.shop())))
}

func (w *Workload) mine(ctx context.Context, node *regtest.Client) error {
	w.pending, w.mined = nil, w.pending
	_, err := node.Mine(ctx, 1, w.shop())
	return err
}

// reorg double-spends a payment of the old tip, if it has one, so that it never returns.
func (w *Workload) reorg(ctx context.Context, node *regtest.Client) error {
	tip, err := node.Tip(ctx)
	if err != nil || tip == w.Base {
		return err
	}
	var txs []*regtest.Tx
	if tx := w.take(&w.mined); tx != nil {
		txs = append(txs, w.note(tx.Rival(w.outputs()...)))
	}
	w.abandoned, w.mined = tip, nil
	_, err = node.Reorg(ctx, 1+w.rng.Uint32N(min(maxDepth, tip.Height-w.Base.Height)), w.shop(), txs...)
	return err
}

// comeBack makes the branch that the last reorg abandoned win after all.
func (w *Workload) comeBack(ctx context.Context, node *regtest.Client) error {
	tip, err := node.Tip(ctx)
	old := w.abandoned
	if err != nil || old.Height == 0 || tip.Height < old.Height || tip.Height > old.Height+2*maxDepth {
		return err
	}
	w.abandoned, w.mined = chain.BlockRef{}, nil
	_, err = node.Extend(ctx, old, int(tip.Height-old.Height)+1, w.shop())
	return err
}

// invalidate is a reorg that shortens the chain.
func (w *Workload) invalidate(ctx context.Context, node *regtest.Client) error {
	tip, err := node.Tip(ctx)
	if err != nil || tip == w.Base {
		return err
	}
	w.mined = nil
	return node.Invalidate(ctx, tip.Hash)
}
