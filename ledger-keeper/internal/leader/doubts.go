package leader

import (
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/ledger"
	"github.com/satcast/satcast/internal/payment"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/ledger-keeper/internal/book"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

var blockConflict = book.Cause{Reason: record.EvictReason(eventsv1.EvictReason_EVICT_REASON_BLOCK_CONFLICT)}

// doubts are the pending transactions that the log does not vouch for: all after a break in it, with those of the blocks
// that a reorg takes, and then those that the mempool turned out to lack. Another node may well have them, so only a
// conflict or a long wait withdraws them.
// A doubts never changes, and its zero value has none.
type doubts struct {
	txs []ledger.PendingTx
	// These index txs by their ids, by the outputs that they spend, and by those outputs' transactions.
	doubted  map[chainhash.Hash]bool
	spenders map[wire.OutPoint][]chainhash.Hash
	children map[chainhash.Hash][]chainhash.Hash
}

func newDoubts(txs []ledger.PendingTx) doubts {
	d := doubts{txs, map[chainhash.Hash]bool{}, map[wire.OutPoint][]chainhash.Hash{}, map[chainhash.Hash][]chainhash.Hash{}}
	for _, tx := range txs {
		d.doubted[tx.ID] = true
		for _, in := range tx.Inputs {
			d.spenders[in], d.children[in.Hash] = append(d.spenders[in], tx.ID), append(d.children[in.Hash], tx.ID)
		}
	}
	return d
}

// inquiry is what one step learns about the doubts.
type inquiry struct {
	doubts
	pooled, mined map[chainhash.Hash]bool
	ousted        map[chainhash.Hash]book.Cause
}

func (d doubts) inquire() *inquiry {
	return &inquiry{d, map[chainhash.Hash]bool{}, map[chainhash.Hash]bool{}, map[chainhash.Hash]book.Cause{}}
}

// see is for every transaction of the step's blocks, and every one that it finds in the mempool.
func (q *inquiry) see(tx *record.Tx, mined bool) {
	if q.doubted[tx.ID] {
		q.mined[tx.ID], q.pooled[tx.ID] = mined, !mined
	}
	for _, in := range tx.Outpoints {
		for _, rival := range q.spenders[in] {
			switch {
			case rival == tx.ID:
			case mined:
				q.oust(rival, blockConflict)
			default:
				q.oust(rival, book.Replaced(tx.ID))
			}
		}
	}
}

// oust takes a transaction's descendants with it.
func (q *inquiry) oust(txid chainhash.Hash, cause book.Cause) {
	if _, done := q.ousted[txid]; done {
		return
	}
	q.ousted[txid] = cause
	for _, child := range q.children[txid] {
		q.oust(child, cause)
	}
}

// verdict is what becomes of the doubts.
type verdict struct {
	// changed are the transactions whose MissingSince is new, and settled those that are no longer pending.
	changed []ledger.PendingTx
	settled []chainhash.Hash
	left    doubts
	lacking map[string][]wire.OutPoint // as in book.News
}

// conclude adds the transactions that are now withdrawn to departed. Only a step that has the whole mempool finds any missing.
func (q *inquiry) conclude(departed map[chainhash.Hash]book.Cause, whole bool, now time.Time, patience time.Duration) (v verdict) {
	for txid, cause := range departed {
		if cause.ReplacedBy != nil || cause == blockConflict {
			q.oust(txid, cause)
		}
	}
	v.lacking = map[string][]wire.OutPoint{}
	left := make([]ledger.PendingTx, 0, len(q.txs))
	for _, tx := range q.txs {
		_, told := departed[tx.ID]
		switch cause, ousted := q.ousted[tx.ID]; {
		case q.pooled[tx.ID] && tx.MissingSince.IsZero():
		case q.pooled[tx.ID]:
			v.changed = append(v.changed, ledger.PendingTx{ID: tx.ID, Inputs: tx.Inputs})
		case q.mined[tx.ID], told:
			v.settled = append(v.settled, tx.ID)
		case ousted && tx.Orphaned: // Its reason is the reorg.
		case ousted:
			departed[tx.ID], v.settled = cause, append(v.settled, tx.ID)
		case whole && tx.MissingSince.IsZero():
			if tx.Orphaned {
				v.lacking[tx.ID.String()] = tx.Inputs
			}
			tx.MissingSince, tx.Orphaned = now, false
			v.changed, left = append(v.changed, tx), append(left, tx)
		case whole && now.Sub(tx.MissingSince) >= patience:
			departed[tx.ID], v.settled = book.Cause{Reason: payment.Missing}, append(v.settled, tx.ID)
		default:
			left = append(left, tx)
		}
	}
	if v.left = q.doubts; len(left) < len(q.txs) || len(v.changed) > 0 {
		v.left = newDoubts(left)
	}
	return v
}
