package logwriter

import "github.com/satcast/satcast/core-publisher/internal/source"

// Pooled lists the mempool as the log has told it. Callers must not change the transactions.
func (w *Writer) Pooled() []*source.Tx {
	m := &w.mempool
	m.mu.RLock()
	defer m.mu.RUnlock()
	txs := make([]*source.Tx, 0, len(m.entered))
	for _, e := range m.entries {
		if e.tx != nil {
			txs = append(txs, e.tx)
		}
	}
	return txs
}
