package history

import (
	"context"
	"encoding/hex"
	"slices"

	"github.com/satcast/satcast/edge-gateway/internal/tracker"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/descriptor"
	"github.com/satcast/satcast/internal/payment"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/schedule"
	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

// usualConfirmations make a payment final, as in `satcast watch`.
const usualConfirmations = 6

// match is a payment, before it is rendered.
type match struct {
	kind    payment.Kind
	tx      *record.Tx
	index   uint32
	coin    *record.Coin // nil for a txid
	origins []origin
}

// matches lists a transaction's payments: its spends, its receipts, and then itself.
func (p *pager) matches(tx *record.Tx) (matches []match) {
	for i := range tx.Prevouts {
		if origins := p.scripts.origins[tx.Prevouts[i].ScriptHash]; origins != nil {
			matches = append(matches, match{payment.Spent, tx, uint32(i), &tx.Prevouts[i], origins})
		}
		if e := p.outpoints[tx.Outpoints[i]]; e != nil {
			matches = append(matches, match{payment.SpentOutpoint, tx, uint32(i), &tx.Prevouts[i], []origin{{entry: e}}})
		}
	}
	for i := range tx.Outputs {
		if origins := p.scripts.origins[tx.Outputs[i].ScriptHash]; origins != nil {
			matches = append(matches, match{payment.Received, tx, uint32(i), &tx.Outputs[i], origins})
		}
	}
	if e := p.txids[tx.ID]; e != nil {
		matches = append(matches, match{payment.Transaction, tx, 0, nil, []origin{{entry: e}}})
	}
	return matches
}

func (s *snapshot) confirmations(height uint32) uint32 { return s.at.Tip.Height - height + 1 }

func (s *snapshot) summarise(tx *record.Tx, block chain.BlockRef, matches []match) *satcastv1.TransactionSummary {
	t := &satcastv1.TransactionSummary{Txid: tx.ID.String()}
	for _, m := range matches {
		switch m.kind {
		case payment.Received:
			t.NetSat += int64(m.coin.Amount)
		case payment.Spent:
			t.NetSat -= int64(m.coin.Amount)
		}
	}
	if fee, known := tx.Fee(); known {
		t.FeeSat = &fee
	}
	if block.Height != inMempool {
		t.Height, t.BlockHash, t.BlockTime = &block.Height, new(block.Hash.String()), new(tx.BlockTime)
		t.Confirmations = s.confirmations(block.Height)
	}
	return t
}

func (s *snapshot) render(tx *satcastv1.TransactionSummary, m match) *satcastv1.Payment {
	p := &satcastv1.Payment{
		Kind: string(m.kind), Txid: tx.Txid, Index: m.index, Coinbase: m.tx.Coinbase(), FeeSat: tx.FeeSat,
		Height: tx.Height, BlockHash: tx.BlockHash, BlockTime: tx.BlockTime, Confirmations: tx.Confirmations,
	}
	switch {
	case p.Confirmations == 0:
		p.Status = string(payment.Pending)
	case p.Confirmations < (payment.Payment{Coinbase: p.Coinbase}).Required(usualConfirmations):
		p.Status = string(payment.Confirming)
	default:
		p.Status = string(payment.Final)
	}
	if m.coin != nil {
		p.Address, p.AmountSat = s.address(m.coin.Script), new(m.coin.Amount)
	}
	if m.kind == payment.Spent || m.kind == payment.SpentOutpoint {
		spent := m.tx.Outpoints[m.index]
		p.SpentTxid, p.SpentVout = new(spent.Hash.String()), &spent.Index
	}
	for _, o := range m.origins { // an address's comes before any wallet's
		p.Items = append(p.Items, o.Text)
		if p.Label == nil && o.Label != "" {
			p.Label = &o.Label
		}
		if p.Branch == nil && o.branch != nil {
			p.Branch, p.DerivationIndex = &o.branch.number, &o.index
		}
	}
	slices.Sort(p.Items)
	p.Items = slices.Compact(p.Items)
	return p
}

func (r *request) address(script []byte) *string {
	if address, ok := descriptor.ScriptAddress(script, r.params); ok {
		return &address
	}
	return nil
}

func utxoOf(p *satcastv1.Payment, m match) *satcastv1.Utxo {
	return &satcastv1.Utxo{
		Txid: p.Txid, Vout: p.Index, AmountSat: m.coin.Amount, Address: p.Address, Height: p.Height, Coinbase: p.Coinbase,
		Script: hex.EncodeToString(m.coin.Script), Branch: p.Branch, DerivationIndex: p.DerivationIndex,
	}
}

func (b balance) render() *satcastv1.Balance {
	return &satcastv1.Balance{ConfirmedSat: uint64(b.Confirmed), PendingSat: b.Pending, ImmatureSat: uint64(b.Immature)}
}

func (s *snapshot) cursor() *satcastv1.Cursor {
	return &satcastv1.Cursor{
		Height: s.at.Tip.Height, BlockHash: s.at.Tip.Hash.String(), TxIndex: tracker.WholeBlock,
		InstanceId: uint64(s.at.Instance), MempoolSeq: uint64(s.at.Seq),
	}
}

func (p *pager) nextIndexes(ctx context.Context) (all []*satcastv1.NextIndex, _ error) {
	var turn schedule.Turn
	defer turn.End()
	for _, w := range p.scripts.wallets {
		if !w.descriptor.Ranged() {
			continue
		}
		for _, b := range w.branches {
			if err := turn.Take(ctx, stepCost); err != nil {
				return nil, err
			}
			derived, err := w.descriptor.Expand(ctx, b.next, 1)
			if err != nil {
				return nil, err
			}
			first := derived[slices.IndexFunc(derived, func(d descriptor.Derived) bool { return d.Branch == b.number })]
			all = append(all, &satcastv1.NextIndex{
				Item: w.Text, Descriptor_: w.Descriptor, Branch: b.number, Index: b.next, Address: p.address(first.Script),
			})
		}
	}
	return all, nil
}
