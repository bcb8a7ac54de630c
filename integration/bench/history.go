package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/btcsuite/btcd/btcutil/v2/hdkeychain"
	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/integration/internal/past"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/descriptor"
	api "github.com/satcast/satcast/proto/satcast/v1"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// usedWallet is a descriptor whose first addresses have each been paid once.
type usedWallet struct {
	descriptor string
	scripts    [][]byte
}

// newDescriptor returns a wallet's, with a branch for change. Each seed gives another.
func (t *trial) newDescriptor(seed int) string {
	private, err := hdkeychain.NewMaster(madeUp(seed, 1)[0], &chaincfg.MainNetParams)
	t.check(err)
	public, err := private.Neuter()
	t.check(err)
	return "wpkh(" + public.String() + "/<0;1>/*)"
}

func (t *trial) newUsedWallet(seed int) (w usedWallet) {
	w.descriptor = t.newDescriptor(seed)
	d, err := descriptor.Parse(w.descriptor, &chaincfg.MainNetParams)
	t.check(err)
	derived, err := d.Expand(t.ctx, 0, uint32(t.capped(100)))
	t.check(err)
	for _, each := range derived[:len(derived)/2] {
		w.scripts = append(w.scripts, each.Script)
	}
	return w
}

// longChain is an indexed chain of the rescan row's blocks, each with scripts of its own. It has a wallet for
// every round, so that none finds its rows in a cache.
type longChain struct {
	*region
	wallets []usedWallet
	asked   int
}

func (t *trial) startLongChain(blocks int) *longChain {
	c, b := &longChain{region: t.startRegion(1, indexed...)}, generateBlock(smallShape)
	payments := map[uint32][]*wire.TxOut{}
	for seed := range 1 + t.rounds {
		w := t.newUsedWallet(seed)
		for i, script := range w.scripts {
			height := uint32((i*blocks/len(w.scripts) + seed) % blocks)
			payments[height] = append(payments[height], wire.NewTxOut(1000, script))
		}
		c.wallets = append(c.wallets, w)
	}
	t.backlog(c.region, blocks, func() *block {
		next := t.varied(b, c.height)
		tx := next.msg.Transactions[len(next.msg.Transactions)/2]
		tx.TxOut = append(tx.TxOut, payments[c.height]...)
		return next
	})
	return c
}

// onNewGateway times some work, in milliseconds, on a gateway whose caches are empty.
func (t *trial) onNewGateway(c *longChain, prepare func(*trial, *region) (work func())) float64 {
	return t.apart(func(t *trial) float64 {
		work := prepare(t, &region{gateway: t.startGateway(c.region)})
		began := time.Now()
		work()
		return time.Since(began).Seconds() * 1000
	})
}

func (t *trial) askHistory(c *longChain) float64 {
	w := c.wallets[c.asked]
	c.asked++
	return t.onNewGateway(c, func(t *trial, r *region) func() {
		return func() {
			h, refusal := past.Ask(t, r.gateway.Endpoint, &api.HistoryRequest{Items: []string{w.descriptor}})
			if n := len(w.scripts); len(h.GetPayments()) != n || h.Balance.GetConfirmedSat() != uint64(1000*n) {
				t.Fatalf("got %d payments and {%v}, or %v", len(h.GetPayments()), h.GetBalance(), refusal)
			}
		}
	})
}

// rescanWallet has the gateway read every block if the wallet also watches an outpoint, which the index lacks.
func (t *trial) rescanWallet(c *longChain, outpoints ...*pb.Outpoint) float64 {
	return t.onNewGateway(c, func(t *trial, r *region) func() {
		s, scripts := t.openWatch(r), c.wallets[0].scripts
		hashes := madeUp(0, walletScripts)
		for i, script := range scripts {
			hashes[i] = new(chain.HashScript(script))[:]
		}
		t.add(s, hashes)
		s.Apply(t, &pb.AddOutpoints{Outpoints: outpoints})
		return func() {
			s.Apply(t, &pb.RescanBlocks{FromHeight: 1, ToHeight: c.height}, &pb.RescanAccepted{FromHeight: 1, ToHeight: c.height})
			if events := s.Until(t, func(e *pb.NodeEvent) bool { return e.GetRescanComplete() != nil }); len(events) != len(scripts)+1 {
				t.Fatalf("got %d matches, want %d", len(events)-1, len(scripts))
			}
		}
	})
}

func history(t *trial) float64 {
	c := t.startLongChain(t.capped(longestRescan))
	return t.ratio("ms",
		contender{"reading the blocks", func() float64 { return t.rescanWallet(c, &pb.Outpoint{Txid: madeUp(1, 1)[0]}) }},
		contender{"/v1/history", func() float64 { return t.askHistory(c) }},
		contender{"a rescan by the index", func() float64 { return t.rescanWallet(c) }})
}

func historyGrowth(t *trial) float64 {
	return t.tenfold(10*t.capped(longestRescan), "blocks", "ms", func(n int) func() float64 {
		c := t.startLongChain(n)
		return func() float64 { return t.askHistory(c) }
	})
}

// historyPages pages one address while a stream takes new blocks. Its figure is the gateway's peak memory at
// the end, over that after a tenth of the payments.
func historyPages(t *trial) float64 {
	const perBlock, amount = 1000, 1000
	r, b, script := t.startRegion(1, indexed...), generateBlock(smallShape), madeUp(0, 1)[0]
	blocks, small := max(10, t.scaled(1000)), t.payments(b, 1)
	t.backlog(r, blocks, func() *block {
		next := t.varied(b, r.height)
		for _, tx := range next.msg.Transactions {
			tx.TxOut = append(tx.TxOut, slices.Repeat([]*wire.TxOut{wire.NewTxOut(amount, script)}, perBlock/smallShape.txs)...)
		}
		return next
	})
	r.gateway = t.startGateway(r) // whose peak is not that of the feeding
	live := t.openWatch(r)
	t.add(live, [][]byte{small[0].script[:]})

	var delays samples
	var payments, utxos int
	var early float64
	var last *api.HistoryResponse
	began := time.Now()
	for page, refusal := range past.Pages(t, r.gateway.Endpoint, &api.HistoryRequest{Items: []string{fmt.Sprintf("raw(%x)", script)}}) {
		if refusal != nil {
			t.Fatal(refusal)
		}
		payments, utxos, last = payments+len(page.Payments), utxos+len(page.Utxos), page
		if early == 0 && payments >= blocks*perBlock/10 {
			early = t.peakRSS(r.gateway.Process)
		}
		if payments%(blocks/10*perBlock) == 0 {
			fed := time.Now()
			t.feed(r, b)
			t.expectMatches(live, small)
			delays = append(delays, time.Since(fed).Seconds()*1000)
		}
	}
	if payments != blocks*perBlock || utxos != payments || last.Balance.GetConfirmedSat() != uint64(payments*amount) {
		t.Fatalf("got %d payments, %d utxos and {%v}", payments, utxos, last.Balance)
	}
	peak := t.peakRSS(r.gateway.Process)
	t.note("%d payments took %v; a live match meanwhile took at most %.1f ms", payments, time.Since(began).Round(time.Second), slices.Max(delays))
	t.note("the gateway's peak resident memory: %.0f MB after a tenth, and %.0f MB at the end", early/1e6, peak/1e6)
	return peak / early
}
