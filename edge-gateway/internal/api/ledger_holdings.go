package api

import (
	"context"
	"encoding/hex"

	"github.com/satcast/satcast/internal/descriptor"
	"github.com/satcast/satcast/internal/item"
	"github.com/satcast/satcast/internal/ledger"
	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

// pick finds a ledger, and the part of it that a label or an address names.
func (s ledgersServer) pick(ctx context.Context, name string, label, address *string) (feed ledger.Feed, filter ledger.Filter, err error) {
	if _, feed, err = s.visit(ctx, name); err != nil {
		return feed, filter, err
	}
	switch {
	case label != nil && address != nil:
		err = invalid("give label or address, not both")
	case label != nil:
		if filter.Label = label; ledger.CheckText("label", *label) != nil {
			err = invalid("label must be UTF-8 of at most %d bytes, without a NUL", ledger.MaxText)
		}
	case address != nil:
		filter.Script, err = s.scriptOf(*address)
	}
	return feed, filter, err
}

func (s ledgersServer) scriptOf(address string) (script []byte, _ error) {
	params, err := s.params()
	if err != nil {
		return nil, err
	}
	it, err := item.Parse(address)
	if err == nil && it.Kind != item.Address {
		return nil, invalid("address must be one address: pick a wallet by its label")
	} else if err == nil {
		script, err = descriptor.AddressScript(it.Text, params)
	}
	if err != nil {
		return nil, invalid("address: %v", err)
	}
	return script, nil
}

func (s ledgersServer) GetBalance(ctx context.Context, req *satcastv1.GetBalanceRequest) (*satcastv1.GetBalanceResponse, error) {
	feed, filter, err := s.pick(ctx, req.Name, req.Label, req.Address)
	if err != nil {
		return nil, err
	}
	var b ledger.Balance
	var asOf ledger.Place
	err = s.read(ctx, ledger.Name{Tenant: feed.Tenant, Ledger: req.Name}, func(ctx context.Context, store *ledger.Store) (err error) {
		b, asOf, err = store.Balance(ctx, feed, filter)
		return err
	})
	return &satcastv1.GetBalanceResponse{
		ConfirmedSat: uint64(b.Confirmed), PendingSat: b.Pending, ImmatureSat: uint64(b.Immature), Seq: asOf.Seq, Id: asOf.ID,
	}, err
}

// listRecorded runs one of the store's lists of payments.
func listRecorded[T any](ctx context.Context, s ledgersServer, req *satcastv1.ListRecordedRequest,
	list func(*ledger.Store, context.Context, ledger.Feed, ledger.Filter, ledger.Page) (T, error),
) (none T, _ error) {
	page, err := pageOf(req)
	if err != nil {
		return none, err
	}
	feed, filter, err := s.pick(ctx, req.Name, req.Label, req.Address)
	if err != nil {
		return none, err
	}
	return fetch(ctx, s.db, func(ctx context.Context, store *ledger.Store) (T, error) { return list(store, ctx, feed, filter, page) })
}

func (s ledgersServer) ListUtxos(ctx context.Context, req *satcastv1.ListRecordedRequest) (*satcastv1.ListUtxosResponse, error) {
	list, err := listRecorded(ctx, s, req, (*ledger.Store).Utxos)
	reply := &satcastv1.ListUtxosResponse{Seq: list.AsOf.Seq, Id: list.AsOf.ID, NextPage: list.Next}
	for _, p := range list.Rows {
		reply.Utxos = append(reply.Utxos, &satcastv1.LedgerUtxo{
			Txid: p.Txid, Vout: p.Index, AmountSat: p.GetAmountSat(), Address: p.Address, Height: p.Height, Coinbase: p.Coinbase,
			Script: hex.EncodeToString(p.Script), Branch: p.Branch, DerivationIndex: p.DerivationIndex, Label: p.Label, Confirmations: p.Confirmations,
		})
	}
	return reply, err
}

func (s ledgersServer) ListPayments(ctx context.Context, req *satcastv1.ListRecordedRequest) (*satcastv1.ListPaymentsResponse, error) {
	list, err := listRecorded(ctx, s, req, (*ledger.Store).Statement)
	reply := &satcastv1.ListPaymentsResponse{Seq: list.AsOf.Seq, Id: list.AsOf.ID, NextPage: list.Next}
	if callerOf(ctx).Subject == "" {
		reply.TenantSeq = &list.TenantSeq
	}
	for _, p := range list.Rows {
		reply.Payments = append(reply.Payments, p.LedgerPayment)
	}
	return reply, err
}
