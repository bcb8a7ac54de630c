package console

import (
	"fmt"
	"regexp"

	"github.com/satcast/satcast/client"
)

// byteOrderMark has Excel read a file as UTF-8.
const byteOrderMark = "\uFEFF"

// afterAmount is where a command puts its own column of satoshis.
const afterAmount = 6

// paymentColumns names those of paymentCells.
func paymentColumns() []string {
	return []string{
		"time_utc", "height", "status", "confirmations", "kind", "amount_sat", "fee_sat", "txid", "index", "address",
		"spent_txid", "spent_vout", "branch", "derivation_index", "coinbase", "label",
	}
}

func paymentCells(p client.Payment) []string {
	return []string{
		minedAt(p), unlessZero(p.Height), p.Status, fmt.Sprint(p.Confirmations), p.Kind, unlessNil(p.Amount), unlessNil(p.Fee),
		p.Txid.String(), fmt.Sprint(p.Index), p.Address, unlessZero(p.SpentTxid), unlessNil(p.SpentVout),
		unlessNil(p.Branch), unlessNil(p.DerivationIndex), fmt.Sprint(p.Coinbase), asText(p.Label),
	}
}

// formula finds where a spreadsheet could start one. Where numbers have a decimal comma, cells end at a semicolon.
var formula = regexp.MustCompile(`(^|;)([\s\pZ"]*[-=+@－＝＋＠])`)

// asText keeps a label from being run. A tab or a line break could start a cell too, so those are escaped.
func asText(label string) string { return formula.ReplaceAllString(inert(label), "$1'$2") }

func unlessZero[T comparable](value T) string {
	var zero T
	if value == zero {
		return ""
	}
	return fmt.Sprint(value)
}

func unlessNil[T any](value *T) string {
	if value == nil {
		return ""
	}
	return fmt.Sprint(*value)
}
