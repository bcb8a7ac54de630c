package main

import (
	"fmt"
	"time"

	"github.com/btcsuite/btcd/wire/v2"

	api "github.com/satcast/satcast/proto/satcast/v1"
)

// hoard is an exchange whose customers have one coin each.
type hoard struct {
	*exchange
	page     uint32 // how many coins one has
	lastPage string
}

// startHoard has a keeper record the coins, and pages through them all.
func (t *trial) startHoard(coins, page int) *hoard {
	const perBlock = 10_000
	h, b := &hoard{exchange: t.startFilled(coins), page: uint32(page)}, generateBlock(smallShape)
	keeper, began := t.startLeader(h.exchange), time.Now()
	for from := 0; from < coins; from += perBlock {
		next := t.varied(b, h.height)
		txs := next.msg.Transactions[1:]
		for c := from; c < min(coins, from+perBlock); c++ {
			txs[c%len(txs)].AddTxOut(wire.NewTxOut(depositSat, customer(c).script()))
		}
		t.feed(h.region, next)
		t.awaitSync(h.exchange, keeper)
	}
	took := time.Since(began)
	t.settle(h.exchange)
	t.note("the keeper recorded %d coins in %v; with their events they take %.3g GB", coins, took.Round(time.Millisecond),
		float64(t.number(h.exchange, `SELECT pg_total_relation_size('payments') + pg_total_relation_size('events')`))/1e9)

	listed := 0
	for token := ""; listed == 0 || token != ""; {
		reply := t.listCoins(h, token)
		listed, h.lastPage, token = listed+len(reply.Utxos), token, reply.NextPage
	}
	if listed != coins {
		t.Fatalf("the ledger lists %d coins, want %d", listed, coins)
	}
	return h
}

func (t *trial) listCoins(h *hoard, token string) *api.ListUtxosResponse {
	reply, err := h.ledgers.ListUtxos(t.ctx, &api.ListRecordedRequest{Name: deposits, Page: token, Limit: h.page})
	if len(reply.GetUtxos()) != int(h.page) {
		t.Fatalf("a page has %d coins, want %d: %v", len(reply.GetUtxos()), h.page, err)
	}
	return reply
}

func (t *trial) expectBalance(h *hoard, label *string, coins int) {
	reply, err := h.ledgers.GetBalance(t.ctx, &api.GetBalanceRequest{Name: deposits, Label: label})
	if reply.GetConfirmedSat() != uint64(coins*depositSat) {
		t.Fatalf("the balance of %d coins is {%v}: %v", coins, reply, err)
	}
}

// ledgerBalance gives the worst of its calls' ratios. The small ledger's coins are exactly one page.
func ledgerBalance(t *trial) (worst float64) {
	page := t.capped(1000)
	large, small := t.startHoard(t.scaled(1000)*page, page), t.startHoard(page, page)
	compare := func(name string, call func(*hoard)) {
		of := func(h *hoard) contender {
			return contender{fmt.Sprint(name, ", among ", h.customers, " coins"), func() float64 {
				calls := make(samples, t.capped(50))
				for i := range calls {
					began := time.Now()
					call(h)
					calls[i] = time.Since(began).Seconds() * 1000
				}
				return calls.median()
			}}
		}
		worst = max(worst, t.ratio("ms", of(large), of(small)))
	}
	compare("the balance", func(h *hoard) { t.expectBalance(h, nil, h.customers) })
	compare("a label's balance", func(h *hoard) { t.expectBalance(h, new(customer(h.customers/2).label()), 1) })
	compare("the first page", func(h *hoard) { t.listCoins(h, "") })
	compare("the last page", func(h *hoard) { t.listCoins(h, h.lastPage) })
	return worst
}
