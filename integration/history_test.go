package integration

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/past"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/coretest"
	api "github.com/satcast/satcast/proto/satcast/v1"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// history waits for an answer that is ok, while the gateway says to try again or to start again.
func (s scene) history(t *testing.T, req *api.HistoryRequest, ok func(*api.HistoryResponse) bool) (h *api.HistoryResponse) {
	t.Helper()
	s.gateway.Await(t, "a history", func() bool {
		var refusal *past.Refusal
		h, refusal = past.All(t, s.gateway.Endpoint, req)
		if refusal != nil && refusal.Status != http.StatusServiceUnavailable && refusal.Status != http.StatusConflict {
			t.Fatal(refusal)
		}
		return refusal == nil && (ok == nil || ok(h))
	})
	return h
}

func (s scene) refusesHistory(t *testing.T, req *api.HistoryRequest, status int, cause string) {
	t.Helper()
	if _, got := past.Ask(t, s.gateway.Endpoint, req); got == nil || got.Status != status || !strings.Contains(got.Message, cause) {
		t.Errorf("got %v, want %d %s", got, status, cause)
	}
}

func asking(items ...string) *api.HistoryRequest { return &api.HistoryRequest{Items: items} }

// trader moves coins between a few addresses at random, through the mempool, blocks and reorgs.
type trader struct {
	scene
	random  *rand.Rand
	shops   []regtest.Address
	items   []string
	scripts [][]byte
	sent    []*regtest.Tx
	unspent []regtest.Coin // unless a reorg or a rival has taken them
}

func newTrader(s scene, seed uint64) *trader {
	tr := &trader{scene: s, random: rand.New(rand.NewPCG(seed, 0)), shops: newAddresses(3)}
	for _, shop := range tr.shops {
		tr.items, tr.scripts = append(tr.items, shop.String()), append(tr.scripts, shop.Script())
	}
	return tr
}

func (tr *trader) step(t *testing.T) {
	shop := func() regtest.Address { return tr.shops[tr.random.IntN(len(tr.shops))] }
	var tx *regtest.Tx
	switch n := tr.random.IntN(10); {
	case n < 3 || len(tr.unspent) < 2:
		tx = tr.Draft(t, shop().Output(50_000), shop().Output(60_000))
	case n < 6:
		tr.random.Shuffle(len(tr.unspent), func(i, j int) { tr.unspent[i], tr.unspent[j] = tr.unspent[j], tr.unspent[i] })
		tx, tr.unspent = regtest.NewTx(tr.unspent[:2:2], shop(), regtest.NewAddress().Output(5000)), tr.unspent[2:]
	case n < 8:
		_, err := tr.RPC.Mine(t.Context(), 1, shop())
		check(t, err)
	case n < 9 || tr.Tip(t).Height < 106:
		tr.MineOnly(t)
	default:
		tr.Reorg(t, 1+tr.random.IntN(2))
	}
	if tx != nil {
		tr.sent = append(tr.sent, tr.Send(t, tx))
		for _, shop := range tr.shops {
			tr.unspent = append(tr.unspent, regtest.CoinsOf(tx.Msg, shop)...)
		}
	}
}

func (tr *trader) mempool(t *testing.T) (txs []*wire.MsgTx) {
	txids, err := tr.RPC.Mempool(t.Context())
	check(t, err)
	for _, tx := range tr.sent {
		if slices.Contains(txids, tx.ID()) {
			txs = append(txs, tx.Msg)
		}
	}
	return txs
}

// historyEqualsAScan also moves the chain and the mempool on between the pages.
func (s scene) historyEqualsAScan(t *testing.T) {
	tr, scanner := newTrader(s, 1), past.Scanner{Node: s.RPC}
	for range 12 {
		for range 5 {
			tr.step(t)
		}
		tip := s.Tip(t)
		req := &api.HistoryRequest{Items: tr.items, Limit: 1 + tr.random.Uint32N(20), FromHeight: tr.random.Uint32N(2) * (tip.Height - 3)}
		want := past.Scan(scanner.Chain(t, tip.Hash.String()), tr.mempool(t), tr.scripts, int(req.FromHeight))
		var got string
		defer func() {
			if t.Failed() && got != want {
				t.Logf("got\n%s\nwant\n%s", got, want)
			}
		}()
		s.history(t, req, func(h *api.HistoryResponse) bool { got = past.Describe(h); return got == want })

		whole, moves := &api.HistoryResponse{}, 2
		for page, refusal := range past.Pages(t, s.gateway.Endpoint, req) {
			if refusal != nil && refusal.Status == http.StatusConflict && !s.onChain(t, tip.Height, tip.Hash) {
				whole = nil
				break
			} else if refusal != nil {
				t.Fatal(refusal)
			}
			for past.Join(t, whole, page); moves > 0; moves-- {
				tr.step(t)
			}
		}
		if whole == nil {
			continue
		}
		if got = past.Describe(whole); got != want {
			t.Fatal("the later pages are not as of the first")
		}
		if !slices.IsSortedFunc(whole.Payments, func(a, b *api.Payment) int { return cmp.Compare(b.Confirmations, a.Confirmations) }) {
			t.Errorf("the payments are not oldest first: %v", whole.Payments)
		}
	}
}

func (s scene) onChain(t *testing.T, height uint32, hash chainhash.Hash) bool {
	block, err := s.RPC.BlockAt(t.Context(), height)
	return err == nil && block.Hash == hash
}

func TestHistoryEqualsAPlainScan(t *testing.T) {
	t.Parallel()
	t.Run("embedded", func(t *testing.T) {
		t.Parallel()
		runScene(t, "--addressindex").historyEqualsAScan(t)
	})
	for name, settings := range map[string]coretest.Settings{"REST": {ZMQ: true, REST: true}, "old Core": {ZMQ: true, REST: true, Version: 280000}} {
		t.Run("stand-in with "+name, func(t *testing.T) {
			t.Parallel()
			core := coretest.Start(t, settings)
			s, _ := followedScene(t, core.RPC, t.TempDir(), following(core, "--addressindex")...)
			s.historyEqualsAScan(t)
		})
	}
	t.Run("BesideBitcoinCore", func(t *testing.T) {
		t.Parallel()
		core := cluster.StartBitcoind(t, "-rest")
		s, _ := followedScene(t, core.RPC, t.TempDir(), "--core-rpc", core.Addr, "--core-cookie", core.CookiePath, "--core-poll", "50ms", "--addressindex")
		s.historyEqualsAScan(t)
	})
}

func TestHistoryAndThenAssureMissAndRepeatNothing(t *testing.T) {
	t.Parallel()
	s := runScene(t, "--addressindex")
	tr, scanner := newTrader(s, 2), past.Scanner{Node: s.RPC}
	type start struct {
		history *api.HistoryResponse
		stream  *probe.Stream
	}
	var starts []start
	stepped, trading := make(chan struct{}), t
	go func() {
		defer close(stepped)
		for range 80 {
			tr.step(trading)
		}
	}()
	defer func() { <-stepped }()
	for racing := true; racing && len(starts) < 100; {
		select {
		case <-stepped:
			racing = false
		default:
		}
		h := s.history(t, &api.HistoryRequest{Items: tr.items, Limit: 40}, nil)
		stream := probe.Client{Transport: probe.Watch}.Open(t, s.gateway.Endpoint, probe.Request{Categories: probe.Muted})
		stream.Apply(t, addScripts(tr.shops...))
		hash, err := chainhash.NewHashFromStr(h.Cursor.BlockHash)
		check(t, err)
		c := h.Cursor
		stream.Send(t, &pb.Assure{Cursor: &pb.Cursor{Height: c.Height, TxIndex: c.TxIndex, MempoolSeq: c.MempoolSeq, InstanceId: c.InstanceId, BlockHash: hash[:]}})
		starts = append(starts, start{h, stream})
	}
	<-stepped

	tip := s.Mine(t)
	var want []string
	for line := range strings.Lines(past.Scan(scanner.Chain(t, tip.Hash.String()), nil, tr.scripts, 0)) {
		if f := strings.Fields(line); f[0] == "received" || f[0] == "spent" {
			want = append(want, strings.Join([]string{f[0], f[1], f[2], f[4]}, " "))
		}
	}
	for _, from := range starts {
		heights := map[string]uint32{}
		for _, p := range from.history.Payments {
			if p.Height != nil {
				heights[fmt.Sprint(p.Kind, " ", p.Txid, " ", p.Index)] = *p.Height
			}
		}
		// A block may come between the add and the Assure. The promise covers nothing before that is answered.
		from.stream.Until(t, func(e *pb.NodeEvent) bool { return e.GetSetCursorResult() != nil })
		from.stream.Until(t, func(e *pb.NodeEvent) bool {
			if m := e.GetScriptMatched(); e.GetRewound() != nil {
				maps.DeleteFunc(heights, func(_ string, height uint32) bool { return height > e.Cursor.Height })
			} else if m.GetConfirmed() {
				id := fmt.Sprint(map[bool]string{true: "received", false: "spent"}[m.IsOutput], " ", chainhash.Hash(m.Txid), " ", m.Index)
				if _, repeated := heights[id]; repeated {
					t.Errorf("after {%v}, %s came again", from.history.Cursor, id)
				}
				heights[id] = e.Cursor.Height
			}
			return e.GetCheckpoint() != nil && bytes.Equal(e.Cursor.BlockHash, tip.Hash[:])
		})
		var got []string
		for id, height := range heights {
			got = append(got, fmt.Sprint(id, " ", height))
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			t.Fatalf("after {%v}, got\n%s\nwant\n%s", from.history.Cursor, strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}
	t.Logf("%d histories, and %d payments", len(starts), len(want))
}

func TestHistoryFindsAWalletsUsedRange(t *testing.T) {
	t.Parallel()
	s, a := runScene(t, "--addressindex"), newAccount(t)
	// The far indexes are paid first, and the farthest but one only in the mempool.
	for _, index := range []uint32{101, 80, 45, 38, 19} {
		s.MineOnly(t, s.Draft(t, a.output(t, 0, index)))
	}
	last := s.MineOnly(t, s.Draft(t, a.output(t, 1, 3), a.output(t, 0, 0)))
	pending := s.Pay(t, a.output(t, 0, 60))
	summary := func(req *api.HistoryRequest) (text string) {
		h := s.history(t, req, func(h *api.HistoryResponse) bool { return h.Balance.PendingSat > 0 })
		for _, p := range h.Payments {
			text += fmt.Sprintf("%d/%d %s, ", p.GetBranch(), p.GetDerivationIndex(), p.Status)
		}
		for _, next := range h.NextIndexes {
			if next.Index > 0 {
				text += fmt.Sprintf("next %d/%d of %.4s, ", next.Branch, next.Index, next.Descriptor_)
			}
		}
		return text + fmt.Sprint(h.Balance.ConfirmedSat)
	}
	const recent = "1/3 confirming, 0/0 confirming, 0/60 pending, "
	const middle = "0/80 confirming, 0/45 confirming, 0/38 confirming, 0/19 confirming, " + recent
	for want, req := range map[string]*api.HistoryRequest{
		middle + "next 0/81 of wpkh, next 1/4 of wpkh, 6000":                    {Items: []string{a.public.String()}, Limit: 2},
		"0/101 final, " + middle + "next 0/102 of wpkh, next 1/4 of wpkh, 7000": {Items: []string{a.descriptor("/<0;1>/*")}, Gap: 21},
		recent + "next 0/81 of wpkh, next 1/4 of wpkh, 2000":                    {Items: []string{a.descriptor("/**")}, FromHeight: last.Height},
	} {
		if got := summary(req); got != want {
			t.Errorf("for {%v}, got\n%s\nwant\n%s", req, got, want)
		}
	}

	t.Log("an address keeps its label, and the next index has its address")
	h := s.history(t, asking(a.descriptor("/0/*")), nil)
	fresh := h.NextIndexes[0].GetAddress()
	s.Send(t, regtest.NewTx([]regtest.Coin{pending.Change()}, regtest.NewAddress(), a.output(t, 0, 81)))
	h = s.history(t, asking(a.descriptor("/0/*"), "bitcoin:"+fresh+"?label=rent"), func(h *api.HistoryResponse) bool { return h.NextIndexes[0].Index > 81 })
	if p := h.Payments[len(h.Payments)-1]; p.GetAddress() != fresh || p.GetLabel() != "rent" || len(p.Items) != 2 || p.GetDerivationIndex() != 81 {
		t.Errorf("got {%v}", p)
	}
	if u := h.Utxos[len(h.Utxos)-1]; u.Script != hex.EncodeToString(a.output(t, 0, 81).PkScript) || u.Height != nil || u.GetDerivationIndex() != 81 {
		t.Errorf("got {%v}", u)
	}
}

func TestHistoryOfTxidsAndOutpoints(t *testing.T) {
	t.Parallel()
	for _, options := range [][]string{{"--addressindex", "--txindex"}, {"--addressindex"}} {
		s, shop := runScene(t, options...), regtest.NewAddress()
		funding := s.Pay(t, shop.Output(50_000), shop.Output(60_000), shop.Output(70_000))
		s.MineMany(t, 2)
		coins := regtest.CoinsOf(funding.Msg, shop)
		mined := s.Send(t, regtest.NewTx(coins[:1], shop))
		s.MineMany(t, 2)
		pending := s.Send(t, regtest.NewTx(coins[1:2], regtest.NewAddress()))
		req := asking(pending.ID().String(), coins[2].OutPoint.String(), coins[1].OutPoint.String(), coins[0].OutPoint.String(), funding.ID().String())
		req.Limit = 1
		var got []string
		for _, p := range s.history(t, req, nil).Payments {
			got = append(got, fmt.Sprint(p.Kind, " ", p.Txid, " ", p.Confirmations, p.GetAmountSat()))
		}
		want := []string{
			fmt.Sprint("transaction ", funding.ID(), 4, 0), fmt.Sprint("spent_outpoint ", mined.ID(), 2, 50_000),
			fmt.Sprint("spent_outpoint ", pending.ID(), 0, 60_000), fmt.Sprint("transaction ", pending.ID(), 0, 0),
		}
		if !slices.Equal(got, want) {
			t.Errorf("with %v, got %q, want %q", options, got, want)
		}
		s.refusesHistory(t, asking(shop.String(), funding.ID().String()+":9"), http.StatusBadRequest, "items[1]: the transaction has no such output")
		if s.MineMany(t, 150); len(options) == 1 {
			s.gateway.Await(t, "a refusal", func() bool {
				_, refusal := past.Ask(t, s.gateway.Endpoint, asking(funding.ID().String()))
				return refusal != nil && refusal.Status == http.StatusBadRequest && strings.Contains(refusal.Message, "txindex")
			})
		}
	}
}

func TestHistoryRefusesWhatItCannotAnswerWhole(t *testing.T) {
	t.Parallel()
	s, shop, a := runScene(t, "--addressindex"), regtest.NewAddress(), newAccount(t)
	var keys, txids []string
	for i := range 101 {
		keys, txids = append(keys, a.descriptor(fmt.Sprintf("/%d/*", i))), append(txids, chainhash.Hash{byte(i)}.String())
	}
	for cause, req := range map[string]*api.HistoryRequest{
		"items is empty":            {},
		"items[1]: ":                asking(shop.String(), "nonsense"),
		"items[0]: private keys":    asking(a.private.String()),
		"items[2]: ":                asking(shop.String(), shop.String(), "1BitcoinEaterAddressDontSendf59kuE"),
		"at most 1000":              asking(slices.Repeat([]string{shop.String()}, 1001)...),
		"bytes long":                asking(strings.Repeat("a", 200_000)),
		"at most 100 txids":         asking(txids...),
		"gap may be at most 1000":   {Items: keys[:1], Gap: 1001},
		"limit may be at most 5000": {Items: keys[:1], Limit: 5001},
		"take 101000 scripts":       {Items: keys, Gap: 1000},
		"page is not a next_page":   {Items: keys[:1], Page: "abc"},
	} {
		s.refusesHistory(t, req, http.StatusBadRequest, cause)
	}

	s.MineOnly(t, s.Draft(t, shop.Output(1000), shop.Output(2000)))
	s.Mine(t)
	req := &api.HistoryRequest{Items: []string{shop.String()}, Limit: 1}
	s.history(t, req, nil)
	first, _ := past.Ask(t, s.gateway.Endpoint, req)
	if first.GetBalance().GetConfirmedSat() != 3000 || len(first.Payments) != 1 {
		t.Fatalf("the first page is {%v}", first)
	}
	s.refusesHistory(t, &api.HistoryRequest{Items: req.Items, FromHeight: 5, Page: first.NextPage}, http.StatusBadRequest, "must stay the same")
	req.Page = first.NextPage
	s.Reorg(t, 1)
	s.refusesHistory(t, req, http.StatusConflict, "reorg")

	runScene(t).refusesHistory(t, asking(shop.String()), http.StatusBadRequest, "--addressindex")
}

func TestHistoryBesideACoreThatPrunesOrIsBehind(t *testing.T) {
	t.Parallel()
	core, a := coretest.Start(t, coretest.Settings{ZMQ: true, REST: true}), newAccount(t)
	node := cluster.NewChain(t, &cluster.Publisher{RPC: core.RPC}, 2)
	node.MineOnly(t, node.Draft(t, a.output(t, 0, 19)))
	kept := node.MineOnly(t, node.Draft(t, a.output(t, 0, 30)))
	core.Set(func(s *coretest.Settings) { s.PruneHeight = kept.Height })
	_, gateway := cluster.Run(t, t.TempDir(), following(core, "--addressindex", "--core-poll", "50ms")...)
	s, req := scene{node, gateway}, &api.HistoryRequest{Items: []string{a.descriptor("/0/*")}, FromHeight: kept.Height}
	if h := s.history(t, req, nil); h.Balance.ConfirmedSat != 1000 || h.NextIndexes[0].Index != 31 {
		t.Errorf("got {%v}", h)
	}
	s.refusesHistory(t, asking(req.Items...), http.StatusBadRequest, fmt.Sprint("pruned the blocks below height ", kept.Height))

	core.Set(func(s *coretest.Settings) { s.HeadersAhead = 100 })
	s.gateway.Await(t, "a refusal", func() bool {
		_, refusal := past.Ask(t, s.gateway.Endpoint, req)
		return refusal != nil && refusal.Status == http.StatusServiceUnavailable && strings.Contains(refusal.Message, "not in sync")
	})
}

func TestWatchStartsBeyondAWalletsUsedRange(t *testing.T) {
	t.Parallel()
	s, a := runScene(t, "--addressindex"), newAccount(t)
	s.MineOnly(t, s.Draft(t, a.output(t, 0, 19), a.output(t, 0, 39), a.output(t, 0, 59)))
	p := s.watchCommand(t, "--range", "20", "--json", a.public.String())
	s.Pay(t, a.output(t, 0, 79))
	awaitLine(t, p, `"status":"pending".*"derivation_index":79`)
}
