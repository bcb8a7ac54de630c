package ring

import (
	"sync"
	"time"

	"github.com/satcast/satcast/edge-gateway/internal/event"
	"github.com/satcast/satcast/internal/record"
)

// eventBytes is an event's rough heap cost with its encodings, for the ring's byte limit.
const eventBytes = 1536

// Fewer than minRun events are not worth a write of their own. A run is one write, which a slow client must finish in time.
const minRun, maxRun = 16, 320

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
	// Block is set for a connected block, and returns its Txs, which it decodes once for all who need them all.
	Block func() []record.Tx
	// Confirmations, if it is set, has this event and the next ones, which all say that a transaction was mined. They
	// are most of a block's events, and have neither transactions nor cursors.
	Confirmations *event.Run
}

// NewEntry stamps a record, and takes it over.
func NewEntry(r *record.Record, end record.Place, stamper *event.Stamper) *Entry {
	e := &Entry{
		End: end, Events: make([]Item, 0, len(r.Events)), Arrived: time.Now(), Reorg: r.Reorgs(),
		txs: len(r.Txs), size: eventBytes*len(r.Events) + r.HeapSize(),
	}
	for change := range r.Changes() {
		item := Item{Change: change, Event: stamper.Live(change.Msg, change.Seq, e.Arrived), Category: event.CategoryOf(change.Msg)}
		if _, connected := change.Connected(); connected {
			item.Block = sync.OnceValue(func() []record.Tx { return record.Decoded(change.Txs) })
		}
		e.Events, e.categories = append(e.Events, item), e.categories|item.Category
	}
	for rest := e.Events; len(rest) > 0; {
		rest = rest[max(1, joinConfirmations(rest)):]
	}
	return e
}

// joinConfirmations makes a run of those that the items begin with, if they are enough, and returns how many they are.
func joinConfirmations(items []Item) (n int) {
	for n < min(len(items), maxRun) && items[n].Msg.GetMempool().GetLeaveConfirmed() != nil {
		n++
	}
	if n >= minRun {
		run := &event.Run{Events: make([]*event.Event, n)}
		for i := range run.Events {
			run.Events[i] = items[i].Event
		}
		items[0].Confirmations = run
	}
	return n
}
