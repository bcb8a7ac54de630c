package integration

import (
	"math"
	"slices"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
	"github.com/coder/websocket"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/replica"
	"github.com/satcast/satcast/integration/internal/want"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// follow gives the node the blocks of another's chain that it lacks. Peers would not let a test
// choose how far behind it stays.
func (s assuredScene) follow(t *testing.T, leader assuredScene, tip chain.BlockRef) {
	t.Helper()
	var submit func(chainhash.Hash)
	submit = func(hash chainhash.Hash) {
		if _, err := s.RPC.Block(t.Context(), hash); err != nil {
			block, err := leader.RPC.Block(t.Context(), hash)
			check(t, err)
			submit(block.Header.PrevBlock)
			check(t, s.RPC.Submit(t.Context(), block))
		}
	}
	submit(tip.Hash)
	s.gateway.AwaitBlock(t, s.Tip(t))
}

// rejects shows that cursors are refused on each transport, and that the streams go on unassured.
// All are sent at once, since the gateway waits for a block that may be on its way.
func (s assuredScene) rejects(t *testing.T, reason pb.CursorRejected_Reason, cursors map[string]*pb.Cursor) {
	t.Helper()
	tip, shop, groups := s.Tip(t), regtest.NewAddress(), map[string]probe.Group{}
	s.gateway.AwaitBlock(t, tip)
	for name, cursor := range cursors {
		groups[name] = probe.OpenGroup(t, watchers, s.gateway.Endpoint, matchesOnly)
		groups[name].Send(t, &pb.Assure{Cursor: cursor})
	}
	for name, g := range groups {
		t.Run(name, func(t *testing.T) {
			defer g.Close()
			g.Expect(t, &pb.CursorRejected{Reason: reason, CurrentHead: want.Cursor(tip)})
			// On an assured stream, a Checkpoint would come between these two.
			g.Apply(t, addScripts(shop))
			g.Apply(t, &pb.RemoveScripts{Scripthashes: hashes(shop)})
		})
	}
}

func TestAssuredCursorOnASecondCluster(t *testing.T) {
	t.Parallel()
	first := runAssuredScene(t)
	second := sceneOf(cluster.Run(t, t.TempDir()))
	x := first.exchange(t, 6)
	early, lost, pending, missed, stale, moved := x.deposit(), x.deposit(), x.deposit(), x.deposit(), x.deposit(), x.deposit()
	here := first.keepers(t, x.sets()...)
	left := first.MineOnly(t, early)
	here.told(t, confirmedIn(left, early))
	here.told(t, seen(first.Send(t, lost)))
	away := here.away()

	t.Log("a cluster that has yet to see the cursor's block has the client try again")
	parent, err := first.RPC.BlockAt(t.Context(), left.Height-1)
	check(t, err)
	second.follow(t, first, parent)
	tooEarly := probe.OpenGroup(t, watchers, second.gateway.Endpoint, matchesOnly)
	tooEarly.Send(t, &pb.Assure{Cursor: away[0].replica.Cursor})
	for _, stream := range tooEarly {
		stream.ExpectEnd(t, codes.Unavailable, websocket.StatusTryAgainLater)
	}

	t.Log("one that has the block serves its own mempool, and then the blocks that it lacked")
	fork := first.MineOnly(t, missed, lost.Rival())
	here.told(t, confirmedIn(fork, missed), conflicted(lost))
	second.follow(t, first, left)
	there := second.resume(t, away)
	there.told(t, rewound(left))
	there.told(t, seen(second.Send(t, pending)))
	second.follow(t, first, fork)
	there.told(t, confirmedIn(fork, missed))
	second.resume(t, away).told(t, rewound(left), confirmedIn(fork, missed), seen(pending))

	t.Log("a reorg that both clusters saw")
	old := first.MineOnly(t, stale, moved)
	here.told(t, confirmedIn(old, stale), confirmedIn(old, moved))
	onOld := here.away()
	second.follow(t, first, old)
	branch := first.Reorg(t, 1, stale.Rival(), moved)
	here.told(t, rewound(fork), confirmedIn(branch[0], moved))

	t.Log("first the second cluster has the new branch only as the losing one")
	second.follow(t, first, branch[0])
	onNew := second.keep(t, watch, &x.Watches, matchesOnly, eventsUpTo(t, here[0], branch[0]))
	keepers{onNew}.told(t, rewound(fork), confirmedIn(old, stale), confirmedIn(old, moved), seen(pending))
	second.follow(t, first, branch[1])
	there = append(second.resume(t, onOld), onNew)
	there.told(t, rewound(fork), confirmedIn(branch[0], moved), seen(pending))

	t.Log("and back to the first")
	first.resume(t, there).told(t, rewound(branch[1]))
}

// eventsUpTo returns what a client had read at a block's Checkpoint.
func eventsUpTo(t *testing.T, k *keeper, block chain.BlockRef) []*pb.NodeEvent {
	t.Helper()
	i := slices.IndexFunc(k.events, func(e *pb.NodeEvent) bool {
		return e.GetCheckpoint() != nil && chainhash.Hash(e.Cursor.BlockHash) == block.Hash
	})
	if i < 0 {
		t.Fatalf("%s: block %s had no Checkpoint", k, block)
	}
	return k.events[:i+1]
}

func TestAssureWithBadCursors(t *testing.T) {
	t.Parallel()
	s, elsewhere := runAssuredScene(t), runAssuredScene(t)
	x := s.exchange(t, 1)
	tx := x.deposit()
	here, fork := s.keepers(t, &x.Watches), s.Tip(t)
	block := s.MineOnly(t, tx)
	here.told(t, confirmedIn(block, tx))
	branch := s.Reorg(t, 1, tx.Rival())
	altered := func(change func(*pb.Cursor)) *pb.Cursor {
		cursor := proto.CloneOf(here[0].replica.Cursor)
		change(cursor)
		return cursor
	}

	s.rejects(t, pb.CursorRejected_UNKNOWN_BLOCK, map[string]*pb.Cursor{
		"from another chain":                elsewhere.keepers(t, &x.Watches)[0].replica.Cursor,
		"with only a height, above the tip": {Height: math.MaxUint32},
		"with a made-up hash":               {Height: fork.Height, BlockHash: madeUpHashes(1)[0]},
		"with a block at the wrong height":  {Height: fork.Height - 1, BlockHash: fork.Hash[:]},
		"with a made-up run and no hash":    altered(func(c *pb.Cursor) { c.InstanceId, c.BlockHash = c.InstanceId+1, nil }),
		"ours, with a made-up hash":         altered(func(c *pb.Cursor) { c.BlockHash = madeUpHashes(1)[0] }),
		"ours, with the rival block's hash": altered(func(c *pb.Cursor) { c.BlockHash = branch[0].Hash[:] }),
		"ours, with a lower height":         altered(func(c *pb.Cursor) { c.Height-- }),
		"ours, with a height never reached": altered(func(c *pb.Cursor) { c.Height, c.BlockHash = c.Height+1000, nil }),
		"ours, from the future": altered(func(c *pb.Cursor) {
			c.Height, c.BlockHash, c.MempoolSeq = branch[1].Height, branch[1].Hash[:], c.MempoolSeq+1_000_000
		}),
	})

	t.Run("but four numbers of ours are enough, and so is a block, or a height", func(t *testing.T) {
		for _, cursor := range []*pb.Cursor{altered(func(c *pb.Cursor) { c.BlockHash = nil }), want.Cursor(block), {Height: fork.Height}} {
			for _, was := range here {
				k := &keeper{s.register(t, was.Client, was.watches, matchesOnly), s.truth, was.watches, replica.Replay(was.events), nil}
				k.assure(t, cursor)
				keepers{k}.told(t, rewound(fork))
			}
		}
	})
}

func TestAssureOnAGatewayThatIsBehind(t *testing.T) {
	t.Parallel()
	node, gateway := cluster.Run(t, t.TempDir())
	s, bus := sceneOf(node, gateway), cluster.StartProxy(t, node.Bus)
	s.Mine(t)
	here := s.keepers(t, &replica.Watches{Name: "no watch"})
	g := probe.OpenGroup(t, watchers, cluster.StartGateway(t, bus.Addr).Endpoint, matchesOnly)
	bus.Hold(cluster.Inbound)
	s.Mine(t)
	here.told(t)

	g.Send(t, &pb.Assure{Cursor: here[0].replica.Cursor})
	for _, stream := range g {
		if events := stream.ExpectEnd(t, codes.Unavailable, websocket.StatusTryAgainLater); len(events) > 0 {
			t.Errorf("%s: got %s", stream, probe.Describe(events[0]))
		}
	}
	bus.Release()
}

// assureLimit needs the gateway of a chain of over 10,000 blocks, which would take too long to mine.
func assureLimit(t *testing.T, s assuredScene, blocks []*wire.MsgBlock) {
	at := func(height int) chain.BlockRef {
		return chain.BlockRef{Hash: blocks[height].BlockHash(), Height: uint32(height)}
	}
	reward := func(height int) *regtest.Tx { return &regtest.Tx{Msg: blocks[height].Transactions[0]} }
	tip := len(blocks) - 1
	oldest := tip - 10_000
	s.rejects(t, pb.CursorRejected_TOO_OLD, map[string]*pb.Cursor{
		"a block": want.Cursor(at(oldest - 1)), "a height": {Height: uint32(oldest - 1)}, "zeros": {},
	})

	t.Log("one block younger, a cursor is served in full")
	w := &replica.Watches{Txids: []chainhash.Hash{reward(oldest).ID(), reward(oldest + 1).ID(), reward(tip).ID()}}
	news := []string{rewound(at(oldest)), confirmedIn(at(oldest+1), reward(oldest+1)), confirmedIn(at(tip), reward(tip))}
	slices.Sort(news)
	for _, c := range watchers {
		stream := s.register(t, c, w, matchesOnly)
		stream.Send(t, &pb.Assure{Cursor: want.Cursor(at(oldest))})
		events := stream.Until(t, func(e *pb.NodeEvent) bool {
			return e.GetCheckpoint().GetLive() || e.GetSetCursorResult().GetRejected() != nil
		})
		if got := replica.News(events); !slices.Equal(got, news) {
			t.Errorf("%s: after %s:\n got %q\nwant %q", c, probe.Describe(events[0]), got, news)
		}
	}
}
