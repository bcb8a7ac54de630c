package integration

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/internal/descriptor"
	"github.com/satcast/satcast/internal/regtest"
)

// bip84Account is BIP 84's test wallet.
const bip84Account = "zpub6rFR7y4Q2AijBEqTUquhVz398htDFrtymD9xYYfG1m4wAcvPhXNfE3EfH1r1ADqtfSdVCToUG868RvUUkgDKf31mGDtKsAYz2oz2AGutZYs"

func bip84Output(t *testing.T, index uint32, amount int64) *wire.TxOut {
	d, err := descriptor.Parse(bip84Account, &chaincfg.RegressionNetParams)
	check(t, err)
	derived, err := d.Expand(t.Context(), index, 1)
	check(t, err)
	return wire.NewTxOut(amount, derived[0].Script)
}

// indexedScene has the address index, and it is built.
func indexedScene(t *testing.T, options ...string) scene {
	s := runScene(t, append(options, "--addressindex")...)
	s.history(t, asking(regtest.NewAddress().String()), nil)
	return s
}

func TestTheSDKsCalls(t *testing.T) {
	t.Parallel()
	s, ctx := indexedScene(t), t.Context()
	c, err := client.New(client.Config{Servers: []string{s.gateway.GRPC}})
	check(t, err)
	old := s.Pay(t, bip84Output(t, 15, 1000), bip84Output(t, 30, 2000), bip84Output(t, 45, 4000))
	block := s.Mine(t)

	status, err := c.Status(ctx)
	check(t, err)
	if status.BlockHash != client.Hash(block.Hash) || !status.InSync || status.AddressIndex == nil || status.TxIndex {
		t.Errorf("the status is %+v", status)
	}
	if fees, err := c.Fees(ctx); err != nil || fees.Within(6) != 100 || len(fees.Estimates) != 7 {
		t.Errorf("the fees are %+v: %v", fees, err)
	}

	parent := withFee(s.Draft(t, bip84Output(t, 60, 8000)), 3_000_000)
	if _, err := c.Broadcast(ctx, parent.Bytes(), client.BroadcastOptions{}); !errors.Is(err, client.ErrRefused) {
		t.Errorf("too high a fee gave %v", err)
	}
	txid, err := c.Broadcast(ctx, parent.Bytes(), client.BroadcastOptions{DryRun: true, AnyFeeRate: true})
	check(t, err)
	if _, err := c.GetTransaction(ctx, txid, client.Hash{}); !errors.Is(err, client.ErrNotFound) {
		t.Errorf("after a dry run, the look-up gave %v", err)
	}
	txids, err := c.BroadcastPackage(ctx, [][]byte{parent.Bytes(), childOf(parent).Bytes()}, client.BroadcastOptions{MaxFeeRate: 50_000_000})
	if err != nil || len(txids) != 2 || txids[0] != client.Hash(parent.ID()) {
		t.Fatalf("the package gave %v: %v", txids, err)
	}
	found, err := c.GetTransaction(ctx, client.Hash(old.ID()), client.Hash(block.Hash))
	if err != nil || !bytes.Equal(found.Raw, old.Bytes()) || found.Height != block.Height || found.Confirmations != 1 {
		t.Errorf("found %+v: %v", found, err)
	}

	var last *client.HistoryPage
	var got []string
	for last, err = range c.History(ctx, client.HistoryOptions{Items: []string{bip84Account}, PageSize: 1}) {
		check(t, err)
		for i, p := range last.Payments {
			got = append(got, fmt.Sprint(p.Status, " ", *p.DerivationIndex, " ", *p.Amount, " ", last.UTXOs[i].Amount, " ", last.Last))
		}
	}
	sameList(t, "the payments", got, "confirming 15 1000 1000 false", "confirming 30 2000 2000 false", "confirming 45 4000 4000 false", "pending 60 8000 8000 true")
	if *last.Balance != (client.Balance{Confirmed: 7000, Pending: 8000}) {
		t.Errorf("the balance is %+v", last.Balance)
	}

	// This one is beyond what a wallet watches at first, unless it knows its used range.
	next := s.Draft(t, bip84Output(t, 80, 16_000))
	s.MineOnly(t, next)
	stream := c.Assure(client.AssureOptions{From: &last.Checkpoint})
	for _, wallet := range last.Wallets {
		check(t, stream.Add(wallet))
	}
	matched := map[string]bool{}
	for batch, err := range stream.Batches(ctx) {
		check(t, err)
		for _, e := range batch.Events {
			if m, ok := e.(*client.ScriptMatched); ok {
				matched[m.Txid.String()] = true
			}
		}
		if batch.Live {
			break
		}
	}
	if !maps.Equal(matched, map[string]bool{next.ID().String(): true, parent.ID().String(): true}) {
		t.Errorf("the stream matched %v, want %s and the pending %s", matched, next.ID(), parent.ID())
	}

	for _, err = range c.History(ctx, client.HistoryOptions{Items: []string{bip84Account}, PageSize: 1}) {
		if err == nil {
			s.Reorg(t, 1)
		}
	}
	if !errors.Is(err, client.ErrHistoryChanged) {
		t.Errorf("a reorg between pages gave %v", err)
	}
}

func TestTheHistoryCommand(t *testing.T) {
	t.Parallel()
	s, shop, busy := indexedScene(t), regtest.NewAddress(), regtest.NewAddress()
	paid := s.Pay(t, shop.Output(80_000), bip84Output(t, 3, 5000))
	s.MineOnly(t, paid, s.Draft(t, slices.Repeat([]*wire.TxOut{busy.Output(1000)}, 1500)...))
	spend := s.Send(t, sweep(paid, shop))
	list := tempFile(t, "list.csv", fmt.Sprintf("address,label\n%s,\"=HYPERLINK(\"\"café\"\")\"\n", shop))
	args := []string{"history", "--server", s.gateway.GRPC}
	history := func(more ...string) string {
		t.Helper()
		p := cluster.Start(t, slices.Concat(args, more)...)
		if code := p.Wait(t); code != 0 {
			t.Fatalf("exit code %d: %s", code, p.Log())
		}
		return p.Stdout()
	}

	table := strings.Split(history("--file", list, "savings: "+bip84Account), "\n")
	for i, want := range []string{
		"TIME (UTC)", fmt.Sprintf(`103  confirming      +0.00080000 BTC  %s  %s  =HYPERLINK("café")`, paid.ID(), shop), "  savings",
		"pending         -0.00080000 BTC  " + spend.ID().String(), "", "balance at block 103: 0.00085000 BTC confirmed, -0.00080000 BTC pending",
	} {
		if len(table) != 7 || !strings.Contains(table[i], want) {
			t.Fatalf("line %d lacks %q:\n%s", i+1, want, strings.Join(table, "\n"))
		}
	}

	text, marked := strings.CutPrefix(history("--csv", "--file", list), "\uFEFF")
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	check(t, err)
	var got []string
	for _, row := range rows {
		got = append(got, strings.Join([]string{row[4], row[5], row[6], row[16]}, " "))
	}
	if want := []string{"kind amount_sat balance_sat label", `received 80000 80000 '=HYPERLINK("café")`, `spent 80000 0 '=HYPERLINK("café")`}; !marked || !slices.Equal(got, want) {
		t.Errorf("the CSV is\n%s", text)
	}

	lines := slices.Collect(strings.Lines(history("--json", busy.String())))
	var end struct {
		Balance client.Balance
		Cursor  client.Cursor
	}
	check(t, json.Unmarshal([]byte(lines[len(lines)-1]), &end))
	if len(lines) != 1501 || end.Balance.Confirmed != 1_500_000 || end.Cursor.Height != 103 || !strings.Contains(lines[1499], `"index":1499,`) {
		t.Errorf("%d lines end with %s", len(lines), lines[len(lines)-1])
	}
	if got := history("--from", "104", busy.String()); !strings.HasPrefix(got, "no payments\n") {
		t.Errorf("with --from it printed %.200s", got)
	}

	var many strings.Builder
	for _, a := range newAddresses(1001) {
		fmt.Fprintln(&many, a)
	}
	for cause, more := range map[string][]string{
		"argument 2":   {shop.String(), "bc1qcr8te4kr609gcawutmrza0j4xv80jy8z306fyu"},
		"not both":     {"--csv", "--json", shop.String()},
		"at most 1000": {"--file", tempFile(t, "many.txt", many.String())},
	} {
		if p := cluster.Start(t, slices.Concat(args, more)...); p.Wait(t) != 1 || !strings.Contains(p.Log(), cause) || p.Stdout() != "" {
			t.Errorf("want a failure with %q, got %s%s", cause, p.Log(), p.Stdout())
		}
	}
}

func TestCallsInAnotherRegionAndOverTLS(t *testing.T) {
	t.Parallel()
	cert := newCertificate(t, "gateway", nil)
	certFile, keyFile := tempFile(t, "cert.pem", cert.certPEM), tempFile(t, "key.pem", cert.keyPEM)
	r := startRegions(t)
	g := cluster.StartGateway(t, r.relay.Addr(t, "bus"),
		"--eventsgrpctlscert", certFile, "--eventsgrpctlskey", keyFile, "--streamwstlscert", certFile, "--streamwstlskey", keyFile)
	trust, err := client.LoadTLS(certFile, "", "")
	check(t, err)
	c, err := client.New(client.Config{Servers: []string{g.GRPC}, TLS: trust})
	check(t, err)

	if _, err := c.Broadcast(t.Context(), r.Draft(t).Padded(520_000).Bytes(), client.BroadcastOptions{}); !errors.Is(err, client.ErrRefused) {
		t.Errorf("the largest request gave %v", err)
	}
	txid, err := c.Broadcast(t.Context(), r.Draft(t).Bytes(), client.BroadcastOptions{})
	check(t, err)
	web := http.Client{Transport: &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}}
	resp, err := web.Get("https://" + g.HTTP + "/v1/transactions/" + txid.String())
	check(t, err)
	readAnswer(t, "the look-up", resp).has(t, `"confirmations":0`)
}
