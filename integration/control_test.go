package integration

import (
	"slices"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/want"
	"github.com/satcast/satcast/internal/regtest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

func (s scene) setWatchSet(t *testing.T) {
	g, a := s.open(t, watchers, changes), newAccount(t)
	leaves, stays, hidden, text := regtest.NewAddress(), regtest.NewAddress(), regtest.NewAddress(), a.descriptor("/0/*")
	tx := s.Draft(t, leaves.Output(1000), stays.Output(1000), stays.Output(2000), a.output(t, 0, 1), hidden.Output(1000))
	g.Apply(t, addScripts(leaves, stays))

	g.Apply(t, &pb.SetWatchSet{
		Categories: probe.Chain, Scripthashes: hashes(stays), MinValues: []uint64{2000},
		Outpoints:   outpoints(tx.Inputs[0].OutPoint),
		Descriptors: []*pb.AddDescriptor{{Descriptor_: text, GapLimit: 2}},
		Prefixes:    []*pb.ScriptPrefix{prefix28(hidden)},
		Lifecycles:  []*pb.WatchLifecycle{{Txid: want.ID(tx)}},
		DepthAlarms: []*pb.WatchDepthAlarm{{Txid: want.ID(tx), Depth: 1}},
	}, &pb.WatchSetAccepted{Added: 6, Removed: 1, Unchanged: 1})
	g.Refuse(t, &pb.SetWatchSet{Scripthashes: append(hashes(leaves), []byte{1})},
		&pb.WatchSetRejected{Reason: pb.WatchSetRejected_MALFORMED})

	matches := []proto.Message{
		want.OutpointSpent(tx, 0), want.Paid(tx, 2), derived(tx, 3, text, 0, 1),
		&pb.PrefixMatched{Prefix: prefix28(hidden), RawTx: tx.Bytes()}, want.Seen(tx),
	}
	s.Send(t, tx)
	g.Expect(t, matches...)
	block := s.Mine(t)
	g.Expect(t, want.Block(block))
	for _, m := range append(matches, &pb.TxidDepthReached{Txid: want.ID(tx), Depth: 1, Height: block.Height}) {
		g.Expect(t, want.In(block, m))
	}
	s.quiet(t, g)
}

func (s scene) setCursor(t *testing.T) {
	g, shop := s.open(t, watchers, blocksOnly), regtest.NewAddress()
	g.Apply(t, addScripts(shop))
	s.quiet(t, g)
	from, tx := g[0].Cursor(), s.Draft(t, shop.Output(1000))
	block := s.MineOnly(t, tx)
	g.Expect(t, want.Block(block), want.In(block, want.Paid(tx, 0)))

	g.Refuse(t, &pb.SetCursor{}, &pb.CursorRejected{Reason: pb.CursorRejected_EMPTY_CURSOR, CurrentHead: want.Cursor(block)})
	g.Refuse(t, &pb.SetCursor{Cursor: foreignCursor(from.Height)},
		&pb.CursorRejected{Reason: pb.CursorRejected_UNKNOWN_BLOCK, CurrentHead: want.Cursor(block)})

	// The block comes again without its match, and the watch stays.
	g.Apply(t, &pb.SetCursor{Cursor: from}, &pb.CursorAccepted{From: from, EarliestReplayed: block.Height})
	g.Expect(t, want.Block(block))
	s.paid(t, g, shop)
}

func (s scene) rescan(t *testing.T) {
	shop := regtest.NewAddress()
	tx := s.Draft(t, shop.Output(5000))
	spend := sweep(tx, shop)
	funded, emptied := s.MineOnly(t, tx), s.MineOnly(t, spend)
	g, tip := s.open(t, watchers, blocksOnly), s.Tip(t)
	g.Apply(t, addScripts(shop))
	g.Apply(t, &pb.AddOutpoints{Outpoints: outpoints(spend.Inputs[0].OutPoint)})
	g.Apply(t, &pb.AddTransactions{Txids: txids(tx)})

	g.Apply(t, &pb.RescanBlocks{FromHeight: funded.Height, ToHeight: tip.Height + 50_000},
		&pb.RescanAccepted{FromHeight: funded.Height, ToHeight: tip.Height, Clamped: true})
	g.ExpectAnswers(t, want.In(funded, want.Paid(tx, 0)), want.In(funded, want.Seen(tx)),
		want.In(emptied, want.OutpointSpent(spend, 0)), want.In(emptied, want.Spent(spend, 0)),
		&pb.RescanComplete{FromHeight: funded.Height, ToHeight: tip.Height, Matches: 4})

	g.Apply(t, &pb.RescanBlocks{ToHeight: funded.Height - 1}, &pb.RescanAccepted{ToHeight: funded.Height - 1})
	g.ExpectAnswers(t, &pb.RescanComplete{ToHeight: funded.Height - 1})
	s.quiet(t, g)
}

func (s scene) rescanRefusals(t *testing.T) {
	g, tip := s.open(t, watchers, blocksOnly), s.Tip(t).Height
	g.Refuse(t, &pb.RescanBlocks{ToHeight: tip}, &pb.RescanRejected{Reason: pb.RescanRejected_EMPTY_WATCH_SET, TipHeight: tip})
	g.Apply(t, addScripts(regtest.NewAddress()))
	invalid := &pb.RescanRejected{Reason: pb.RescanRejected_INVALID_RANGE, TipHeight: tip}
	g.Refuse(t, &pb.RescanBlocks{FromHeight: 2, ToHeight: 1}, invalid)
	g.Refuse(t, &pb.RescanBlocks{FromHeight: tip + 1, ToHeight: tip + 2}, invalid)
	s.quiet(t, g)
}

// liveDuringRescan pays while a rescan is held up by a client that is not reading.
func (s scene) liveDuringRescan(t *testing.T) {
	const outputs = 200 // With raw transactions their matches take megabytes.
	shop := regtest.NewAddress()
	old := s.Draft(t, slices.Repeat([]*wire.TxOut{shop.Output(1000)}, outputs)...)
	block := s.MineOnly(t, old)
	g := s.open(t, each(watchers, func(c *probe.Client) { c.Narrow = true }), matchesOnly)
	g.Apply(t, addScripts(shop))
	g.Apply(t, &pb.SetWatchOptions{IncludeRawTx: true})
	g.Apply(t, &pb.RescanBlocks{FromHeight: block.Height, ToHeight: block.Height},
		&pb.RescanAccepted{FromHeight: block.Height, ToHeight: block.Height})

	tx := s.Pay(t, shop.Output(2000))
	mined := s.Settle(t, s.gateway)
	match := want.Paid(tx, 0)
	match.RawTx = tx.Bytes()
	for _, stream := range g {
		var live, rescanned []*pb.NodeEvent
		for range outputs + 3 {
			if e := stream.Next(t); slices.Equal(e.GetScriptMatched().GetTxid(), match.Txid) {
				live = append(live, e)
			} else {
				rescanned = append(rescanned, e)
			}
		}
		stream.Compare(t, live, match, want.In(mined, match))
		stream.Compare(t, rescanned[outputs:], &pb.RescanComplete{FromHeight: block.Height, ToHeight: block.Height, Matches: outputs})
	}
}
