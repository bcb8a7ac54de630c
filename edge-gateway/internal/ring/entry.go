package ring

import (
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/edge-gateway/internal/event"
	"github.com/satcast/satcast/internal/record"
)

// Rough heap costs, for the ring's byte limit. An event's covers both of its encodings.
const (
	eventBytes = 1024
	txBytes    = 128
	coinBytes  = 112
)

// Entry is one record, ready to be sent. It never changes.
type Entry struct {
	End     record.Point
	Events  []Item
	Txs     []record.Tx
	Arrived time.Time
	// Reorg says that the record disconnects blocks.
	Reorg bool

	admitted   []record.Seq // parallel to Txs, or nil
	categories event.Categories
	size       int
}

// Item is one of an entry's firehose events.
type Item struct {
	*event.Event
	Category event.Categories
	Seq      record.Seq
	// The event's transactions are the entry's from TxStart up to TxEnd.
	TxStart, TxEnd uint32
}

// NewEntry stamps a record, and takes it over.
func NewEntry(r *record.Record, stamper *event.Stamper) *Entry {
	now, seq, txEnd := time.Now(), r.Start(), uint32(0)
	e := &Entry{End: r.End, Events: make([]Item, len(r.Events)), Txs: r.Txs, Arrived: now, size: eventBytes * len(r.Events)}
	for i, ev := range r.Events {
		seq++
		txEnd += ev.TxCount
		e.Events[i] = Item{stamper.Live(ev.Msg, seq, now), event.CategoryOf(ev.Msg), seq, txEnd - ev.TxCount, txEnd}
		e.categories |= e.Events[i].Category
		e.Reorg = e.Reorg || ev.Msg.GetChain().GetBlockDisconnected() != nil
	}
	e.size += TxsSize(r.Txs)
	return e
}

// MempoolTxid returns the transaction that one of the entry's mempool events is about.
func (e *Entry) MempoolTxid(item Item) (txid chainhash.Hash) {
	if item.TxStart < item.TxEnd {
		return e.Txs[item.TxStart].ID
	}
	copy(txid[:], item.Msg.GetMempool().GetLeaveConfirmed().GetTxid())
	return txid
}

// TxsSize estimates the heap that transactions take, in bytes.
func TxsSize(txs []record.Tx) (size int) {
	for i := range txs {
		size += TxSize(&txs[i])
	}
	return size
}

// TxSize is TxsSize for one.
func TxSize(tx *record.Tx) int {
	size := txBytes + len(tx.Raw)
	for _, coins := range [][]record.Coin{tx.Prevouts, tx.Outputs} {
		for j := range coins {
			size += coinBytes + len(coins[j].Script)
		}
	}
	return size
}
