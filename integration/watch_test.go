package integration

import (
	"syscall"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/want"
	"github.com/satcast/satcast/internal/regtest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

func TestWatches(t *testing.T) {
	t.Parallel()
	s := runScene(t, "--txindex")
	t.Run("floors", s.floors)
	t.Run("addresses", s.addresses)
	t.Run("mining reward", s.miningReward)
	t.Run("raw transactions", s.rawTransactions)
	t.Run("removal", s.removal)
	t.Run("half-closed stream", s.halfClosed)
	t.Run("depths across a reorg", s.depthsAcrossReorg)
	t.Run("buried alarm", s.buriedAlarm)
	t.Run("prefixes", s.prefixes)
	t.Run("descriptor window", s.descriptorWindow)
	t.Run("descriptor owners", s.descriptorOwners)
	t.Run("SetWatchSet", s.setWatchSet)
	t.Run("SetCursor", s.setCursor)
	t.Run("rescan", s.rescan)
	t.Run("rescan refusals", s.rescanRefusals)
	t.Run("live delivery during a rescan", s.liveDuringRescan)
}

func (s scene) floors(t *testing.T) {
	g, shop := s.open(t, watchers, blocksOnly), regtest.NewAddress()
	g.Apply(t, &pb.AddScripts{Scripthashes: hashes(shop), MinValues: []uint64{5000}})

	tx := s.Pay(t, shop.Output(4999), shop.Output(5000))
	spend := s.Send(t, sweep(tx, shop))
	g.Expect(t, want.Paid(tx, 1), want.Spent(spend, 1))

	g.Apply(t, addScripts(shop)) // which takes the floor away
	block := s.Mine(t)
	g.Expect(t, want.Block(block), want.In(block, want.Paid(tx, 0)), want.In(block, want.Paid(tx, 1)),
		want.In(block, want.Spent(spend, 0)), want.In(block, want.Spent(spend, 1)))
	s.quiet(t, g)
}

func (s scene) addresses(t *testing.T) {
	g, byHash, byAddress := s.open(t, watchers, blocksOnly), regtest.NewAddress(), regtest.NewAddress()
	g.Apply(t, &pb.AddScripts{
		Scripthashes: hashes(byHash), Addresses: []string{byAddress.String()}, MinValues: []uint64{1000, 3000},
	})
	tx := s.Pay(t, byHash.Output(2000), byAddress.Output(2000), byAddress.Output(3000))
	g.Expect(t, want.Paid(tx, 0), want.Paid(tx, 2))

	g.Apply(t, &pb.RemoveScripts{Addresses: []string{byHash.String()}})
	block := s.Mine(t)
	g.Expect(t, want.Block(block), want.In(block, want.Paid(tx, 2)))
	s.quiet(t, g)
}

func (s scene) miningReward(t *testing.T) {
	g, miner := s.open(t, watchers, blocksOnly), regtest.NewAddress()
	g.Apply(t, addScripts(miner))
	hash, err := s.RPC.MineOnly(t.Context(), miner)
	check(t, err)
	mined, err := s.RPC.Block(t.Context(), hash)
	check(t, err)

	block, reward := s.Tip(t), want.Paid(&regtest.Tx{Msg: mined.Transactions[0]}, 0)
	reward.Coinbase = true
	g.Expect(t, want.Block(block), want.In(block, reward))
}

func (s scene) rawTransactions(t *testing.T) {
	g, shop := s.open(t, watchers, blocksOnly), regtest.NewAddress()
	g.Apply(t, addScripts(shop))
	g.Apply(t, &pb.SetWatchOptions{IncludeRawTx: true})
	tx := s.Pay(t, shop.Output(1000))
	match := want.Paid(tx, 0)
	match.RawTx = tx.Bytes()
	g.Expect(t, match)

	g.Apply(t, &pb.SetWatchOptions{})
	s.paid(t, g, shop)
}

// removal also shows that one stream's removal leaves another's watch of the same keys alone.
func (s scene) removal(t *testing.T) {
	g, shop := s.open(t, watchers, blocksOnly), regtest.NewAddress()
	tx := s.Draft(t, shop.Output(1000))
	spent, prefixes := outpoints(tx.Inputs[0].OutPoint), []*pb.ScriptPrefix{prefix28(shop)}
	stays := probe.OpenGroup(t, watchers, s.gateway.Endpoint, blocksOnly)
	for _, add := range []proto.Message{
		addScripts(shop), &pb.AddOutpoints{Outpoints: spent}, &pb.AddScriptPrefixes{Prefixes: prefixes},
		&pb.AddTransactions{Txids: txids(tx)}, &pb.AddTransactions{Txids: txids(tx), MinDepths: []uint32{1}},
	} {
		g.Apply(t, add)
		stays.Apply(t, add)
	}
	for _, remove := range []proto.Message{
		&pb.RemoveScripts{Scripthashes: hashes(shop)}, &pb.RemoveOutpoints{Outpoints: spent}, &pb.RemoveScriptPrefixes{Prefixes: prefixes},
		&pb.RemoveTransactions{Txids: txids(tx)}, &pb.RemoveTransactions{Txids: txids(tx), MinDepths: []uint32{1}},
	} {
		g.Apply(t, remove)
	}

	block := s.MineOnly(t, tx)
	stays.Expect(t, want.Block(block), want.In(block, want.OutpointSpent(tx, 0)), want.In(block, want.Paid(tx, 0)),
		want.In(block, &pb.PrefixMatched{Prefix: prefixes[0], RawTx: tx.Bytes()}), want.In(block, want.Seen(tx)),
		want.In(block, &pb.TxidDepthReached{Txid: want.ID(tx), Depth: 1, Height: block.Height}))
	g.Expect(t, want.Block(block))
	s.quiet(t, g)
}

func (s scene) halfClosed(t *testing.T) {
	g, shop := s.open(t, []probe.Client{watch}, blocksOnly), regtest.NewAddress()
	g.Apply(t, addScripts(shop))
	g[0].CloseSend(t)
	s.quiet(t, g)
	s.paid(t, g, shop)
}

func (s scene) depthsAcrossReorg(t *testing.T) {
	g, fork, tx := s.open(t, watchers, blocksOnly), s.Tip(t), s.Draft(t)
	g.Apply(t, &pb.AddTransactions{Txids: txids(tx), AutoCloseDepth: 3})
	g.Apply(t, &pb.AddTransactions{Txids: txids(tx), MinDepths: []uint32{1, 2}})

	s.Send(t, tx)
	stale := s.MineMany(t, 1)
	g.Expect(t, want.Seen(tx), want.Block(stale[0]), want.In(stale[0], want.Seen(tx)),
		want.In(stale[0], &pb.TxidDepthReached{Txid: want.ID(tx), Depth: 1, Height: stale[0].Height}))

	// The new branch is long enough for the second alarm, but lacks the transaction.
	branch := s.Reorg(t, 1)
	g.Expect(t, want.Reorg(fork, stale, branch[1])...)
	g.Expect(t, want.Unconfirmed(tx, stale[0]), want.Seen(tx), want.Block(branch[0]), want.Block(branch[1]))

	blocks := s.MineMany(t, 3)
	g.Expect(t, want.Block(blocks[0]), want.In(blocks[0], want.Seen(tx)),
		want.Block(blocks[1]), want.In(blocks[1], &pb.TxidDepthReached{Txid: want.ID(tx), Depth: 2, Height: blocks[0].Height}),
		want.Block(blocks[2]), want.In(blocks[2], &pb.TxidFinalized{Txid: want.ID(tx), Depth: 3, Height: blocks[0].Height}))

	// A finalized watch is gone, even if the transaction moves again.
	last := s.Reorg(t, 3, tx)
	g.Expect(t, want.Reorg(branch[1], blocks, last[3])...)
	g.Expect(t, want.Connected(last...)...)
	s.quiet(t, g)
}

func (s scene) buriedAlarm(t *testing.T) {
	tx := s.Draft(t)
	block := s.MineOnly(t, tx)
	g := s.open(t, watchers, blocksOnly) // which mines the second confirmation
	g.Apply(t, &pb.AddTransactions{Txids: txids(tx), MinDepths: []uint32{2, 3}})
	g.ExpectAnswers(t, &pb.TxidDepthReached{Txid: want.ID(tx), Depth: 2, Height: block.Height})

	third := s.Mine(t)
	g.Expect(t, want.Block(third), want.In(third, &pb.TxidDepthReached{Txid: want.ID(tx), Depth: 3, Height: block.Height}))
	s.quiet(t, g)
}

// prefix28 is narrow enough that no other script of a test falls under it.
func prefix28(a regtest.Address) *pb.ScriptPrefix {
	hash := a.ScriptHash()
	return &pb.ScriptPrefix{Prefix: []byte{hash[0], hash[1], hash[2], hash[3] & 0xf0}, Bits: 28}
}

// prefixSpend is the match of a transaction whose inputs all belong to one address.
func prefixSpend(tx *regtest.Tx, amounts, scripts bool) *pb.PrefixMatched {
	m := &pb.PrefixMatched{Prefix: prefix28(tx.Inputs[0].Owner), RawTx: tx.Bytes()}
	for _, coin := range tx.Inputs {
		prevout := &pb.SpentPrevout{OutpointTxid: coin.OutPoint.Hash[:], OutpointVout: coin.OutPoint.Index}
		if amounts {
			prevout.Amount, prevout.HasAmount = uint64(coin.Amount), true
		}
		if scripts {
			prevout.ScriptPubkey = coin.Owner.Script()
		}
		m.MatchedPrevouts = append(m.MatchedPrevouts, prevout)
	}
	return m
}

func (s scene) prefixes(t *testing.T) {
	g, shop := s.open(t, watchers, blocksOnly), regtest.NewAddress()
	untidy := prefix28(shop)
	untidy.Prefix[3] |= 0x0f
	g.Apply(t, &pb.AddScriptPrefixes{Prefixes: []*pb.ScriptPrefix{untidy}})

	tx := s.Pay(t, shop.Output(2000), shop.Output(3000))
	spend := s.Send(t, sweep(tx, shop))
	funding := &pb.PrefixMatched{Prefix: prefix28(shop), RawTx: tx.Bytes()}
	g.Expect(t, funding, prefixSpend(spend, true, false))
	block := s.Mine(t)
	g.Expect(t, want.Block(block), want.In(block, funding), want.In(block, prefixSpend(spend, true, true)))
	s.quiet(t, g)
}

func TestPrevoutMetaIsReloaded(t *testing.T) {
	t.Parallel()
	config := tempFile(t, "satcast.toml", `streamprevoutmeta = "hash"`)
	s, shop := runScene(t, "--config", config), regtest.NewAddress()
	before, after := sweep(s.Pay(t, shop.Output(5000)), shop), sweep(s.Pay(t, shop.Output(6000)), shop)
	g := s.open(t, watchers, matchesOnly)
	g.Apply(t, &pb.AddScripts{Scripthashes: hashes(shop), MinValues: []uint64{1}})
	g.Apply(t, &pb.AddScriptPrefixes{Prefixes: []*pb.ScriptPrefix{prefix28(shop)}})

	// Without the amount, the floor holds the script's match back.
	s.Send(t, before)
	for _, stream := range g {
		if e := stream.Expect(t, prefixSpend(before, false, false))[0]; e.GetPrefixMatched().Fee != nil {
			t.Errorf("the fee gives the withheld amounts away: %s", probe.Describe(e))
		}
	}

	replaceFile(t, config, `streamprevoutmeta = "full"`)
	s.gateway.Signal(t, syscall.SIGHUP)
	s.gateway.AwaitLog(t, `streamprevoutmeta=full`)
	s.Send(t, after)
	g.Expect(t, want.Spent(after, 0), prefixSpend(after, true, true))
}
