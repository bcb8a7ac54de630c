package console

import (
	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/internal/payment"
)

// wallets has, for each descriptor, the items that it is a reading of.
type wallets map[string][]string

// apply enters a batch in the book, and returns what there is to report. An error is final.
func apply(book *payment.Book, batch *client.Batch, wallets wallets) ([]payment.Report, error) {
	for _, event := range batch.Events {
		switch e := event.(type) {
		case *client.Rewound:
			if err := book.Rewind(e.Height); err != nil {
				return nil, err
			}
		case *client.Retracted:
			book.Retract(payment.Retraction{Txid: payment.Hash(e.Txid), Reason: e.Reason, ReplacedBy: payment.Hash(e.ReplacedBy)})
		case *client.ScriptMatched:
			book.Match(scriptPayment(e, wallets))
		case *client.OutpointSpent:
			p := paymentOf(payment.SpentOutpoint, e.Match, e.Vin, e.Outpoint.String())
			p.SpentTxid, p.SpentVout = payment.Hash(e.Outpoint.Txid), new(e.Outpoint.Vout)
			book.Match(p)
		case *client.TxMatched:
			book.Match(paymentOf(payment.Transaction, e.Match, 0, e.Txid.String()))
		}
	}
	if !batch.Live {
		return nil, nil
	}
	return book.Settle(batch.Checkpoint.Cursor.Height), nil
}

func paymentOf(kind payment.Kind, m client.Match, index uint32, item string) payment.Payment {
	p := payment.Payment{
		ID:    payment.ID{Kind: kind, Txid: payment.Hash(m.Txid), Index: index},
		Items: []string{item}, Height: m.Height, BlockHash: payment.Hash(m.BlockHash),
	}
	if !m.BlockTime.IsZero() {
		p.BlockTime = uint32(m.BlockTime.Unix())
	}
	if m.HasFee {
		p.Fee = new(m.Fee)
	}
	return p
}

// scriptPayment lists the address among the items, whether or not it is one.
func scriptPayment(e *client.ScriptMatched, wallets wallets) payment.Payment {
	p := paymentOf(payment.Spent, e.Match, e.Index, e.Address)
	p.Address, p.Coinbase = e.Address, e.Coinbase
	if e.IsOutput {
		p.Kind = payment.Received
	} else {
		p.SpentTxid, p.SpentVout = payment.Hash(e.Spent.Txid), new(e.Spent.Vout)
	}
	if e.HasAmount {
		p.Amount = new(e.Amount)
	}
	if len(e.Derivations) > 0 {
		p.Branch, p.DerivationIndex = new(e.Derivations[0].Branch), new(e.Derivations[0].Index)
	}
	for _, at := range e.Derivations {
		p.Items = append(p.Items, wallets[at.Descriptor]...)
	}
	return p
}
