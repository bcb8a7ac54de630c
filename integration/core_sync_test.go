package integration

import (
	"slices"
	"testing"
	"time"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/want"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/coretest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// anyCore is the stand-in or a real Core, without peers.
type anyCore struct {
	rpc     *regtest.Client
	options []string // that follow it
	// crash loses whatever came after the last flush.
	flush, crash func()
}

// besideEachCore runs a test beside the stand-in, and beside a real Core if there is one.
func besideEachCore(t *testing.T, test func(*testing.T, anyCore)) {
	t.Parallel()
	t.Run("stand-in", func(t *testing.T) {
		t.Parallel()
		core := coretest.Start(t, coretest.Settings{ZMQ: true, NoPeers: true, BuildingSpenders: true})
		test(t, anyCore{core.RPC, following(core, "--core-poll", "50ms"), core.Flush, core.Crash})
	})
	t.Run("BesideBitcoinCore", func(t *testing.T) {
		t.Parallel()
		core := cluster.StartBitcoind(t, "-zmqpubsequence=tcp://"+cluster.LastingAddr(t))
		options := []string{"--core-rpc", core.Addr, "--core-cookie", core.CookiePath, "--core-poll", "50ms"}
		test(t, anyCore{core.RPC, options, func() { core.Flush(t) }, func() { core.Kill(t); core.Start(t) }})
	})
}

// unseen makes blocks that no node has been given. The first holds txs.
func unseen(t *testing.T, parent chain.BlockRef, n int, txs ...*regtest.Tx) (blocks []*wire.MsgBlock, refs []chain.BlockRef) {
	t.Helper()
	for i := range n {
		block, err := regtest.NewBlock(parent, time.Now().Add(time.Duration(60+i)*time.Second), regtest.NewAddress(), txs...)
		check(t, err)
		parent, txs = chain.BlockRef{Hash: block.BlockHash(), Height: parent.Height + 1}, nil
		blocks, refs = append(blocks, block), append(refs, parent)
	}
	return blocks, refs
}

func (s scene) submit(t *testing.T, blocks ...*wire.MsgBlock) {
	t.Helper()
	for _, block := range blocks {
		check(t, s.RPC.Submit(t.Context(), block))
	}
}

// lasting is `satcast run` at addresses that outlast it, so that commands find it again.
type lasting struct {
	scene
	publisher *cluster.Publisher
	dir       string
	options   []string
}

func startLasting(t *testing.T, node *cluster.Chain, options ...string) *lasting {
	t.Helper()
	l := &lasting{scene: scene{Chain: node}, dir: t.TempDir(), options: append(options, "--grpc", cluster.LastingAddr(t))}
	l.publisher, l.gateway = cluster.Run(t, l.dir, l.options...)
	return l
}

// start does not wait for readiness.
func (l *lasting) start(t *testing.T) *cluster.Process {
	return cluster.Start(t, cluster.Args("run", append(slices.Clone(l.options), "--datadir", l.dir)...)...)
}

func TestAPaymentOutlastsCrashesOfCoreAndSatcast(t *testing.T) {
	besideEachCore(t, func(t *testing.T, core anyCore) {
		s, shop := startLasting(t, cluster.NewChain(t, &cluster.Publisher{RPC: core.rpc}, 3), core.options...), regtest.NewAddress()
		p := transcript{Process: s.watchCommand(t, "--confirmations", "9", shop.String())}
		first := s.Pay(t, shop.Output(7000))
		p.next(t, paymentLine("pending", first, shop))
		tx := s.Send(t, first.Rival(shop.Output(7000)))
		p.next(t, paymentLine("withdrawn", first, shop, "(replaced by", tx.ID().String()+")"), paymentLine("pending", tx, shop))

		t.Log("a restart of satcast says nothing of a pending payment")
		s.publisher.Kill(t)
		running := s.start(t)
		marker := s.Pay(t, shop.Output(7000))
		p.next(t, paymentLine("pending", marker, shop))

		t.Log("nor does a crash of both, after which Core is below the published tip")
		s.gateway = cluster.AsGateway(t, running)
		core.flush()
		lost, refs := unseen(t, s.Tip(t), 3, tx)
		s.submit(t, lost[0])
		p.next(t, paymentLine("confirming 1/9", tx, shop, "block", refs[0].Height))
		s.submit(t, lost[1])
		p.next(t, paymentLine("confirming 2/9", tx, shop, "block", refs[0].Height))
		running.Kill(t)
		core.crash()
		running = s.start(t)
		running.AwaitUnready(t, "Core is behind")
		s.submit(t, lost...)
		p.next(t, paymentLine("confirming 3/9", tx, shop, "block", refs[0].Height))
		running.AwaitReady(t)
	})
}

func TestAReorgOfBlocksThatCoreForgot(t *testing.T) {
	besideEachCore(t, func(t *testing.T, core anyCore) {
		s, shop := startLasting(t, cluster.NewChain(t, &cluster.Publisher{RPC: core.rpc}, 3), core.options...), regtest.NewAddress()
		fork, tx := s.Settle(t, s.gateway), s.Draft(t, shop.Output(7000))
		g := probe.OpenGroup(t, watchers, s.gateway.Endpoint, blocksOnly)
		g.Apply(t, &pb.AddTransactions{Txids: txids(tx)})
		p := transcript{Process: s.watchCommand(t, shop.String())}
		core.flush()
		stale := s.MineOnly(t, tx)
		g.Expect(t, want.Block(stale), want.In(stale, want.Seen(tx)))
		p.next(t, paymentLine("confirming 1/6", tx, shop, "block", stale.Height))

		core.crash()
		s.publisher.AwaitUnready(t, "Core is behind")
		winner, refs := unseen(t, fork, 2, tx.Rival())
		s.submit(t, winner...)
		for _, stream := range g {
			events := stream.UntilBlock(t, refs[1])
			if !slices.ContainsFunc(events, func(e *pb.NodeEvent) bool { return e.GetTxidUnconfirmed() != nil }) {
				t.Errorf("%s: no txid_unconfirmed in %v", stream, events)
			}
		}
		p.next(t, paymentLine("withdrawn", tx, shop, "(a reorg undid it)"))

		t.Log("a client that was away with that block is told too")
		away := watch.Open(t, s.gateway.Endpoint, matchesOnly)
		away.Send(t, &pb.Assure{Cursor: want.Cursor(stale)})
		if rewound := away.Until(t, func(e *pb.NodeEvent) bool { return e.GetRewound() != nil }); rewound[len(rewound)-1].Cursor.Height != fork.Height {
			t.Errorf("got %v", rewound)
		}
	})
}

func TestHeadersWithoutBlocks(t *testing.T) {
	besideEachCore(t, func(t *testing.T, core anyCore) {
		s, shop := startLasting(t, cluster.NewChain(t, &cluster.Publisher{RPC: core.rpc}, 3), core.options...), regtest.NewAddress()
		p := transcript{Process: s.watchCommand(t, shop.String())}
		fork, tx := s.Tip(t), s.Draft(t, shop.Output(7000))
		tip := s.MineOnly(t, tx)
		p.next(t, paymentLine("confirming 1/6", tx, shop, "block", tip.Height))

		t.Log("a rival's header does not hide an invalidation")
		rival, _ := unseen(t, fork, 100)
		check(t, s.RPC.SubmitHeader(t.Context(), &rival[0].Header))
		check(t, s.RPC.Invalidate(t.Context(), tip.Hash))
		p.next(t, paymentLine("pending", tx, shop, "(after a reorg)"))

		t.Log("a hundred of them put Core out of sync")
		for _, block := range rival[1:] {
			check(t, s.RPC.SubmitHeader(t.Context(), &block.Header))
		}
		s.publisher.AwaitUnready(t, "the headers of 100 blocks")
		s.publisher.AwaitMetric(t, "satcast_in_sync", 0)
		cluster.Start(t, cluster.Args("gateway", "--bus", "nats://"+s.publisher.Bus)...).AwaitUnready(t, "the headers of 100 blocks")

		t.Log("but not for ever")
		s.publisher.Stop(t)
		s.options = append(s.options, "--sync-wait", "200ms")
		s.start(t).AwaitReady(t)
	})
}

func TestAPrunedPeerBesideBitcoinCore(t *testing.T) {
	t.Parallel()
	core := cluster.StartBitcoind(t, "-prune=550")
	_, err := core.RPC.Mine(t.Context(), 400, regtest.NewAddress())
	check(t, err)
	cluster.Start(t, cluster.Args("run", "--datadir", t.TempDir(), "--connect", core.Peer)...).AwaitUnready(t, "each is pruned")
}
