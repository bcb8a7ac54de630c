package leader

import (
	"slices"
	"sync"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/ledger-keeper/internal/book"
)

// maxDepartures bounds the trail. When it is full the older half goes, and a leader that needed those
// compares the whole mempool instead.
const maxDepartures = 100_000

// trail is the view's consumer. It notes what leaves the mempool, and keeps the place that a step is using.
type trail struct {
	mu     sync.Mutex
	head   record.Place
	pinned *record.Offset
	// departures is in the log's order. It explains every transaction that left after tracedFrom without
	// being in a block of the chain.
	departures []departure
	tracedFrom record.Offset
}

type departure struct {
	at   record.Offset
	txid chainhash.Hash
	book.Cause
}

// Begin implements chainview.Consumer.
func (t *trail) Begin(start record.Place) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.head, t.tracedFrom = start, start.Offset()
}

// Append implements chainview.Consumer.
func (t *trail) Append(r *record.Record, end record.Place) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.head = end
	if r.Reorgs() { // what left for a block may be in none now
		t.tracedFrom = end.Offset()
	}
	for change := range r.Changes() {
		if m := change.Msg.GetMempool(); m.GetLeaveEvicted() != nil || m.GetLeaveReplaced() != nil {
			t.departures = append(t.departures, departure{end.Offset(), change.MempoolTxid(), book.CauseOf(m)})
		}
	}
	if n := len(t.departures); n > maxDepartures {
		if last := t.departures[n/2-1].at; last.Compare(t.tracedFrom) > 0 {
			t.tracedFrom = last
		}
		t.departures = slices.Clone(t.departures[n/2:])
	}
}

// Oldest implements chainview.Consumer.
func (t *trail) Oldest() record.Seq {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.pinned != nil && t.pinned.Era == t.head.Era {
		return t.pinned.Seq
	}
	return t.head.Seq
}

// pin returns the newest place, whose mempool the view keeps until unpin.
func (t *trail) pin() record.Place {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pinned = new(t.head.Offset())
	return t.head
}

func (t *trail) unpin() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.pinned = nil
}

// between returns why transactions left after one offset and up to another, and whether those are all. It forgets the earlier ones.
func (t *trail) between(after, through record.Offset) (causes map[chainhash.Hash]book.Cause, traced bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	causes = map[chainhash.Hash]book.Cause{}
	for _, d := range t.departures {
		if d.at.Compare(after) <= 0 {
			t.departures = t.departures[1:]
		} else if d.at.Compare(through) <= 0 {
			causes[d.txid] = d.Cause
		}
	}
	return causes, after.Compare(t.tracedFrom) >= 0
}
