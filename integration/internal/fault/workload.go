package fault

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/integration/internal/audit"
	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/replica"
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
// It ignores the node's errors: a rival may come too late, and a call that was cut off may or may
// not have taken effect. It makes no loss good, since that would hide it.
type Workload struct {
	Shops []regtest.Address
	// Base is the block from which clients start. No reorg takes it away.
	Base chain.BlockRef
	// Funds has a coin to spare for Include's deposits. It is of no use once the faults begin.
	Funds *cluster.Chain
	// History is all that it has done. Read it only once the workload has stopped.
	History *replica.History
	// Crashes counts what those of Core put to the test.
	Crashes audit.Tally

	cluster *Cluster
	nodes   *replica.Nodes // nil with one publisher
	leveled bool           // see Level
	// order shuffles the rounds. Those go on during an outage of Core, which draws from rng meanwhile.
	order *rand.Rand
	// mu is held over each move, so that an outage of Core finds none half made.
	mu       sync.Mutex
	coins    []regtest.Coin // confirmed and unused
	deposits []*regtest.Tx  // not yet sent
	rng      *rand.Rand
	pace     time.Duration

	pending, mined []*regtest.Tx  // payments since the last block, and those before it
	abandoned      chain.BlockRef // the tip before the last reorg
	turning        *turn          // a change of the chain whose outcome is not in History yet
}

// turn is a move that may take blocks away.
type turn struct {
	began time.Time
	from  chain.BlockRef
	// lowest is the least height that it can leave. A tip below that is not the move's doing.
	lowest uint32
}

// NewWorkload mines enough coins for a schedule of that duration.
func NewWorkload(t testing.TB, c *Cluster, seed uint64, duration time.Duration) *Workload {
	t.Helper()
	w := &Workload{
		Crashes: audit.Tally{}, cluster: c, pace: max(minPace, duration/maxCoins),
		rng: rand.New(rand.NewPCG(seed, 1)), order: rand.New(rand.NewPCG(seed, 999)),
	}
	if c.pair != nil {
		w.pace = max(w.pace, pairPace)
	}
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
// Base moves up to the tip, so that no reorg or crash takes their coins. It must precede every move.
func (w *Workload) Include(t testing.TB, deposits []*regtest.Tx) {
	t.Helper()
	w.deposits, w.Base = deposits, w.Funds.Tip(t)
	w.History = replica.NewHistory(w.Base)
	check(t, w.cluster.flush(t.Context()))
	w.cluster.awaitPublished(t, w.Base)
	if w.cluster.pair != nil {
		w.nodes = w.History.OnNodes(w.Base)
	}
}

type move func(context.Context, *regtest.Client) error

// Round makes every kind of move, in random order.
func (w *Workload) Round(ctx context.Context) { w.round(ctx, nil) }

func (w *Workload) round(ctx context.Context, stop <-chan struct{}) bool {
	moves := slices.Concat(
		slices.Repeat([]move{w.pay}, 24), slices.Repeat([]move{w.deposit}, 10), slices.Repeat([]move{w.replace, w.spend, w.mine}, 5),
		[]move{w.reorg, w.comeBack, w.invalidate, w.flush},
	)
	if w.nodes != nil {
		moves = w.pairMoves()
	}
	w.order.Shuffle(len(moves), func(i, j int) { moves[i], moves[j] = moves[j], moves[i] })
	// The reorgs need blocks to take, and at least one of them must find some.
	for _, m := range append(moves, w.mine, w.reorg) {
		select {
		case <-stop:
			return false
		case <-time.After(w.pace):
		}
		w.play(ctx, m)
	}
	return ctx.Err() == nil
}

// play makes a move, unless the node is down.
func (w *Workload) play(ctx context.Context, m move) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.nodes != nil {
		w.playOnEither(m)
	} else if node := w.cluster.Node.Load(); node != nil && w.settle(ctx, node) == nil {
		_ = m(ctx, node)
		_ = w.settle(ctx, node) // Or else the next move does it.
	}
}

// turn returns the tip, from which the move then changes the chain. It takes at most depth blocks
// from the chain's length.
func (w *Workload) turn(ctx context.Context, node *regtest.Client, depth uint32) (chain.BlockRef, error) {
	tip, err := w.History.Reached(ctx, node)
	if err == nil && w.nodes == nil {
		w.turning = &turn{time.Now(), tip, tip.Height - depth}
	}
	return tip, err
}

// settle asks the node what came of the last turn. If the node was killed in it, that is after its restart.
func (w *Workload) settle(ctx context.Context, node *regtest.Client) error {
	if w.turning == nil {
		return nil
	}
	tip, err := w.History.Reached(ctx, node)
	if err != nil {
		return err
	}
	if tip.Height >= w.turning.lowest {
		w.History.Moved(w.turning.began, w.turning.from, tip)
	}
	w.turning = nil
	return nil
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
	node := w.cluster.Node.Load()
	check(t, w.settle(t.Context(), node))
	_, err := node.Mine(t.Context(), 2, regtest.NewAddress())
	check(t, err)
	last, err := node.Tip(t.Context())
	check(t, err)
	return last
}

// Linger leaves a mempool that has seen some replacements, and restarts a gateway, which must then
// load it. The faults must be over.
func (w *Workload) Linger(t testing.TB) {
	t.Helper()
	c := w.cluster
	if c.pair == nil {
		awaitMempool(t, c.members[publisher].Process, c.Node.Load())
	}
	for _, m := range slices.Repeat([]move{w.deposit, w.pay, w.spend, w.replace}, 4) {
		w.play(t.Context(), m)
	}
	if c.pair != nil {
		w.awaitSameMempool(t)
	}
	restart := Fault{Target: memberName(regions[w.rng.IntN(len(regions))], gateway, 0), Kind: Restart}
	c.inflict(t, restart)
	c.heal(t, restart)
	c.AwaitWhole(t)
}

// Send makes one more payment, after Linger. With two publishers it waits until both logs have it, since Core
// passes transactions on in an order of its own.
func (w *Workload) Send(t testing.TB, tx *regtest.Tx) {
	t.Helper()
	check(t, w.send(t.Context(), w.cluster.Node.Load(), tx))
	if p := w.cluster.pair; p != nil {
		for _, s := range p.sides {
			s.Await(t, "the log to have "+tx.ID().String(), func() bool { return s.witness().saw(tx.ID()) })
		}
	}
}

func (w *Workload) shop() regtest.Address { return w.Shops[w.rng.IntN(len(w.Shops))] }

func (w *Workload) outputs() []*wire.TxOut {
	outputs := make([]*wire.TxOut, 1+w.rng.IntN(2))
	for i := range outputs {
		outputs[i] = w.shop().Output(10_000 + w.rng.Int64N(10_000))
	}
	return outputs
}

// send counts a transaction as entered unless the node refuses it, since it may be announced even
// if the call is cut off.
func (w *Workload) send(ctx context.Context, node *regtest.Client, tx *regtest.Tx) error {
	const missingInputs, rejected, confirmed = -25, -26, -27
	began := time.Now()
	w.History.Offered(tx.Msg)
	err := node.Send(ctx, tx)
	if refusal, ok := errors.AsType[*regtest.Error](err); !ok || !slices.Contains([]int{missingInputs, rejected, confirmed}, refusal.Code) {
		w.History.Entered(began, tx.Msg)
	}
	return err
}

// doubleSpend returns a rival for a payment of the tip, if it has one, to put in a block that replaces it.
func (w *Workload) doubleSpend() (txs []*regtest.Tx) {
	if tx := w.take(&w.mined); tx != nil {
		txs = append(txs, tx.Rival(w.outputs()...))
		w.History.Offered(txs[0].Msg)
	}
	w.mined = nil
	return txs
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
	return w.send(ctx, node, tx)
}

func (w *Workload) deposit(ctx context.Context, node *regtest.Client) error {
	tx := w.take(&w.deposits)
	if tx == nil {
		return w.pay(ctx, node)
	}
	w.pending = append(w.pending, tx)
	return w.send(ctx, node, tx)
}

func (w *Workload) replace(ctx context.Context, node *regtest.Client) error {
	tx := w.take(&w.pending)
	if tx == nil {
		return nil
	}
	return w.send(ctx, node, tx.Rival(w.outputs()...))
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
	return w.send(ctx, node, regtest.NewTx(coins, w.shop()))
}

func (w *Workload) mine(ctx context.Context, node *regtest.Client) error {
	w.pending, w.mined = nil, w.pending
	if w.nodes != nil {
		return w.mineKnown(ctx, node)
	}
	_, err := node.Mine(ctx, 1, w.shop())
	return err
}

func (w *Workload) reorg(ctx context.Context, node *regtest.Client) error {
	tip, err := w.turn(ctx, node, 0)
	if err != nil || tip == w.Base {
		return err
	}
	w.abandoned = tip
	depth := 1 + w.rng.Uint32N(min(maxDepth, tip.Height-w.Base.Height))
	fork, err := node.BlockAt(ctx, tip.Height-depth)
	if err != nil {
		return err
	}
	return w.extend(ctx, node, fork, int(depth)+1, w.doubleSpend()...)
}

// extend submits n blocks on top of any other. The first of them holds txs.
func (w *Workload) extend(ctx context.Context, node *regtest.Client, parent chain.BlockRef, n int, txs ...*regtest.Tx) error {
	blocks, err := node.Draft(ctx, parent, n, w.shop(), txs...)
	for i := 0; err == nil && i < len(blocks); i++ {
		began := time.Now()
		// A call that is cut off may still count, and the other node may replace the block before this one is looked at.
		if err = node.Submit(ctx, blocks[i]); w.nodes != nil && (err == nil || ctx.Err() != nil) {
			w.nodes.Made(began, blocks[i])
		}
	}
	return err
}

// comeBack makes the branch that the last reorg abandoned win after all.
func (w *Workload) comeBack(ctx context.Context, node *regtest.Client) error {
	tip, err := w.turn(ctx, node, 0)
	old := w.abandoned
	if err != nil || old.Height == 0 || tip.Height < old.Height || tip.Height > old.Height+2*maxDepth {
		return err
	}
	w.abandoned, w.mined = chain.BlockRef{}, nil
	return w.extend(ctx, node, old, int(tip.Height-old.Height)+1)
}

// invalidate is a reorg that shortens the chain.
func (w *Workload) invalidate(ctx context.Context, node *regtest.Client) error {
	tip, err := w.turn(ctx, node, 1)
	if err != nil || tip == w.Base {
		return err
	}
	w.mined = nil
	// The network can give a crashed Core its blocks back, but not its operator's verdicts.
	return errors.Join(node.Invalidate(ctx, tip.Hash), w.flush(ctx, node))
}

func (w *Workload) flush(ctx context.Context, _ *regtest.Client) error { return w.cluster.flush(ctx) }
