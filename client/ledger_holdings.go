package client

import (
	"context"
	"encoding/hex"
	"errors"
	"iter"

	api "github.com/satcast/satcast/proto/satcast/v1"
)

// LedgerFilter picks a part of a ledger, by one of its fields. The zero value picks all.
type LedgerFilter struct {
	// Label may point to the empty string, for what has no label.
	Label   *string
	Address *string
}

// Balance returns what the filter's coins come to, and the event that this is as of.
func (l *Ledger) Balance(ctx context.Context, f LedgerFilter) (Balance, FeedPlace, error) {
	m, err := callLedgers(ctx, l.client, services.GetBalance, &api.GetBalanceRequest{Name: l.name, Label: f.Label, Address: f.Address})
	return Balance{m.GetConfirmedSat(), m.GetPendingSat(), m.GetImmatureSat()}, FeedPlace{m.GetSeq(), m.GetId()}, err
}

func (l *Ledger) listRequest(f LedgerFilter) func(page string) *api.ListRecordedRequest {
	return func(page string) *api.ListRecordedRequest {
		return &api.ListRecordedRequest{Name: l.name, Label: f.Label, Address: f.Address, Page: page}
	}
}

// LedgerUTXO is a ledger's coin.
type LedgerUTXO struct {
	UTXO
	Label         string
	Confirmations uint32
}

// UTXOPage is a part of a ledger's coins. Each page is as of its own moment.
type UTXOPage struct {
	UTXOs []LedgerUTXO
	AsOf  FeedPlace
}

// UTXOs lists the coins that nothing spends, oldest first. It ends after the last page, or with an error.
func (l *Ledger) UTXOs(ctx context.Context, f LedgerFilter) iter.Seq2[*UTXOPage, error] {
	return pagesOf(ctx, l.client, services.ListUtxos, l.listRequest(f), func(m *api.ListUtxosResponse) (*UTXOPage, error) {
		var hashes hashReader
		page := &UTXOPage{AsOf: FeedPlace{m.Seq, m.Id}}
		for _, u := range m.Utxos {
			script, err := hex.DecodeString(u.Script)
			if err != nil {
				return nil, errors.New("the server sent a malformed script")
			}
			coin := UTXO{Outpoint{hashes.read(u.Txid), u.Vout}, u.AmountSat, script, u.GetAddress(), u.GetHeight(), u.Coinbase, u.Branch, u.DerivationIndex}
			page.UTXOs = append(page.UTXOs, LedgerUTXO{coin, u.GetLabel(), u.Confirmations})
		}
		return page, hashes.err
	})
}

// LedgerPayment is a payment that a ledger has recorded. Its Status may also be "withdrawn", and it has no Items.
type LedgerPayment struct {
	Payment
	// PaymentID is the same in all of its events.
	PaymentID string `json:"payment_id"`
	// Credited is the sum of their [LedgerEvent.Credit] so far.
	Credited int64 `json:"credited_sat"`
	// Historic says that it had confirmed before its item was added.
	Historic bool `json:"historic,omitempty"`
	// Reason says why it was withdrawn, or is "reorg" if it moved or lost confirmations.
	Reason     string `json:"reason,omitempty"`
	ReplacedBy Hash   `json:"replaced_by,omitzero"`
}

func (r *hashReader) ledgerPayment(p *api.LedgerPayment) LedgerPayment {
	return LedgerPayment{
		Payment: Payment{
			Status: p.Status, Kind: p.Kind, Txid: r.read(p.Txid), Index: p.Index, Address: p.GetAddress(), Amount: p.AmountSat,
			Coinbase: p.Coinbase, Label: p.GetLabel(), Standing: r.standing(p), Fee: p.FeeSat,
			SpentTxid: r.read(p.GetSpentTxid()), SpentVout: p.SpentVout, Branch: p.Branch, DerivationIndex: p.DerivationIndex,
		},
		PaymentID: p.PaymentId, Credited: p.CreditedSat, Historic: p.Historic, Reason: p.GetReason(), ReplacedBy: r.read(p.GetReplacedBy()),
	}
}

// PaymentPage is a part of a ledger's payments.
type PaymentPage struct {
	Payments []LedgerPayment
	// AsOf is the same on all pages. The ledger's feed goes on from there.
	AsOf FeedPlace
	// TenantSeq is where the tenant's feed was then. It is zero for a signed token.
	TenantSeq uint64
}

// Payments lists them in the order of their first events. There is at least one page. It ends after the last, or with
// an error. After [ErrConflict], discard the pages and start again.
func (l *Ledger) Payments(ctx context.Context, f LedgerFilter) iter.Seq2[*PaymentPage, error] {
	return pagesOf(ctx, l.client, services.ListPayments, l.listRequest(f), func(m *api.ListPaymentsResponse) (*PaymentPage, error) {
		var hashes hashReader
		page := &PaymentPage{AsOf: FeedPlace{m.Seq, m.Id}, TenantSeq: m.GetTenantSeq()}
		for _, p := range m.Payments {
			page.Payments = append(page.Payments, hashes.ledgerPayment(p))
		}
		return page, hashes.err
	})
}
