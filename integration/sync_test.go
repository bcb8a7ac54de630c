package integration

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/want"
	"github.com/satcast/satcast/internal/regtest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

func TestNoLiveCheckpointUntilTheMempoolIsRestored(t *testing.T) {
	t.Parallel()
	others := 300
	if os.Getenv("SATCAST_LONG") != "" {
		others = 20_000
	}
	dir, shop, owner := t.TempDir(), regtest.NewAddress(), regtest.NewAddress()
	publisher := cluster.StartPublisher(t, dir)
	bus := cluster.StartProxy(t, publisher.Bus)
	cluster.StartMatcher(t, bus.Addr)
	s := scene{cluster.NewChain(t, publisher, 1+others/100), cluster.StartGateway(t, bus.Addr)}
	var coins []regtest.Coin
	for range others / 100 {
		split := s.Pay(t, slices.Repeat([]*wire.TxOut{owner.Output(20_000)}, 100)...)
		coins = append(coins, regtest.CoinsOf(split.Msg, owner)...)
	}
	s.Mine(t)
	for _, coin := range coins {
		s.Send(t, regtest.NewTx([]regtest.Coin{coin}, owner))
	}
	stream, tx := watch.Open(t, s.gateway.Endpoint, matchesOnly), s.Pay(t, shop.Output(7000)) // the last to be restored
	stream.Apply(t, addScripts(shop))
	stream.Send(t, &pb.Assure{})
	stream.Until(t, func(e *pb.NodeEvent) bool { return e.GetScriptMatched() != nil })
	checkpointed(t, stream)

	for _, end := range []func(*cluster.Publisher, testing.TB){(*cluster.Publisher).Stop, (*cluster.Publisher).Kill} {
		end(publisher, t)
		publisher = cluster.StartPublisher(t, dir)
		bus.Retarget(publisher.Bus)
		stream.Until(t, func(e *pb.NodeEvent) bool { return e.GetRewound() != nil })
		events, _ := checkpointed(t, stream)
		stream.Compare(t, events, want.Paid(tx, 0))
	}
}

func TestAStreamStartsAfterWhatAnRPCDid(t *testing.T) {
	t.Parallel()
	s := runScene(t)
	for range 10 {
		for _, c := range []probe.Client{subscribe, sse} {
			s.MineMany(t, 5)
			tx := s.Pay(t)
			stream := c.Open(t, s.gateway.Endpoint, changes)
			block := s.Mine(t)
			stream.Expect(t, want.Mined(tx, block), want.Block(block))
			stream.Close()
		}
	}
}

func TestCursorsAfterTheDataFolderIsRestoredOrLost(t *testing.T) {
	t.Parallel()
	dir, snapshot, shop := t.TempDir(), filepath.Join(t.TempDir(), "snapshot"), regtest.NewAddress()
	publisher, gateway := cluster.Run(t, dir)
	s := scene{cluster.NewChain(t, publisher, 1), gateway}
	fork, tx := s.Tip(t), s.Draft(t, shop.Output(7000))
	stream := watch.Open(t, gateway.Endpoint, matchesOnly)
	stream.Apply(t, addScripts(shop))
	stream.Send(t, &pb.Assure{})
	_, before := checkpointed(t, stream)
	publisher.Signal(t, syscall.SIGSTOP)
	check(t, os.CopyFS(snapshot, os.DirFS(dir)))
	publisher.Signal(t, syscall.SIGCONT)
	s.MineOnly(t, tx)
	_, after := checkpointed(t, stream)
	publisher.Kill(t)
	fourNumbers := func(c *pb.Cursor) *pb.Cursor {
		c = proto.CloneOf(c)
		c.BlockHash = nil
		return c
	}

	for _, folder := range []string{t.TempDir(), snapshot} {
		publisher, s.gateway = cluster.Run(t, folder)
		s.RPC = publisher.RPC
		if folder == snapshot {
			s.MineOnly(t, tx.Rival())
		}
		s.MineMany(t, int(after.Height+1-s.Tip(t).Height))
		assuredScene{scene: s}.rejects(t, pb.CursorRejected_UNKNOWN_BLOCK, map[string]*pb.Cursor{"whole": after, "four numbers": fourNumbers(after)})
		for _, c := range []probe.Client{subscribe, sse} {
			c.Refused(t, s.gateway.Endpoint, probe.Request{Categories: probe.Chain, From: fourNumbers(after)}, probe.UnknownBlock)
		}
	}
	subscribe.Open(t, s.gateway.Endpoint, probe.Request{Categories: probe.Chain, From: fourNumbers(before)}).Expect(t, want.Block(blockAt(t, s.Chain, fork.Height+1)))
}
