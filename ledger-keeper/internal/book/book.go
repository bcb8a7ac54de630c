// Package book works out how stored payments change when the leader learns something. It writes nothing.
package book

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/ledger"
	"github.com/satcast/satcast/internal/payment"
	"github.com/satcast/satcast/internal/record"
	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// News is what has happened since the payments were written.
type News struct {
	Tip uint32
	// Fork is nil unless the tip has changed. The blocks above it are gone, and Sightings has all of the new ones'
	// payments. If any are gone, it must have the mempool's too.
	Fork      *uint32
	Sightings []Sighting
	// Departed left the mempool for no block. Any that have come back are sighted.
	Departed map[chainhash.Hash]Cause
	// Lacking has the inputs of those in the blocks that are gone which the node merely lacks, by their txids.
	Lacking map[string][]wire.OutPoint
}

// Sighting is a payment in a block of the chain, or in the mempool.
type Sighting struct {
	// Payment is what would be stored if it is new. It has no status.
	ledger.Payment
	Block     *chain.BlockRef // nil in the mempool
	BlockTime uint32
	// Record is false if the ledger only follows the key: it takes a new payment only if that spends a recorded coin.
	Record bool
}

// Cause is why a transaction left the mempool.
type Cause struct {
	Reason     string
	ReplacedBy *string
}

// Replaced is for a transaction whose place another has taken.
func Replaced(by chainhash.Hash) Cause { return Cause{"replaced", new(by.String())} }

// CauseOf is for a transaction that was evicted or replaced.
func CauseOf(m *eventsv1.MempoolEvent) Cause {
	if replaced := m.GetLeaveReplaced(); replaced != nil {
		var by chainhash.Hash
		copy(by[:], replaced.ReplacingTxid)
		return Replaced(by)
	}
	return Cause{Reason: record.EvictReason(m.GetLeaveEvicted().GetReason())}
}

// Load is ledger.Store's Payments.
type Load func(context.Context, ledger.Wanted) ([]ledger.Payment, error)

// id is a payment's identity.
type id struct {
	ledger     ledger.ID
	kind, txid string
	index      uint32
}

func idOf(p *ledger.Payment) id { return id{p.Ledger, p.Body.Kind, p.Body.Txid, p.Body.Index} }

// coinOf names the receipt that a spend takes.
func coinOf(spend *ledger.Payment) id {
	return id{spend.Ledger, string(payment.Received), spend.Body.GetSpentTxid(), spend.Body.GetSpentVout()}
}

// entry is a payment that the news may concern.
type entry struct {
	ledger.Payment
	was     ledger.Payment // with an empty status if it is new
	sighted *Sighting
}

// Settle returns the changes, in the order of their events.
func Settle(ctx context.Context, load Load, news News) ([]ledger.Change, error) {
	entries, err := gather(ctx, load, news)
	if err != nil {
		return nil, err
	}
	for i := range news.Sightings {
		s := &news.Sightings[i]
		key := idOf(&s.Payment)
		if entries[key] == nil && (s.Record || s.Body.Kind == string(payment.Spent) && entries[coinOf(&s.Payment)] != nil) {
			entries[key] = &entry{Payment: s.Payment, was: s.Payment}
		}
		if e := entries[key]; e != nil && (e.sighted == nil || s.Block != nil) {
			e.sighted = s
		}
	}
	causes := map[string]Cause{}
	for txid, cause := range news.Departed {
		causes[txid.String()] = cause
	}
	for _, e := range entries {
		e.place(news, causes[e.Body.Txid])
	}
	countCoins(entries)

	var changes []ledger.Change
	for _, e := range entries {
		if e.Body != e.was.Body {
			changes = append(changes, ledger.Change{Payment: &e.Payment, Event: e.event()})
		} else if e.Balance != e.was.Balance || e.Utxo != e.was.Utxo {
			changes = append(changes, ledger.Change{Payment: &e.Payment})
		}
	}
	slices.SortFunc(changes, compare)
	return changes, nil
}

// gather loads the payments that may change, and then every payment of the same coins.
func gather(ctx context.Context, load Load, news News) (map[id]*entry, error) {
	wanted := ledger.Wanted{FinalAbove: news.Fork}
	var coins []record.Fingerprint
	for txid := range news.Departed {
		wanted.Txs = append(wanted.Txs, record.TxFingerprint(txid))
	}
	for _, s := range news.Sightings {
		if s.Coin == 0 {
			wanted.Txs = append(wanted.Txs, s.Tx)
		}
		coins = append(coins, s.Coin)
	}
	first, err := load(ctx, wanted)
	if err != nil {
		return nil, err
	}
	for _, p := range first {
		coins = append(coins, p.Coin)
	}
	slices.Sort(coins)
	second, err := load(ctx, ledger.Wanted{Coins: slices.DeleteFunc(slices.Compact(coins), func(coin record.Fingerprint) bool { return coin == 0 })})
	entries := map[id]*entry{}
	for _, p := range slices.Concat(first, second) {
		entries[idOf(&p)] = &entry{Payment: p, was: p}
	}
	return entries, err
}

// place gives the entry a new Body if that makes an event. The cause is empty unless its transaction has departed.
func (e *entry) place(news News, cause Cause) {
	was, now := e.was.Body, proto.CloneOf(e.was.Body)
	now.Reason, now.ReplacedBy = nil, nil
	orphaned := was.Height != nil && news.Fork != nil && *was.Height > *news.Fork
	switch s := e.sighted; {
	case s != nil && s.Block != nil:
		now.Height, now.BlockHash, now.BlockTime = &s.Block.Height, new(s.Block.Hash.String()), &s.BlockTime
		e.Inputs = s.Inputs
	case s != nil:
		now.Status, now.Height, now.BlockHash, now.BlockTime = string(payment.Pending), nil, nil, nil
		e.Inputs = s.Inputs
	case orphaned && news.Lacking[was.Txid] != nil:
		now.Status, now.Height, now.BlockHash, now.BlockTime = string(payment.Pending), nil, nil, nil
		e.Inputs = news.Lacking[was.Txid]
	case orphaned, was.Status == string(payment.Pending) && cause.Reason != "":
		now.Status, now.Height, now.BlockHash, now.BlockTime = string(payment.Withdrawn), nil, nil, nil
		if cause.Reason != "" {
			now.Reason, now.ReplacedBy = &cause.Reason, cause.ReplacedBy
		}
	}
	if now.Confirmations = 0; now.Height != nil {
		now.Status, now.Confirmations = string(payment.Confirming), news.Tip-*now.Height+1
		if now.Confirmations >= e.Required {
			now.Status = string(payment.Final)
		}
	}
	moved := was.GetBlockHash() != now.GetBlockHash()
	if was.Status == now.Status && !moved && (was.Confirmations == now.Confirmations || now.Status == string(payment.Final)) {
		return
	}
	if now.Reason == nil && was.Height != nil && (moved || now.Confirmations < was.Confirmations) {
		now.Reason = new(payment.Reorg)
	}
	if now.CreditedSat = 0; e.Creditable && now.Status == string(payment.Final) {
		now.CreditedSat = int64(now.GetAmountSat())
	}
	now.PaymentId = cmp.Or(now.PaymentId, paymentID(e.Name, now))
	e.Body = now
}

// paymentID goes by the ledger's name, so that it is the same in a database that was restored or made anew.
func paymentID(name ledger.Name, p *satcastv1.LedgerPayment) string {
	return fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%s %s %d %s", p.Kind, p.Txid, p.Index, name.Ledger)))
}

func (e *entry) event() *satcastv1.LedgerPayment {
	event := proto.CloneOf(e.Body)
	event.Id, event.Ledger, event.CreditSat = new(rand.Text()), &e.Name.Ledger, new(e.Body.CreditedSat-e.was.Body.CreditedSat)
	return event
}

// compare puts what is taken away first, so that no sum over the events counts a payment together with its
// replacement. The rest follow by age, and a coin's receipt comes before its spend.
func compare(a, b ledger.Change) int {
	age := func(c ledger.Change) uint32 {
		if c.Body.Status == string(payment.Withdrawn) || c.Event.GetCreditSat() < 0 {
			return 0
		}
		return cmp.Or(c.Body.GetHeight(), ^uint32(0))
	}
	return cmp.Or(cmp.Compare(age(a), age(b)), cmp.Compare(a.Body.Kind, b.Body.Kind), cmp.Compare(a.Body.Txid, b.Body.Txid),
		cmp.Compare(a.Body.Index, b.Body.Index), cmp.Compare(a.Ledger, b.Ledger))
}
