package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/past"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/want"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/coretest"
	api "github.com/satcast/satcast/proto/satcast/v1"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

func TestTheAddressIndexSaysHowFarItIsAndOutlastsAKill(t *testing.T) {
	t.Parallel()
	core, shop := coretest.Start(t, coretest.Settings{ZMQ: true, REST: true}), regtest.NewAddress()
	node := cluster.NewChain(t, &cluster.Publisher{RPC: core.RPC}, 2)
	early := node.Draft(t, shop.Output(1000))
	first := node.MineOnly(t, early)
	unreadable := node.MineMany(t, 110)[0]
	node.MineOnly(t, node.Draft(t, shop.Output(2000)))
	var parts, wholes atomic.Int64
	refuse := func(path, body string) *coretest.Response {
		if strings.Contains(path+body, unreadable.Hash.String()) {
			return &coretest.Response{Status: http.StatusInternalServerError}
		}
		return nil
	}
	core.Set(func(s *coretest.Settings) { s.OnRequest = refuse })
	l := startLasting(t, node, following(core, "--addressindex")...)
	l.publisher.AwaitMetric(t, "satcast_address_index_height", float64(first.Height))
	l.publisher.AwaitMetric(t, "satcast_address_index_behind_blocks", 111)
	l.publisher.AwaitLog(t, "the address index is held up")
	l.refusesHistory(t, asking(shop.String()), http.StatusServiceUnavailable, fmt.Sprintf("being built: it is at height %d of %d", first.Height, first.Height+111))

	l.publisher.Kill(t)
	core.Set(func(s *coretest.Settings) { s.OnRequest = nil })
	l.gateway = cluster.AsGateway(t, l.start(t))
	l.gateway.AwaitLog(t, fmt.Sprintf(`building the address index" height=%d `, first.Height))
	l.gateway.AwaitLog(t, "the address index is complete")

	t.Log("history and rescans read only their own transactions")
	core.Set(func(s *coretest.Settings) {
		s.OnRequest = func(path, _ string) *coretest.Response {
			if strings.HasPrefix(path, "/rest/blockpart/") {
				parts.Add(1)
			} else if strings.HasPrefix(path, "/rest/block/") {
				wholes.Add(1)
			}
			return nil
		}
	})
	if h := l.history(t, asking(shop.String()), nil); h.Balance.ConfirmedSat != 3000 {
		t.Errorf("got {%v}", h)
	}
	stream := probe.Client{Transport: probe.Watch}.Open(t, l.gateway.Endpoint, probe.Request{Categories: probe.Muted})
	stream.Apply(t, addScripts(shop))
	stream.Apply(t, &pb.RescanBlocks{FromHeight: 1, ToHeight: 200}, &pb.RescanAccepted{FromHeight: 1, ToHeight: 200})
	stream.Expect(t, want.In(first, want.Paid(early, 0)), &pb.RescanComplete{FromHeight: 1, ToHeight: 200, Matches: 1})
	if parts.Load() != 3 || wholes.Load() != 0 {
		t.Errorf("Core served %d transactions and %d blocks, want 3 and none", parts.Load(), wholes.Load())
	}
}

// farBack pays a wallet, buries that under more blocks than can be searched without the index, and pays it again.
func farBack(t *testing.T, node *cluster.Chain, options ...string) (scene, *api.HistoryResponse, string) {
	a, shop := newAccount(t), regtest.NewAddress()
	deposit := node.Draft(t, shop.Output(50_000), shop.Output(60_000))
	first := node.MineOnly(t, deposit)
	for index := range uint32(5) {
		node.MineOnly(t, node.Draft(t, a.output(t, 0, 15*index), a.output(t, 1, index)))
	}
	for range 101 {
		node.MineMany(t, 100)
	}
	sweep := regtest.NewTx(regtest.CoinsOf(deposit.Msg, shop)[:1], regtest.NewAddress(), a.output(t, 0, 70))
	tip := node.MineOnly(t, sweep)
	_, gateway := cluster.Run(t, t.TempDir(), append(options, "--addressindex")...)
	s, wallet := scene{node, gateway}, a.descriptor("/<0;1>/*")
	gateway.AwaitLog(t, "the address index is complete")
	h, refusal := past.Ask(t, gateway.Endpoint, asking(wallet, shop.String()))
	if refusal != nil || h.Balance.GetConfirmedSat() != 71_000 || len(h.Utxos) != 12 {
		t.Fatalf("got {%v}, %v", h, refusal)
	}

	matches := []proto.Message{want.In(first, want.Paid(deposit, 0)), want.In(first, want.Paid(deposit, 1)), want.In(tip, want.Spent(sweep, 0))}
	stream := probe.Client{Transport: probe.Watch}.Open(t, gateway.Endpoint, probe.Request{Categories: probe.Muted})
	stream.Apply(t, addScripts(shop))
	stream.Apply(t, &pb.RescanBlocks{ToHeight: tip.Height}, &pb.RescanAccepted{ToHeight: tip.Height})
	stream.Expect(t, append(matches, &pb.RescanComplete{ToHeight: tip.Height, Matches: 3})...)
	stream.Send(t, &pb.Assure{Cursor: &pb.Cursor{Height: 1}})
	events := stream.Until(t, func(e *pb.NodeEvent) bool {
		return e.GetCheckpoint().GetLive() || e.GetSetCursorResult().GetRejected() != nil
	})
	stream.Compare(t, slices.DeleteFunc(events, func(e *pb.NodeEvent) bool { return e.GetScriptMatched() == nil }), matches...)
	return s, h, shop.String() + " " + wallet
}

func TestWithTheAddressIndexNothingIsTooFarBack(t *testing.T) {
	t.Parallel()
	core := coretest.Start(t, coretest.Settings{REST: true})
	farBack(t, cluster.NewChain(t, &cluster.Publisher{RPC: core.RPC}, 6), following(core)...)
}

func TestAUsedWalletHasTheCoinsThatBitcoinCoreFinds(t *testing.T) {
	t.Parallel()
	if os.Getenv("SATCAST_LONG") == "" {
		t.Skip("set SATCAST_LONG and SATCAST_BITCOIND to have Core mine 10,000 blocks")
	}
	core := cluster.StartBitcoind(t, "-rest")
	s, h, items := farBack(t, cluster.NewChain(t, &cluster.Publisher{RPC: core.RPC}, 6), "--core-rpc", core.Addr, "--core-cookie", core.CookiePath)
	address, wallet, _ := strings.Cut(items, " ")
	var scan struct {
		Unspents []struct {
			Txid, ScriptPubKey string
			Vout, Height       uint32
			Amount             json.Number
		}
	}
	check(t, s.RPC.Call(t.Context(), &scan, "scantxoutset", "start", []string{"addr(" + address + ")", wallet}))
	var got, wanted []string
	for _, u := range scan.Unspents {
		wanted = append(wanted, fmt.Sprintf("%s:%d %s %d %s", u.Txid, u.Vout, u.ScriptPubKey, u.Height, u.Amount))
	}
	for _, u := range h.Utxos {
		got = append(got, fmt.Sprintf("%s:%d %s %d 0.%08d", u.Txid, u.Vout, u.Script, u.GetHeight(), u.AmountSat))
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(wanted))) {
		t.Errorf("got\n%s\nCore has\n%s", strings.Join(got, "\n"), strings.Join(wanted, "\n"))
	}
}
