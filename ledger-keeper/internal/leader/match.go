package leader

import (
	"cmp"
	"context"
	"slices"

	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/descriptor"
	"github.com/satcast/satcast/internal/ledger"
	"github.com/satcast/satcast/internal/payment"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/ledger-keeper/internal/book"
	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

// age says how the leader came by a transaction.
type age bool

const (
	// A newBlock is above the checkpoint, and so after every add that has been taken. So is the mempool.
	newBlock age = false
	// A pastBlock is a backfill's.
	pastBlock age = true
)

// matcher asks the database about transactions' keys, and collects what concerns any ledger.
type matcher struct {
	store     *ledger.Store
	params    *chaincfg.Params
	sightings []book.Sighting
	// used has the highest index that was seen of each branch.
	used map[branch]uint32
	// inquiry has no doubts in a backfill.
	inquiry *inquiry
}

type branch struct {
	wallet ledger.ID
	number uint32
}

func newMatcher(store *ledger.Store, params *chaincfg.Params, d doubts) *matcher {
	return &matcher{store: store, params: params, used: map[branch]uint32{}, inquiry: d.inquire()}
}

func (m *matcher) matchBlock(ctx context.Context, block chain.BlockRef, txs []record.Tx, a age) error {
	pointers := make([]*record.Tx, len(txs))
	for i := range txs {
		pointers[i] = &txs[i]
	}
	return m.match(ctx, &block, pointers, a)
}

func (m *matcher) matchPooled(ctx context.Context, txs []*record.Pooled) error {
	pointers := make([]*record.Tx, len(txs))
	for i := range txs {
		pointers[i] = &txs[i].Tx
	}
	return m.match(ctx, nil, pointers, newBlock)
}

// spot is a part of a transaction that may be a payment.
type spot struct {
	kind  payment.Kind
	index int
	key   ledger.Key
	coin  *record.Coin // nil for the transaction itself
}

func (m *matcher) match(ctx context.Context, block *chain.BlockRef, txs []*record.Tx, a age) error {
	var fingerprints []record.Fingerprint
	for _, tx := range txs {
		fingerprints = tx.AppendFingerprints(fingerprints)
		m.inquiry.see(tx, block != nil)
	}
	watches, err := m.store.Watches(ctx, fingerprints)
	if len(watches) == 0 {
		return err
	}
	for _, tx := range txs {
		fee, paid := tx.Fee()
		for _, s := range spotsOf(tx) {
			for _, w := range m.byLedger(watches[s.key]) {
				sighting := book.Sighting{Payment: m.paymentAt(tx, s, w), Block: block, BlockTime: tx.BlockTime, Record: w.Live}
				if a == pastBlock {
					sighting.Record, sighting.Body.Historic = w.Live && block.Height >= w.FromHeight, block.Height <= w.Since
				}
				if paid {
					sighting.Body.FeeSat = &fee
				}
				sighting.Creditable = sighting.Creditable && (!sighting.Body.Historic || w.CreditHistory)
				m.sightings = append(m.sightings, sighting)
			}
		}
	}
	return err
}

func spotsOf(tx *record.Tx) []spot {
	spots := append(make([]spot, 0, 1+2*len(tx.Prevouts)+len(tx.Outputs)), spot{kind: payment.Transaction, key: ledger.TxKey(tx.ID)})
	for i := range tx.Prevouts {
		coin := &tx.Prevouts[i]
		spots = append(spots, spot{payment.Spent, i, ledger.ScriptKey(coin.ScriptHash), coin}, spot{payment.SpentOutpoint, i, ledger.OutpointKey(tx.Outpoints[i]), coin})
	}
	for i := range tx.Outputs {
		spots = append(spots, spot{payment.Received, i, ledger.ScriptKey(tx.Outputs[i].ScriptHash), &tx.Outputs[i]})
	}
	return spots
}

// byLedger joins each ledger's watches of a key that has been seen, and notes the wallets' use.
func (m *matcher) byLedger(watches []ledger.Watch) (joined []ledger.Watch) {
	// Within a ledger the live ones come first, and of those an address's, whose label wins.
	rank := func(w ledger.Watch) int {
		if !w.Live {
			return 2
		}
		return int(min(w.Wallet, 1))
	}
	slices.SortFunc(watches, func(a, b ledger.Watch) int { return cmp.Or(cmp.Compare(a.Ledger.ID, b.Ledger.ID), rank(a)-rank(b)) })
	for _, w := range watches {
		if b := (branch{w.Wallet, w.Branch}); w.Live && w.Wallet != 0 {
			m.used[b] = max(m.used[b], w.Index)
		}
		if len(joined) == 0 || joined[len(joined)-1].Ledger.ID != w.Ledger.ID {
			joined = append(joined, w)
		} else if j := &joined[len(joined)-1]; w.Live {
			j.Label, j.CreditHistory = cmp.Or(j.Label, w.Label), j.CreditHistory || w.CreditHistory
			j.Since, j.FromHeight = min(j.Since, w.Since), min(j.FromHeight, w.FromHeight)
			if j.Wallet == 0 || w.Branch > j.Branch {
				j.Wallet, j.Branch, j.Index = w.Wallet, w.Branch, w.Index
			}
		}
	}
	return joined
}

// paymentAt has no status yet.
func (m *matcher) paymentAt(tx *record.Tx, s spot, w ledger.Watch) ledger.Payment {
	body := &satcastv1.LedgerPayment{Kind: string(s.kind), Txid: tx.ID.String(), Index: uint32(s.index), Coinbase: tx.Coinbase()}
	p := ledger.Payment{
		Ledger: w.Ledger.ID, Name: w.Ledger.Name, Body: body, Key: s.key.Fingerprint(), Tx: record.TxFingerprint(tx.ID), Inputs: tx.Outpoints,
		Required: payment.Payment{Coinbase: body.Coinbase}.Required(w.Ledger.Confirmations),
	}
	if w.Label != "" {
		body.Label = &w.Label
	}
	if w.Wallet != 0 {
		body.Branch, body.DerivationIndex = &w.Branch, &w.Index
	}
	if s.coin == nil {
		return p
	}
	body.AmountSat = new(s.coin.Amount)
	if address, ok := descriptor.ScriptAddress(s.coin.Script, m.params); ok {
		body.Address = &address
	}
	if s.kind == payment.Received {
		p.Coin, p.Script = record.OutpointFingerprint(wire.OutPoint{Hash: tx.ID, Index: body.Index}), slices.Clone(s.coin.Script)
		p.Creditable = w.Branch == 0 && int64(s.coin.Amount) >= w.Ledger.MinCredit
		return p
	}
	spent := tx.Outpoints[s.index]
	if body.SpentTxid, body.SpentVout = new(spent.Hash.String()), &spent.Index; s.kind == payment.Spent {
		p.Coin = record.OutpointFingerprint(spent)
	}
	return p
}
