package integration

import (
	"bytes"
	"errors"
	"path/filepath"
	"slices"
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

func TestBadCoreOptions(t *testing.T) {
	t.Parallel()
	core, missing := coretest.Start(t, coretest.Settings{}), filepath.Join(t.TempDir(), "missing")
	for cause, options := range map[string][]string{
		"need --core-rpc":               {"--core-cookie", core.CookiePath},
		"either --core-cookie":          {"--core-rpc", core.URL},
		"go together":                   {"--core-rpc", core.URL, "--core-user", "me"},
		"--core-zmq: the address":       following(core, "--core-zmq", "28332"),
		"--core-poll":                   following(core, "--core-poll", "0s"),
		"--connect is for the embedded": following(core, "--connect", "127.0.0.1:1"),
		"--txindex is for":              following(core, "--txindex"),
		"--maxmempool is for":           following(core, "--maxmempool", "50"),
		"--acceptnonstdtxn is for the":  following(core, "--acceptnonstdtxn"),
		"--demo mines":                  following(core, "--demo"),
		missing:                         {"--core-rpc", core.URL, "--core-cookie", missing},
		`"regtest", but --network`:      following(core, "--network", "signet"),
	} {
		failsWith(t, cause, cluster.Args("run", options...)...)
	}
}

func TestCoresPasswordIsNeverShown(t *testing.T) {
	t.Parallel()
	const secret = "hunter/2#"
	core := coretest.Start(t, coretest.Settings{})
	for cause, env := range map[string][]string{
		"HTTP 401":        {"SATCAST_CORE_RPC=" + core.URL, "SATCAST_CORE_PASSWORD=" + secret},
		"percent-encoded": {"SATCAST_CORE_RPC=" + strings.Replace(core.URL, "//", "//me:"+secret+"@", 1), "SATCAST_CORE_PASSWORD=x"},
	} {
		p := cluster.StartWithEnv(t, env, cluster.Args("publisher", "--core-user", coretest.User, "--log-level", "debug")...)
		if code := p.Wait(t); code != 1 || !strings.Contains(p.Log(), cause) || strings.Contains(p.Log()+p.Stdout(), "hunter") {
			t.Errorf("exit code %d, want 1 and %q without the password:\n%s", code, cause, p.Log())
		}
	}
}

func TestOutagesOfCoreAndOfThePublisherHeal(t *testing.T) {
	t.Parallel()
	core, dir := coretest.Start(t, coretest.Settings{ZMQ: true}), t.TempDir()
	options := following(core, "--core-poll", "20ms")
	s, publisher := followedScene(t, core.RPC, dir, options...)
	g, shop := s.open(t, []probe.Client{watch}, changes), regtest.NewAddress()
	g.Apply(t, addScripts(shop))

	core.Set(func(s *coretest.Settings) { s.Down = true })
	publisher.AwaitUnready(t, "cannot reach Core")
	fork, tx := s.Tip(t), s.Draft(t, shop.Output(1000))
	block := s.MineOnly(t, tx)
	core.Restart()
	core.Set(func(s *coretest.Settings) { s.Down = false })
	g.Expect(t, want.Block(block), want.In(block, want.Paid(tx, 0)))
	publisher.AwaitReady(t)

	publisher.Kill(t)
	branch := s.Reorg(t, 1)
	_, s.gateway = cluster.Run(t, dir, options...)
	g = g.Resume(t, s.gateway.Endpoint, probe.Chain)
	g.Expect(t, want.Reorg(fork, []chain.BlockRef{block}, branch[1])...)
	g.Expect(t, want.Connected(branch...)...)
}

// checkpointed reads up to a live Checkpoint, and returns the matches and retractions on the way, with its cursor.
func checkpointed(t *testing.T, s *probe.Stream) ([]*pb.NodeEvent, *pb.Cursor) {
	t.Helper()
	events := s.Until(t, func(e *pb.NodeEvent) bool { return e.GetCheckpoint().GetLive() })
	cursor := events[len(events)-1].Cursor
	return slices.DeleteFunc(events, func(e *pb.NodeEvent) bool { return e.GetScriptMatched() == nil && e.GetMatchRetracted() == nil }), cursor
}

func TestAssuredDeliveryBesideCore(t *testing.T) {
	t.Parallel()
	core := coretest.Start(t, coretest.Settings{ZMQ: true, REST: true})
	s, _ := followedScene(t, core.RPC, t.TempDir(), following(core)...)
	shop := regtest.NewAddress()
	assure := func(from *pb.Cursor) *probe.Stream {
		stream := watch.Open(t, s.gateway.Endpoint, matchesOnly)
		stream.Apply(t, addScripts(shop))
		stream.Send(t, &pb.Assure{Cursor: from})
		return stream
	}
	expect := func(stream *probe.Stream, wants ...proto.Message) *pb.Cursor {
		t.Helper()
		events, cursor := checkpointed(t, stream)
		stream.Compare(t, events, wants...)
		return cursor
	}
	stream := assure(nil)
	expect(stream)
	parent := s.Pay(t)
	kid := s.Send(t, regtest.NewTx([]regtest.Coin{parent.Change()}, regtest.NewAddress(), shop.Output(1000)))
	expect(stream, want.Paid(kid, 0))
	rival := s.Send(t, parent.Rival())
	cursor := expect(stream, &pb.MatchRetracted{Txid: want.ID(kid), Reason: "replaced", ReplacingTxid: want.ID(rival)})
	stream.Close()

	witness := subscribe.Open(t, s.gateway.Endpoint, changes)
	missed := s.Draft(t, shop.Output(2000))
	block, waiting := s.MineOnly(t, missed), s.Pay(t, shop.Output(3000))
	witness.Expect(t, want.Block(block), want.Enter(waiting))
	events, _ := checkpointed(t, assure(cursor))
	pending := want.Paid(waiting, 0)
	pending.Fee = new(uint64(waiting.Fee))
	if len(events) != 2 || !bytes.Equal(events[0].Cursor.GetBlockHash(), block.Hash[:]) ||
		!bytes.Equal(events[0].GetScriptMatched().GetTxid(), want.ID(missed)) || !proto.Equal(events[1].GetScriptMatched(), pending) {
		t.Errorf("the catch-up gave %v", events)
	}

	core.Set(func(s *coretest.Settings) { s.PruneHeight = 50 })
	witness.UntilBlock(t, s.MineOnly(t)) // so the publisher has looked at Core since
	if result := assure(&pb.Cursor{Height: 10}).Next(t); result.GetSetCursorResult().GetRejected().GetReason() != pb.CursorRejected_TOO_OLD {
		t.Errorf("a cursor among pruned blocks gave %v", result)
	}
}

func TestHistoryComesFromCore(t *testing.T) {
	t.Parallel()
	core := coretest.Start(t, coretest.Settings{ZMQ: true, TxIndex: true})
	s, publisher := followedScene(t, core.RPC, t.TempDir(), following(core, "--silentpaymentindex")...)
	shop := regtest.NewAddress()
	paid := s.Draft(t, shop.Output(20_000))
	spend := sweep(paid, shop)
	first, second := s.MineOnly(t, paid), s.MineOnly(t, spend)
	g := s.open(t, []probe.Client{watch}, matchesOnly)
	g.Apply(t, addScripts(shop))

	rescan := &pb.RescanBlocks{FromHeight: first.Height, ToHeight: second.Height}
	g.Send(t, rescan)
	events := g[0].Until(t, func(e *pb.NodeEvent) bool { return e.GetRescanComplete() != nil })
	g[0].Compare(t, events[1:len(events)-1], want.In(first, want.Paid(paid, 0)), want.In(second, want.Spent(spend, 0)))

	var height uint32
	check(t, publisher.RPC.Call(t.Context(), &height, "getblockcount"))
	publisher.Await(t, "the tweak index", func() bool {
		return publisher.RPC.Call(t.Context(), nil, "getsilentpaymentblockdata", second.Hash) == nil
	})
	err := publisher.RPC.Send(t.Context(), s.Draft(t))
	if refusal, _ := errors.AsType[*regtest.Error](err); height != s.Tip(t).Height || refusal == nil || refusal.Code != -32601 {
		t.Errorf("the height is %d, and sendrawtransaction gave %v", height, err)
	}

	core.Set(func(s *coretest.Settings) { s.PruneHeight = first.Height })
	witness := s.open(t, []probe.Client{watch}, blocksOnly)
	last := s.MineOnly(t)
	witness.Expect(t, want.Block(last)) // so the publisher has looked at Core since
	g.Refuse(t, &pb.RescanBlocks{FromHeight: first.Height - 1, ToHeight: first.Height},
		&pb.RescanRejected{Reason: pb.RescanRejected_NO_SOURCE, TipHeight: last.Height})
}

// waitsWith runs satcast until /readyz gives a cause.
func waitsWith(t *testing.T, cause string, args ...string) {
	t.Helper()
	p := cluster.Start(t, args...)
	p.AwaitUnready(t, cause)
	p.Stop(t)
}

func TestADataFolderChangesMode(t *testing.T) {
	t.Parallel()
	core, dir := coretest.Start(t, coretest.Settings{}), t.TempDir()
	publisher, gateway := cluster.Run(t, dir)
	stream := subscribe.Open(t, gateway.Endpoint, blocksOnly)
	hashes, err := publisher.RPC.Mine(t.Context(), 1, regtest.NewAddress())
	check(t, err)
	block, err := publisher.RPC.Block(t.Context(), hashes[0])
	check(t, err)
	stream.Next(t)
	publisher.Stop(t)
	waitsWith(t, "Core is behind", cluster.Args("run", following(core, "--datadir", dir)...)...)

	check(t, core.RPC.Submit(t.Context(), block))
	_, err = core.RPC.Mine(t.Context(), 1, regtest.NewAddress())
	check(t, err)
	tip, err := core.RPC.Tip(t.Context())
	check(t, err)
	publisher, gateway = cluster.Run(t, dir, following(core)...)
	probe.Group{stream}.Resume(t, gateway.Endpoint, probe.Chain).Expect(t, want.Block(tip))
	publisher.Stop(t)
	waitsWith(t, "must get block "+tip.Hash.String(), cluster.Args("run", "--datadir", dir)...)
}
