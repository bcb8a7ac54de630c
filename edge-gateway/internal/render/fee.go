package render

import (
	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/internal/record"
)

// LastFee spares a transaction that has many matches from being summed for each. It is not safe for
// concurrent use.
type LastFee struct {
	txid chainhash.Hash
	fee  *uint64 // shared by messages, so it is replaced and never changed
}

// of returns nil for a transaction that spends nothing: a reward, or one of which only the id is known.
func (l *LastFee) of(tx *record.Tx) *uint64 {
	if len(tx.Prevouts) == 0 {
		return nil
	}
	if l.fee == nil || l.txid != tx.ID {
		fee, _ := tx.Fee()
		l.txid, l.fee = tx.ID, &fee
	}
	return l.fee
}
