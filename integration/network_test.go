package integration

import (
	"slices"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/want"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// noWait has a node announce transactions to the test's other nodes at once.
const noWait = "--whitelist=noban,in,out@127.0.0.1"

// fundBtcd mines a chain on btcd, which has no wallet. Its last block makes n coins.
func fundBtcd(t *testing.T, btcd *cluster.Btcd, n int) (blocks []chain.BlockRef, coins []regtest.Coin) {
	t.Helper()
	miner, owner := regtest.NewAddress(), regtest.NewAddress()
	// btcd serves no headers while its tip is old.
	first, err := regtest.NewBlock(chain.BlockRef{Hash: *chaincfg.RegressionNetParams.GenesisHash}, time.Now().Add(-time.Hour), miner)
	check(t, err)
	check(t, btcd.RPC.Submit(t.Context(), first))
	blocks = []chain.BlockRef{{Hash: first.BlockHash(), Height: 1}}
	more, err := btcd.RPC.Extend(t.Context(), blocks[0], regtest.CoinbaseMaturity, miner)
	check(t, err)

	split := regtest.NewTx(regtest.CoinsOf(first.Transactions[0], miner), miner, slices.Repeat([]*wire.TxOut{owner.Output(1_000_000)}, n)...)
	last, err := btcd.RPC.Extend(t.Context(), more[len(more)-1], 1, miner, split)
	check(t, err)
	return slices.Concat(blocks, more, last), regtest.CoinsOf(split.Msg, owner)
}

func awaitInMempool(t *testing.T, p *cluster.Process, rpc *regtest.Client, tx *regtest.Tx) {
	t.Helper()
	p.Await(t, "transaction "+tx.ID().String(), func() bool {
		txids, err := rpc.Mempool(t.Context())
		check(t, err)
		return slices.Contains(txids, tx.ID())
	})
}

func awaitTip(t *testing.T, p *cluster.Process, rpc *regtest.Client, block chain.BlockRef) {
	t.Helper()
	p.Await(t, "block "+block.String(), func() bool {
		tip, err := rpc.Tip(t.Context())
		check(t, err)
		return tip == block
	})
}

func TestTheNodeFollowsBtcd(t *testing.T) {
	t.Parallel()
	ctx, btcd, shop := t.Context(), cluster.StartBtcd(t), regtest.NewAddress()
	blocks, coins := fundBtcd(t, btcd, 3)
	fork := blocks[len(blocks)-1]
	pay := func(coin int) *regtest.Tx {
		return regtest.NewTx(coins[coin:coin+1], regtest.NewAddress(), shop.Output(7000))
	}
	early := pay(0)
	check(t, btcd.RPC.Send(ctx, early))

	node, gateway := cluster.Run(t, t.TempDir(), "--listen", cluster.AnyPort, noWait)
	g := probe.OpenGroup(t, watchers, gateway.Endpoint, blocksOnly)
	g.Apply(t, addScripts(shop))
	check(t, node.RPC.Call(ctx, nil, "addnode", btcd.Peer, "add"))

	t.Log("it syncs, and asks for what btcd's mempool already held")
	g.Expect(t, want.Connected(blocks...)...)
	g.Expect(t, want.Paid(early, 0))

	t.Log("transactions go both ways")
	theirs, ours := pay(1), pay(2)
	check(t, btcd.RPC.Send(ctx, theirs))
	g.Expect(t, want.Paid(theirs, 0))
	check(t, node.RPC.Send(ctx, ours))
	g.Expect(t, want.Paid(ours, 0))
	awaitInMempool(t, btcd.Process, btcd.RPC, ours)

	t.Log("it follows a reorg")
	stale, err := btcd.RPC.Extend(ctx, fork, 2, regtest.NewAddress(), ours)
	check(t, err)
	g.Expect(t, want.Block(stale[0]), want.In(stale[0], want.Paid(ours, 0)), want.Block(stale[1]))
	branch, err := btcd.RPC.Reorg(ctx, 2, regtest.NewAddress(), ours, theirs, early)
	check(t, err)
	g.Expect(t, want.Reorg(fork, stale, branch[2])...)
	g.Expect(t, want.Block(branch[0]),
		want.In(branch[0], want.Paid(ours, 0)), want.In(branch[0], want.Paid(theirs, 0)), want.In(branch[0], want.Paid(early, 0)),
		want.Block(branch[1]), want.Block(branch[2]))

	t.Log("btcd takes its blocks")
	_, err = node.RPC.Mine(ctx, 3, regtest.NewAddress())
	check(t, err)
	tip, err := node.RPC.Tip(ctx)
	check(t, err)
	awaitTip(t, btcd.Process, btcd.RPC, tip)

	t.Log("a new btcd syncs from it")
	fresh := cluster.StartBtcd(t)
	check(t, fresh.RPC.Call(ctx, nil, "addnode", node.Addr(t, "p2p"), "onetry"))
	awaitTip(t, fresh.Process, fresh.RPC, tip)
}

func TestASecondNodeSyncsFromTheFirst(t *testing.T) {
	t.Parallel()
	ctx, shop, dir := t.Context(), regtest.NewAddress(), t.TempDir()
	first := cluster.StartPublisher(t, t.TempDir(), "--listen", cluster.AnyPort, noWait)
	c, address := cluster.NewChain(t, first, 2), first.Addr(t, "p2p")
	tip := c.MineMany(t, 200)[199]

	second, gateway := cluster.Run(t, dir, "--connect", address, noWait)
	awaitTip(t, second.Process, second.RPC, tip)
	gateway.AwaitBlock(t, tip)
	g := probe.OpenGroup(t, watchers, gateway.Endpoint, blocksOnly)
	g.Apply(t, addScripts(shop))
	paid := c.Pay(t, shop.Output(7000))
	g.Expect(t, want.Paid(paid, 0))
	block := c.Mine(t)
	g.Expect(t, want.Block(block), want.In(block, want.Paid(paid, 0)))

	var info struct {
		Blocks, Headers      uint32
		VerificationProgress float64
		InitialBlockDownload bool
	}
	check(t, second.RPC.Call(ctx, &info, "getblockchaininfo"))
	if info.Blocks != block.Height || info.Headers != block.Height || info.VerificationProgress != 1 || info.InitialBlockDownload {
		t.Errorf("getblockchaininfo gave %+v at height %d", info, block.Height)
	}
	var peers []struct {
		Addr string
		Type string `json:"connection_type"`
	}
	check(t, second.RPC.Call(ctx, &peers, "getpeerinfo"))
	if len(peers) != 1 || peers[0].Addr != address || peers[0].Type != "manual" {
		t.Errorf("getpeerinfo gave %+v", peers)
	}
	first.AwaitMetric(t, `satcast_p2p_peers{direction="inbound"}`, 1)
	second.AwaitMetric(t, "satcast_node_headers", float64(block.Height))

	t.Log("a dropped peer is dialled again")
	check(t, second.RPC.Call(ctx, nil, "disconnectnode", address))
	second.AwaitMetric(t, `satcast_p2p_disconnects_total{reason="operator"}`, 1)
	back := c.Draft(t, shop.Output(7000))
	check(t, second.RPC.Send(ctx, back))
	awaitInMempool(t, first.Process, first.RPC, back)

	t.Log("downloaded blocks survive kill -9")
	g.Close()
	second.Kill(t)
	second, gateway = cluster.Run(t, dir)
	awaitTip(t, second.Process, second.RPC, block)
	resumed := subscribe.Open(t, gateway.Endpoint, probe.Request{Categories: probe.Chain, From: &pb.Cursor{Height: tip.Height}})
	resumed.UntilBlock(t, block)
}

func TestBadPeerOptions(t *testing.T) {
	t.Parallel()
	for cause, options := range map[string][]string{
		"--connect":     {"--connect", "127.0.0.1:port"},
		"--addnode":     {"--addnode", "tcp://127.0.0.1:1"},
		"--listen":      {"--listen", "127.0.0.1"},
		"--externalip":  {"--externalip", "192.0.2.1"},
		"--whitelist":   {"--whitelist", "forcerelay@127.0.0.1"},
		"--assumevalid": {"--assumevalid", "latest"},
	} {
		failsWith(t, cause, cluster.Args("publisher", append(options, "--datadir", t.TempDir())...)...)
	}
}
