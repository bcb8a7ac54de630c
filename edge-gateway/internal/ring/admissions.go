package ring

import (
	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/internal/bip352"
	"github.com/satcast/satcast/internal/record"
)

// maxAdmissions is more than a full mempool's candidates, in about 15 MB. Past it new ones go
// unnoted, and are merely scanned twice.
const maxAdmissions = 250_000

// admissions has the seq at which each silent-payment candidate in the mempool entered it. With
// that, a stream can tell which of a block's transactions it has scanned, without a list of its own.
type admissions map[chainhash.Hash]record.Seq

// note follows an entry's events, and tells it of those that it confirms.
func (a admissions) note(e *Entry) {
	for _, item := range e.Events {
		entered, confirmed := item.Msg.GetMempool().GetEnter() != nil, item.Msg.GetChain().GetBlockConnected() != nil
		for i := item.TxStart; i < item.TxEnd; i++ {
			tx := &e.Txs[i]
			if !bip352.Candidate(tx) {
				continue
			}
			if seq := a[tx.ID]; confirmed && seq != 0 {
				if e.admitted == nil {
					e.admitted = make([]record.Seq, len(e.Txs))
				}
				e.admitted[i] = seq
			}
			if delete(a, tx.ID); entered && len(a) < maxAdmissions {
				a[tx.ID] = item.Seq
			}
		}
	}
}

// Admitted returns the seq at which a block's transaction, by its index in Txs, entered the mempool
// from which it was mined. It is 0 if that is not known.
func (e *Entry) Admitted(tx uint32) record.Seq {
	if e.admitted == nil {
		return 0
	}
	return e.admitted[tx]
}
