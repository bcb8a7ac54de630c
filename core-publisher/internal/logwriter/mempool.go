package logwriter

import (
	"errors"
	"slices"
	"sort"
	"sync"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

// mempoolPageBytes is where a page ends, in raw bytes. Its keys come to about as much again.
const mempoolPageBytes = 1 << 20

var errOtherRun = errors.New("the position is not in the current run")

// move is a transaction entering or leaving the mempool, by the event that says so.
type move struct {
	seq    record.Seq
	tx     *source.Tx
	enters bool
}

// mempool is what the run's log has let in and not out. The source's own mempool may be ahead of
// the log, and has no positions. The two share their transactions.
type mempool struct {
	mu      sync.RWMutex
	at      record.Position
	entered map[chainhash.Hash]record.Seq
	entries []move // by seq; the tx is nil in those that have left
}

func (m *mempool) begin(start record.Position) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.at, m.entered, m.entries = start, map[chainhash.Hash]record.Seq{}, nil
}

func (m *mempool) apply(moves []move, end record.Seq) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.at.Seq = end
	for _, move := range moves {
		if seq, held := m.entered[move.tx.ID]; held {
			m.after(seq - 1)[0].tx = nil
			delete(m.entered, move.tx.ID)
		}
		if move.enters {
			m.entered[move.tx.ID], m.entries = move.seq, append(m.entries, move)
		}
	}
	if len(m.entries) > 2*len(m.entered) {
		m.entries = slices.DeleteFunc(m.entries, func(e move) bool { return e.tx == nil })
	}
}

func (m *mempool) after(seq record.Seq) []move {
	return m.entries[sort.Search(len(m.entries), func(i int) bool { return m.entries[i].seq > seq }):]
}

func (m *mempool) page(after, through record.Seq) (page []move, more bool, at record.Position) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	size := 0
	for _, e := range m.after(after) {
		if more = e.seq <= through; !more || size >= mempoolPageBytes {
			return page, more, m.at
		}
		if e.tx != nil {
			page, size = append(page, e), size+e.tx.Msg.SerializeSize()
		}
	}
	return page, false, m.at
}

// MempoolPage returns the oldest of the transactions that entered the mempool after a seq and up to
// a position, and are still there.
func (w *Writer) MempoolPage(after record.Seq, through record.Position) (*clusterv1.MempoolReply, error) {
	page, more, at := w.mempool.page(after, through.Seq)
	if at.Instance != through.Instance || at.Seq < through.Seq {
		return nil, errOtherRun
	}
	txs, entered := make([]record.Tx, len(page)), make([]uint64, len(page))
	for i, e := range page {
		txs[i], entered[i] = e.tx.Record(), uint64(e.seq)
	}
	return &clusterv1.MempoolReply{Txs: record.EncodeTxs(txs), Entered: entered, More: more, AsOfSeq: uint64(at.Seq)}, nil
}
