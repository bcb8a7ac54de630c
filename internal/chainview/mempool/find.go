package mempool

import (
	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/internal/record"
)

// Find returns a transaction's bytes if the mempool has it at the mirror's newest place, and that place. Until
// the mirror is loaded, it may lack some.
func (m *Mirror) Find(txid chainhash.Hash) (raw []byte, at record.Offset, loaded bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if tx := m.present[txid]; tx != nil {
		raw = tx.Raw
	}
	return raw, record.Offset{Era: m.era, Seq: m.at.Seq}, m.loaded
}
