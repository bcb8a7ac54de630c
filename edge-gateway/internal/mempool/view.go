// Package mempool is a gateway's view of the node's mempool. Subscriptions stand at different
// places in the ring, so it answers as of any of them.
package mempool

import (
	"sort"
	"sync"
	"sync/atomic"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/edge-gateway/internal/digest"
	"github.com/satcast/satcast/edge-gateway/internal/ring"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/wake"
)

// Tx is one stay of a transaction in the mempool.
type Tx struct {
	record.Tx
	Entered record.Seq
	left    atomic.Uint64 // the seq of its leaving, or 0
	size    int
}

func newTx(tx record.Tx, entered record.Seq) *Tx {
	return &Tx{Tx: tx, Entered: entered, size: ring.TxSize(&tx)}
}

func (t *Tx) goneBy(seq record.Seq) bool {
	left := record.Seq(t.left.Load())
	return left != 0 && left <= seq
}

// View follows the log, and is safe for concurrent use. Its lock is never held during a search.
type View struct {
	begun chan struct{} // signals that an era needs loading

	mu  sync.Mutex
	era ring.Era
	at  record.Position
	// horizon is the oldest seq for which the view is exact, once it is loaded.
	horizon record.Seq
	loaded  bool
	// strays has the leaves, during a load, of transactions that the load may yet bring.
	strays map[chainhash.Hash]record.Seq

	present map[chainhash.Hash]*Tx
	// Both are in the order of entry, and are only appended to or replaced.
	sealed []*segment
	open   []*Tx

	bytes, leftBytes int        // of those present, and of those that no sweep is due for
	sweepAt          record.Seq // 0 if none is due
}

// New returns a view that holds nothing until Begin.
func New() *View { return &View{begun: make(chan struct{}, 1)} }

// Begin starts an era. A run's log opens with the whole mempool, so only a later start needs a load.
func (v *View) Begin(start ring.Place) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.empty()
	v.era, v.at, v.horizon, v.loaded = start.Era, start.Position, 0, start.Seq == 0
	wake.Up(v.begun)
}

func (v *View) empty() {
	v.present, v.strays, v.sealed, v.open = map[chainhash.Hash]*Tx{}, nil, nil, nil
	v.bytes, v.leftBytes, v.sweepAt = 0, 0, 0
}

// Apply takes the next entry. It must come before the ring's, so that no place is ahead of the view.
// Tail is the oldest place that anybody can still read on from.
func (v *View) Apply(e *ring.Entry, tail record.Seq) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, item := range e.Events {
		if m := item.Msg.GetMempool(); m != nil {
			if v.leave(e.MempoolTxid(item), item.Seq); m.GetEnter() != nil {
				v.enter(newTx(e.Txs[item.TxStart], item.Seq))
			}
		}
	}
	v.at, v.horizon = e.End.Position, max(v.horizon, tail)
	// A sweep looks at every transaction, so it waits until a fair share has left, and the ring has passed that.
	if v.sweepAt == 0 && v.leftBytes > v.bytes/16 {
		v.sweepAt, v.leftBytes = e.End.Seq, 0
	}
	if v.sweepAt != 0 && tail >= v.sweepAt {
		v.sealed, v.sweepAt = sweep(v.sealed, tail), 0
	}
}

func (v *View) enter(tx *Tx) {
	v.present[tx.ID] = tx
	v.bytes += tx.size
	if v.open = append(v.open, tx); len(v.open) == segmentTxs {
		v.sealed, v.open = append(v.sealed, seal(v.open)), nil
	}
}

func (v *View) leave(txid chainhash.Hash, seq record.Seq) {
	if tx := v.present[txid]; tx != nil {
		tx.left.Store(uint64(seq))
		delete(v.present, txid)
		v.bytes, v.leftBytes = v.bytes-tx.size, v.leftBytes+tx.size
	} else if v.strays != nil && v.strays[txid] == 0 {
		v.strays[txid] = seq
	}
}

// Len returns how many transactions are in the mempool.
func (v *View) Len() int {
	v.mu.Lock()
	defer v.mu.Unlock()
	return len(v.present)
}

// Holds reports whether the view can answer for a place.
func (v *View) Holds(at ring.Place) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.holds(at)
}

func (v *View) holds(at ring.Place) bool { return v.loaded && at.Era == v.era && at.Seq >= v.horizon }

// Search lists the transactions that are in the mempool at a place and may match a query, parents
// first. Between its steps it keeps none alive, so a reader may take its time.
type Search struct {
	At    ring.Place
	Query digest.Query

	after record.Seq
}

// Done reports whether the search has covered the whole mempool.
func (s *Search) Done() bool { return s.after >= s.At.Seq }

// Next takes a short step, which may find nothing. It fails if the view does not hold the place.
func (v *View) Next(s *Search) (txs []*Tx, ok bool) {
	v.mu.Lock()
	sealed, open, ok := v.sealed, v.open, v.holds(s.At)
	v.mu.Unlock()
	if !ok {
		return nil, false
	}
	candidates, through := open, s.At.Seq
	if i := sort.Search(len(sealed), func(i int) bool { return sealed[i].last() > s.after }); i < len(sealed) {
		candidates, through = sealed[i].find(s.Query), sealed[i].last()
	}
	for _, tx := range candidates {
		if s.after < tx.Entered && tx.Entered <= s.At.Seq && !tx.goneBy(s.At.Seq) {
			txs = append(txs, tx)
		}
	}
	s.after = through
	return txs, true
}
