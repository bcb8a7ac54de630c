// Package ring keeps a gateway's recent records. Every stream reads the one ring at its own
// pace, so a slow client holds a position and no queue.
package ring

import (
	"math"
	"math/bits"
	"sort"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satcast/satcast/edge-gateway/internal/event"
	"github.com/satcast/satcast/internal/record"
)

// sparseHeartbeats is how many heartbeats there are to each SparseHeartbeat.
const sparseHeartbeats = 5

// marks holds a seq for each category.
type marks [6]record.Seq

func (m *marks) set(c event.Categories, seq record.Seq) {
	for ; c != 0; c &= c - 1 {
		m[bits.TrailingZeros32(uint32(c))] = seq
	}
}

func (m *marks) latest(c event.Categories) (seq record.Seq) {
	for i := range m {
		if c&(1<<i) != 0 {
			seq = max(seq, m[i])
		}
	}
	return seq
}

// Head is the ring's newest place.
type Head struct {
	record.Place
	newest marks
}

// Newest returns the end of the last record that had an event of these categories, or 0.
func (h *Head) Newest(c event.Categories) record.Seq { return h.newest.latest(c) }

// Since returns the categories of the records that end after a seq.
func (h *Head) Since(seq record.Seq) (c event.Categories) {
	for i, newest := range h.newest {
		if newest > seq {
			c |= 1 << i
		}
	}
	return c
}

// Config sizes a ring. The newest record is kept whatever its size.
type Config struct {
	// Events is how far a reader may fall behind, not counting the newest record.
	Events int
	// Bytes overrides Events when the records are that large.
	Bytes int
}

// Ring has one writer and any number of readers.
type Ring struct {
	cfg  Config
	head atomic.Pointer[Head]
	// These are the writer's own.
	mempool    admissions
	heartbeats int

	mu      sync.RWMutex
	tail    record.Place // before the oldest entry
	entries []*Entry
	sparse  []*Entry // those with more than mempool events, for readers that skip the mempool
	evicted marks
	size    int
	txs     int // ever appended
}

// New returns a ring whose head is in era 0 until Begin.
func New(cfg Config) *Ring {
	r := &Ring{cfg: cfg}
	r.head.Store(&Head{})
	return r
}

// Begin empties the ring and starts an era.
func (r *Ring) Begin(start record.Place) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tail, r.entries, r.sparse, r.evicted, r.size = start, nil, nil, marks{}, 0
	r.mempool = admissions{}
	r.head.Store(&Head{Place: start})
}

// Append adds the next entry.
func (r *Ring) Append(e *Entry) {
	start := e.Start().Seq
	for i := range e.Events {
		r.mempool.note(&e.Events[i])
	}
	if e.categories == event.Heartbeat {
		if r.heartbeats++; r.heartbeats%sparseHeartbeats == 0 {
			e.categories |= event.SparseHeartbeat
			e.Events[0].Category |= event.SparseHeartbeat
		}
	}
	if e.End.InSync() != r.Head().InSync() {
		e.categories |= event.Chain // so that those who follow the chain's state read it
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.entries) > 0 && (int(start-r.entries[0].End.Seq) >= r.cfg.Events || r.size > r.cfg.Bytes) {
		r.evict()
	}
	r.txs += e.txs
	e.txsThrough, r.entries = r.txs, append(r.entries, e)
	if e.categories != event.Mempool {
		r.sparse = append(r.sparse, e)
	}
	r.size += e.size

	head := *r.head.Load()
	head.Place = e.End
	head.newest.set(e.categories, e.End.Seq)
	r.head.Store(&head)
}

func (r *Ring) evict() {
	e := r.entries[0]
	r.entries[0], r.entries = nil, r.entries[1:]
	if len(r.sparse) > 0 && r.sparse[0] == e {
		r.sparse[0], r.sparse = nil, r.sparse[1:]
	}
	r.tail = e.End
	r.evicted.set(e.categories, e.End.Seq)
	r.size -= e.size
}

// Head returns the newest place.
func (r *Ring) Head() *Head { return r.head.Load() }

// Tail returns the oldest place that can be read from.
func (r *Ring) Tail() record.Place {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.tail
}

// Behind returns the head, and how many transactions there are between an offset and it. If the ring no
// longer has them all, that is math.MaxInt.
func (r *Ring) Behind(at record.Offset) (head record.Offset, txs int) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	head = r.Head().Offset()
	if at.Compare(r.tail.Offset()) < 0 {
		return head, math.MaxInt
	}
	if later := after(r.entries, at.Seq); len(later) > 0 {
		txs = r.txs - later[0].txsThrough + later[0].txs
	}
	return head, txs
}

// Arrival returns when the first record after an offset arrived, as far as the ring goes back. It is zero if there is none.
func (r *Ring) Arrival(at record.Offset) time.Time {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if later := after(r.entries, at.Seq); at.Era == r.tail.Era && len(later) > 0 {
		return later[0].Arrived
	}
	return time.Time{}
}

// maxBatchBytes bounds what a stalled reader keeps alive, beyond one entry, after the ring has
// let go of it.
const maxBatchBytes = 1 << 20

// Batch is what a Read finds beside the entries.
type Batch struct {
	// Tail is the oldest place that can still be read from.
	Tail record.Place
	// Missed says that the reader's era is over, or that entries it wanted are gone. The entries then
	// start from Tail, and are empty in the first case.
	Missed bool
}

// Read returns the entries after from, up to through, that have a wanted category, and also the
// one that ends at through. It stops early when buf is full.
func (r *Ring) Read(from record.Offset, through record.Seq, want event.Categories, buf []*Entry) ([]*Entry, Batch) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	entries, b := buf[:0], Batch{Tail: r.tail}
	if from.Era != r.tail.Era {
		b.Missed = true
		return entries, b
	}
	b.Missed = r.evicted.latest(want) > from.Seq
	if through <= max(from.Seq, r.tail.Seq) {
		return entries, b
	}

	candidates := r.entries
	if want&event.Mempool == 0 {
		candidates = r.sparse
	}
	size := 0
	for _, e := range after(candidates, from.Seq) {
		if e.End.Seq >= through {
			break
		}
		if e.Has(want) {
			entries = append(entries, e)
			if size += e.size; size >= maxBatchBytes || len(entries) == cap(buf) {
				return entries, b
			}
		}
	}
	if last := after(r.entries, through-1); len(last) > 0 {
		entries = append(entries, last[0])
	}
	return entries, b
}

// after returns the entries that end after seq.
func after(entries []*Entry, seq record.Seq) []*Entry {
	return entries[sort.Search(len(entries), func(i int) bool { return entries[i].End.Seq > seq }):]
}
