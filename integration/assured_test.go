package integration

import (
	"slices"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/replica"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// TestAssuredCases tells each story to clients that stay and to clients that were away, for every
// kind of watch on each transport.
func TestAssuredCases(t *testing.T) {
	t.Parallel()
	s := runAssuredScene(t)
	t.Run("a replacement that pays someone else", s.replacedDeposit)
	t.Run("the child of a replaced parent", s.replacedParent)
	t.Run("a conflict that is mined unseen", s.minedConflict)
	t.Run("a coinbase reorged out while away", s.lostCoinbase)
	t.Run("a block disconnected and connected again", s.blockComesBack)
	t.Run("a reorg during catch-up, of blocks already read", func(t *testing.T) { s.reorgDuringCatchUp(t, 0) })
	t.Run("a reorg during catch-up, of blocks yet to be sent", func(t *testing.T) { s.reorgDuringCatchUp(t, catchUpBlocks-2) })
	t.Run("watches added later, and a rescan", s.addedLater)
}

func (s assuredScene) replacedDeposit(t *testing.T) {
	x := s.exchange(t, 2)
	tx, bystander := x.deposit(), x.deposit()
	here, tip := s.keepers(t, x.sets()...), s.Tip(t)
	here.told(t, seen(s.Send(t, tx)), seen(s.Send(t, bystander)))
	away := here.away()

	rival := s.Send(t, tx.Rival(regtest.NewAddress().Output(30_000)))
	here.told(t, replacedBy(tx, rival))
	back := s.resume(t, away)
	back.told(t, rewound(tip), seen(bystander))
	slices.Concat(here, back).told(t, confirmedIn(s.Mine(t), bystander))
}

// Neither the parent nor its rival matches anything.
func (s assuredScene) replacedParent(t *testing.T) {
	x, parent := s.exchange(t, 2), s.Draft(t)
	child := x.depositFrom(parent.Change())
	grandchild := x.depositFrom(child.Change())
	here, tip := s.keepers(t, x.sets()...), s.Tip(t)
	s.Send(t, parent)
	here.told(t, seen(s.Send(t, child)), seen(s.Send(t, grandchild)))
	away := here.away()

	rival := s.Send(t, parent.Rival().Rival()) // It must outbid all three.
	here.told(t, replacedBy(child, rival), replacedBy(grandchild, rival))
	back := s.resume(t, away)
	back.told(t, rewound(tip))
	s.Mine(t)
	slices.Concat(here, back).told(t)
}

func (s assuredScene) minedConflict(t *testing.T) {
	x := s.exchange(t, 4)
	stolen, outrun := x.deposit(), x.deposit()
	child, winner := x.depositFrom(stolen.Change()), x.depositFrom(outrun.Inputs[0])
	here, tip := s.keepers(t, x.sets()...), s.Tip(t)
	here.told(t, seen(s.Send(t, stolen)), seen(s.Send(t, child)), seen(s.Send(t, outrun)))
	away := here.away()

	s.MineOnly(t, stolen.Rival())
	here.told(t, conflicted(stolen), conflicted(child))
	block := s.MineOnly(t, winner)
	here.told(t, conflicted(outrun), confirmedIn(block, winner))
	s.resume(t, away).told(t, rewound(tip), confirmedIn(block, winner))
}

// A reward spends no outpoint and has no silent payment, so those two kinds are left out.
func (s assuredScene) lostCoinbase(t *testing.T) {
	fork, miner := s.Mine(t), regtest.NewAddress()
	// Blocks that are mined in a rush run ahead of the clock.
	mined, err := regtest.NewBlock(fork, time.Now().Add(time.Hour), miner)
	check(t, err)
	reward, block := &regtest.Tx{Msg: mined.Transactions[0]}, chain.BlockRef{Hash: mined.BlockHash(), Height: fork.Height + 1}
	pool := []regtest.Address{miner}
	whole := &replica.Watches{
		Scripts: pool, Addresses: pool, Prefixes: pool, Txids: []chainhash.Hash{reward.ID()},
		Descriptor: "addr(" + miner.String() + ")", Derived: [][]byte{miner.Script()},
	}
	here := s.keepers(t, slices.DeleteFunc(whole.Kinds(), func(w *replica.Watches) bool { return len(w.Adds()) == 0 })...)
	before := here.away()
	check(t, s.RPC.Submit(t.Context(), mined))
	here.told(t, confirmedIn(block, reward))
	away := here.away()

	s.Reorg(t, 1)
	here.told(t, rewound(fork))
	s.resume(t, away).told(t, rewound(fork))
	s.resume(t, before).told(t, rewound(fork))
}

func (s assuredScene) blockComesBack(t *testing.T) {
	x := s.exchange(t, 1)
	tx := x.deposit()
	here, fork := s.keepers(t, x.sets()...), s.Tip(t)
	block := s.MineOnly(t, tx)
	here.told(t, confirmedIn(block, tx))
	atBlock := here.away()

	check(t, s.RPC.Invalidate(t.Context(), block.Hash))
	here.told(t, rewound(fork), seen(tx))
	atFork := here.away()
	check(t, s.RPC.Reconsider(t.Context(), block.Hash))
	here.told(t, confirmedIn(block, tx))
	s.resume(t, atBlock).told(t, rewound(block))
	s.resume(t, atFork).told(t, rewound(fork), confirmedIn(block, tx))

	t.Log("the same by two reorgs, of which the first spends the deposit's coin")
	s.Reorg(t, 1, tx.Rival())
	here.told(t, rewound(fork))
	onBranch := here.away()
	_, err := s.RPC.Extend(t.Context(), block, 2, regtest.NewAddress())
	check(t, err)
	here.told(t, rewound(fork), confirmedIn(block, tx))
	s.resume(t, atBlock).told(t, rewound(block))
	s.resume(t, onBranch).told(t, rewound(fork), confirmedIn(block, tx))
}

const catchUpBlocks = 24

// reorgDuringCatchUp replaces all but the first few of the blocks that clients missed.
func (s assuredScene) reorgDuringCatchUp(t *testing.T, kept int) {
	// A prefix match carries the whole transaction, so these outgrow every buffer on the way.
	padding := wire.NewTxOut(0, append([]byte{txscript.OP_RETURN}, make([]byte, 90_000)...))
	x, txs := s.exchange(t, catchUpBlocks), make([]*regtest.Tx, catchUpBlocks)
	for i := range txs {
		txs[i] = x.deposit(padding)
	}
	away := s.keepers(t, &x.Watches)
	blocks := []chain.BlockRef{s.Tip(t)}
	for _, tx := range txs {
		blocks = append(blocks, s.MineOnly(t, tx))
	}
	s.gateway.AwaitBlock(t, blocks[catchUpBlocks])

	var back keepers
	for _, k := range away {
		k.Close()
		back = append(back, s.keep(t, probe.Client{Transport: k.Transport, Narrow: true}, k.watches, matchesOnly, k.events))
	}
	for _, k := range back {
		k.Until(t, func(e *pb.NodeEvent) bool { return k.read(t, e) && k.replica.Cursor.Height > blocks[0].Height })
		if k.replica.Live {
			t.Fatalf("%s: the catch-up had no Checkpoint before its last", k)
		}
	}
	// One deposit moves to the new branch, one returns to the mempool, and the rest are spent elsewhere.
	mined := []*regtest.Tx{txs[kept]}
	for _, tx := range txs[kept+2:] {
		mined = append(mined, tx.Rival())
	}
	branch := s.Reorg(t, catchUpBlocks-kept, mined...)
	s.gateway.AwaitBlock(t, branch[len(branch)-1])

	for _, k := range back {
		news := replica.News(k.catchUp(t))
		// How far the gateway had got decides where it rewinds to, unless that block is gone for sure.
		needed := []string{confirmedIn(branch[0], txs[kept]), seen(txs[kept+1])}
		if kept == 0 {
			needed = append(needed, rewound(blocks[0]))
		}
		for _, line := range needed {
			if !slices.Contains(news, line) {
				t.Errorf("%s was not told that %s, but %q", k, line, news)
			}
		}
	}
}

func (s assuredScene) addedLater(t *testing.T) {
	x := s.exchange(t, 2)
	old, pending := x.deposit(), x.deposit()
	block := s.MineOnly(t, old)
	s.gateway.AwaitBlock(t, s.Mine(t))
	s.Send(t, pending)
	for _, w := range x.Kinds() {
		for _, c := range watchers {
			// Until its rescan, the replica may lack what came before the Ack.
			k := s.keep(t, c, &replica.Watches{Name: w.Name}, matchesOnly, nil)
			k.catchUp(t)
			k.Apply(t, w.Adds()[0])
			k.Until(t, func(e *pb.NodeEvent) bool { return k.replica.Read(e) && k.replica.Awaits(pending.ID()) })
			k.watches = w
			k.Send(t, &pb.RescanBlocks{FromHeight: block.Height, ToHeight: block.Height + 1})
			k.Until(t, func(e *pb.NodeEvent) bool { k.replica.Read(e); return e.GetRescanComplete() != nil })
			keepers{k}.told(t)
		}
	}
}
