// Package mempool mirrors the node's mempool from the log. Readers stand at different places in the
// log, so it answers as of any recent one.
package mempool

import (
	"sort"
	"sync"
	"sync/atomic"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/internal/chainview/digest"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/wake"
)

// stay is the time that a transaction spends in the mempool, which it may enter again later.
type stay struct {
	record.Pooled
	left atomic.Uint64 // the seq of its leaving, or 0
	size int
}

func newStay(tx record.Tx, entered record.Seq) *stay {
	return &stay{Pooled: record.Pooled{Tx: tx, Entered: entered}, size: tx.HeapSize()}
}

func (t *stay) goneBy(seq record.Seq) bool {
	left := record.Seq(t.left.Load())
	return left != 0 && left <= seq
}

// Mirror follows the log, and is safe for concurrent use. Its lock is never held during a search.
type Mirror struct {
	begun chan struct{} // signals that an era needs loading

	mu  sync.Mutex
	era record.Era
	at  record.Position
	// horizon is the oldest seq for which the mirror is exact, once it is loaded.
	horizon record.Seq
	loaded  bool
	// strays has the leaves, during a load, of transactions that the load may yet bring.
	strays map[chainhash.Hash]record.Seq

	present map[chainhash.Hash]*stay
	// Both are in the order of entry, and are only appended to or replaced.
	sealed []*segment
	open   []*stay

	bytes, leftBytes int        // of those present, and of those that no sweep is due for
	sweepAt          record.Seq // 0 if none is due
}

// New returns a mirror that holds nothing until Begin.
func New() *Mirror { return &Mirror{begun: make(chan struct{}, 1)} }

// Begin starts an era. A run's log opens with the whole mempool, so only a later start needs a load.
func (m *Mirror) Begin(start record.Place) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.empty()
	m.era, m.at, m.horizon, m.loaded = start.Era, start.Position, 0, start.Seq == 0
	wake.Up(m.begun)
}

func (m *Mirror) empty() {
	m.present, m.strays, m.sealed, m.open = map[chainhash.Hash]*stay{}, nil, nil, nil
	m.bytes, m.leftBytes, m.sweepAt = 0, 0, 0
}

// Apply takes the next record. Tail is the oldest place that anybody may still ask about.
func (m *Mirror) Apply(r *record.Record, tail record.Seq) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for change := range r.Changes() {
		if change.Msg.GetMempool() != nil {
			m.leave(change.MempoolTxid(), change.Seq)
		}
		if change.Entered() {
			m.enter(newStay(*change.Txs[0].Tx(), change.Seq))
		}
	}
	m.at, m.horizon = r.End.Position, max(m.horizon, tail)
	// A sweep looks at every transaction, so it waits until a fair share has left, and the tail has passed that.
	if m.sweepAt == 0 && m.leftBytes > m.bytes/16 {
		m.sweepAt, m.leftBytes = r.End.Seq, 0
	}
	if m.sweepAt != 0 && tail >= m.sweepAt {
		m.sealed, m.sweepAt = sweep(m.sealed, tail), 0
	}
}

func (m *Mirror) enter(tx *stay) {
	m.present[tx.ID] = tx
	m.bytes += tx.size
	if m.open = append(m.open, tx); len(m.open) == segmentTxs {
		m.sealed, m.open = append(m.sealed, seal(m.open)), nil
	}
}

func (m *Mirror) leave(txid chainhash.Hash, seq record.Seq) {
	if tx := m.present[txid]; tx != nil {
		tx.left.Store(uint64(seq))
		delete(m.present, txid)
		m.bytes, m.leftBytes = m.bytes-tx.size, m.leftBytes+tx.size
	} else if m.strays != nil && m.strays[txid] == 0 {
		m.strays[txid] = seq
	}
}

// Len returns how many transactions are in the mempool.
func (m *Mirror) Len() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	return len(m.present)
}

// Holds reports whether the mirror can answer for a place.
func (m *Mirror) Holds(at record.Offset) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.holds(at)
}

func (m *Mirror) holds(at record.Offset) bool {
	return m.loaded && at.Era == m.era && at.Seq >= m.horizon
}

// Search lists the transactions that are in the mempool at a place and may match a query, parents
// first. Between its steps it keeps none alive, so a reader may take its time.
type Search struct {
	At    record.Offset
	Query digest.Query
	// After leaves out those that entered up to that seq. Each step raises it.
	After record.Seq
}

// Done reports whether the search has covered the whole mempool.
func (s *Search) Done() bool { return s.After >= s.At.Seq }

// Next takes a short step, which may find nothing. It fails if the mirror does not hold the place.
func (m *Mirror) Next(s *Search) (txs []*record.Pooled, ok bool) {
	m.mu.Lock()
	sealed, open, ok := m.sealed, m.open, m.holds(s.At)
	m.mu.Unlock()
	if !ok {
		return nil, false
	}
	candidates, through := open, s.At.Seq
	if i := sort.Search(len(sealed), func(i int) bool { return sealed[i].last() > s.After }); i < len(sealed) {
		candidates, through = sealed[i].find(s.Query), sealed[i].last()
	}
	for _, tx := range candidates {
		if s.After < tx.Entered && tx.Entered <= s.At.Seq && !tx.goneBy(s.At.Seq) {
			txs = append(txs, &tx.Pooled)
		}
	}
	s.After = through
	return txs, true
}
