package ring

import (
	"time"

	"github.com/satcast/satcast/edge-gateway/internal/event"
	"github.com/satcast/satcast/internal/record"
)

// eventBytes is an event's rough heap cost with both of its encodings, for the ring's byte limit.
const eventBytes = 1024

// Entry is one record, ready to be sent. It never changes once it is in the ring.
type Entry struct {
	End     record.Place
	Events  []Item
	Arrived time.Time
	// Reorg says that the record disconnects blocks.
	Reorg bool

	categories event.Categories
	size       int
	// txs counts the transactions of the entry, and txsThrough all that the ring has had up to its end.
	txs, txsThrough int
}

// Start returns the offset before the entry.
func (e *Entry) Start() record.Offset {
	return record.Offset{Era: e.End.Era, Seq: e.End.Seq - record.Seq(len(e.Events))}
}

// Has reports whether the entry has an event of these categories.
func (e *Entry) Has(c event.Categories) bool { return e.categories&c != 0 }

// Item is one of an entry's firehose events.
type Item struct {
	record.Change
	Event    *event.Event
	Category event.Categories
	// Admitted runs parallel to a connected block's Txs, and has the seq at which each silent-payment
	// candidate entered the mempool that it was mined from, or 0. It is nil if none is known.
	Admitted []record.Seq
}

// NewEntry stamps a record, and takes it over.
func NewEntry(r *record.Record, end record.Place, stamper *event.Stamper) *Entry {
	e := &Entry{
		End: end, Events: make([]Item, 0, len(r.Events)), Arrived: time.Now(), Reorg: r.Reorgs(),
		txs: len(r.Txs), size: eventBytes*len(r.Events) + record.HeapSize(r.Txs),
	}
	for change := range r.Changes() {
		item := Item{Change: change, Event: stamper.Live(change.Msg, change.Seq, e.Arrived), Category: event.CategoryOf(change.Msg)}
		e.Events, e.categories = append(e.Events, item), e.categories|item.Category
	}
	return e
}
