package integration

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/want"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/coretest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// mined is a transaction and its block.
type mined struct {
	*regtest.Tx
	block chain.BlockRef
}

func (s scene) mineTx(t *testing.T) mined {
	t.Helper()
	tx := s.Draft(t)
	return mined{tx, s.MineOnly(t, tx)}
}

func (m mined) alarm(depths ...uint32) *pb.AddTransactions {
	return &pb.AddTransactions{Txids: txids(m.Tx), MinDepths: depths}
}

func (m mined) reached(depth uint32) *pb.TxidDepthReached {
	return &pb.TxidDepthReached{Txid: want.ID(m.Tx), Depth: depth, Height: m.block.Height}
}

func (m mined) line(status string) string {
	return fmt.Sprint(status, " transaction ", m.ID(), " block ", m.block.Height)
}

// awaitUnplaced sets an alarm until its Ack gives the reason, as the server may be searching at first.
func awaitUnplaced(t *testing.T, s scene, g probe.Group, m mined, reason pb.Unplaced_Reason) {
	t.Helper()
	unplaced := &pb.Unplaced{Reason: reason, Txids: txids(m.Tx), Count: 1, RecentBlocks: chain.RecentBlocks}
	for _, stream := range g {
		s.gateway.Await(t, fmt.Sprint("an Ack with ", unplaced), func() bool {
			ack, events := stream.Ask(t, m.alarm(1))
			if len(events) > 0 || !ack.Applied || ack.Unplaced == nil {
				t.Fatalf("%s: got %v after %v, want %v", stream, ack, events, unplaced)
			}
			return proto.Equal(ack.Unplaced, unplaced)
		})
	}
}

// buried is a scene with a transaction on each side of the oldest recent block.
type buried struct {
	scene
	old, recent mined
}

func bury(t *testing.T, s scene) buried {
	t.Helper()
	b := buried{s, s.mineTx(t), s.mineTx(t)}
	s.MineMany(t, chain.RecentBlocks-2)
	s.Settle(t, s.gateway) // which mines one more
	return b
}

// searchesRecentBlocks needs a scene in which nothing has been mined since bury.
func (b buried) searchesRecentBlocks(t *testing.T) {
	g := probe.OpenGroup(t, watchers, b.gateway.Endpoint, matchesOnly)
	awaitUnplaced(t, b.scene, g, b.old, pb.Unplaced_NO_INDEX)
	g.Apply(t, b.recent.alarm(chain.RecentBlocks))
	g.ExpectAnswers(t, b.recent.reached(chain.RecentBlocks))
	g.Apply(t, &pb.AddTransactions{Txids: txids(b.recent.Tx), AutoCloseDepth: 6})
	g.ExpectAnswers(t, &pb.TxidFinalized{Txid: want.ID(b.recent.Tx), Depth: 6, Height: b.recent.block.Height})

	// One has moved to another block, and the other has been double-spent.
	moved, lost := b.Draft(t), b.Draft(t)
	b.MineOnly(t)
	stale := b.MineOnly(t, moved, lost)
	b.gateway.AwaitBlock(t, stale)
	g.Apply(t, mined{moved, stale}.alarm(1))
	g.Expect(t, mined{moved, stale}.reached(1))
	branch := b.Reorg(t, 2, moved, lost.Rival())
	b.Settle(t, b.gateway)
	awaitUnplaced(t, b.scene, g, mined{Tx: lost}, pb.Unplaced_NO_INDEX)
	g.Apply(t, mined{Tx: moved}.alarm(4))
	g.Expect(t, mined{moved, branch[0]}.reached(4))
}

func TestRecentTransactionsNeedNoIndex(t *testing.T) {
	t.Parallel()
	restarted := func(t *testing.T, s scene, publisher *cluster.Publisher, dir string, options ...string) {
		b, followsCore := bury(t, s), len(options) > 0
		publisher.Kill(t)
		if publisher, b.gateway = cluster.Run(t, dir, options...); !followsCore {
			b.RPC = publisher.RPC
		}
		b.searchesRecentBlocks(t)
	}
	t.Run("embedded node", func(t *testing.T) {
		dir := t.TempDir()
		publisher, gateway := cluster.Run(t, dir)
		restarted(t, scene{cluster.NewChain(t, publisher, sceneCoins), gateway}, publisher, dir)
	})
	t.Run("pruned stand-in for Core", func(t *testing.T) {
		core, dir := coretest.Start(t, coretest.Settings{ZMQ: true}), t.TempDir()
		s, publisher := followedScene(t, core.RPC, dir, following(core)...)
		pruned := s.Settle(t, s.gateway).Height
		core.Set(func(s *coretest.Settings) { s.PruneHeight = pruned })
		restarted(t, s, publisher, dir, following(core)...)
	})
	t.Run("pruned Bitcoin Core", func(t *testing.T) {
		core, dir := cluster.StartBitcoind(t, "-prune=550"), t.TempDir()
		options := []string{"--core-rpc", core.Addr, "--core-cookie", core.CookiePath, "--core-poll", "50ms"}
		s, publisher := followedScene(t, core.RPC, dir, options...)
		restarted(t, s, publisher, dir, options...)
	})
}

func TestWatchCommandShowsMinedTransactions(t *testing.T) {
	t.Parallel()
	b := bury(t, runScene(t))
	shallow, pending, state := b.mineTx(t), b.Pay(t), filepath.Join(t.TempDir(), "state")
	b.gateway.AwaitBlock(t, shallow.block)
	args := []string{"--state", state, "--confirmations", "2", b.old.ID().String(), shallow.ID().String(), pending.ID().String()}
	p := transcript{Process: b.watchCommand(t, args...)}
	p.next(t, shallow.line("confirming 1/2"), fmt.Sprint("pending transaction ", pending.ID()))
	p.AwaitLog(t, b.old.ID().String()+" .*144 blocks.*--from.*--txindex")
	b.MineOnly(t)
	p.next(t, shallow.line("final"))
	if p.Stop(t); strings.Contains(p.Log(), shallow.ID().String()) {
		t.Errorf("a transaction that was shown has a note:\n%s", p.Log())
	}

	// The remedy works, and what was printed is not printed again.
	p = transcript{Process: b.watchCommand(t, append(args, "--from", fmt.Sprint(b.old.block.Height))...)}
	p.next(t, b.old.line("final"))
	if strings.Contains(p.Log(), b.old.ID().String()) {
		t.Errorf("a transaction that was shown has a note:\n%s", p.Log())
	}
}

func TestAlarmsFollowCoresIndex(t *testing.T) {
	t.Parallel()
	core := coretest.Start(t, coretest.Settings{ZMQ: true})
	s, _ := followedScene(t, core.RPC, t.TempDir(), following(core)...)
	restart := func(index bool, indexedBelow uint32) {
		core.Exclusively(func() {
			core.Set(func(s *coretest.Settings) { s.TxIndex, s.IndexedBelow = index, indexedBelow })
			core.Restart()
		})
	}
	older := s.mineTx(t)
	s.MineMany(t, 10)
	b := bury(t, s)
	g := probe.OpenGroup(t, watchers, s.gateway.Endpoint, matchesOnly)
	awaitUnplaced(t, s, g, older, pb.Unplaced_NO_INDEX)

	restart(true, 1)
	awaitUnplaced(t, s, g, b.old, pb.Unplaced_INDEX_BUILDING)
	p := transcript{Process: s.watchCommand(t, b.old.ID().String())}
	p.AwaitLog(t, "still building its transaction index")
	core.Set(func(s *coretest.Settings) { s.IndexedBelow = older.block.Height + 1 })
	g.Expect(t, older.reached(1))
	core.Set(func(s *coretest.Settings) { s.IndexedBelow = 0 })
	g.Expect(t, b.old.reached(1))
	p.next(t, b.old.line("final"))

	restart(false, 0)
	awaitUnplaced(t, s, g, b.old, pb.Unplaced_NO_INDEX)
	g.Apply(t, b.recent.alarm(1))
	g.Expect(t, b.recent.reached(1))
}

func TestAlarmsFollowBitcoinCoresIndex(t *testing.T) {
	t.Parallel()
	core := cluster.StartBitcoind(t)
	s, _ := followedScene(t, core.RPC, t.TempDir(), "--core-rpc", core.Addr, "--core-cookie", core.CookiePath, "--core-poll", "50ms")
	b := bury(t, s)
	g := probe.OpenGroup(t, watchers, s.gateway.Endpoint, matchesOnly)
	awaitUnplaced(t, s, g, b.old, pb.Unplaced_NO_INDEX)

	core.Stop(t)
	core.Start(t, "-txindex")
	g.Expect(t, b.old.reached(1))

	core.Stop(t)
	core.Start(t)
	awaitUnplaced(t, s, g, b.old, pb.Unplaced_NO_INDEX)
}
