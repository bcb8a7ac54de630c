package book

import (
	"github.com/btcsuite/btcd/txscript/v2"

	"github.com/satcast/satcast/internal/ledger"
	"github.com/satcast/satcast/internal/payment"
)

// countCoins works out what each receipt adds to its ledger's balance. The entries must have all of their spends.
func countCoins(entries map[id]*entry) {
	spent, leaving := map[id]bool{}, map[id]bool{}
	for _, e := range entries {
		switch {
		case e.Body.Kind != string(payment.Spent):
		case e.Body.Height != nil:
			spent[coinOf(&e.Payment)] = true
		case e.Body.Status == string(payment.Pending):
			leaving[coinOf(&e.Payment)] = true
		}
	}
	maturity := payment.Payment{Coinbase: true}.Required(0)
	for coin, e := range entries {
		p, amount := e.Body, int64(e.Body.GetAmountSat())
		e.Balance, e.Utxo = ledger.Balance{}, false
		switch {
		case p.Kind != string(payment.Received), p.Status == string(payment.Withdrawn), spent[coin], txscript.IsUnspendable(e.Script):
		case p.Height == nil && leaving[coin]:
		case p.Height == nil:
			e.Balance.Pending, e.Utxo = amount, true
		case leaving[coin]:
			e.Balance = ledger.Balance{Confirmed: amount, Pending: -amount}
		case p.Coinbase && p.Confirmations < maturity:
			e.Balance, e.Utxo = ledger.Balance{Confirmed: amount, Immature: amount}, true
		default:
			e.Balance.Confirmed, e.Utxo = amount, true
		}
	}
}
