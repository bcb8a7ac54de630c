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

// note follows an event, and tells a block's when its transactions were admitted.
func (a admissions) note(item *Item) {
	_, confirmed := item.Connected()
	for i := range item.Txs {
		id := item.Txs[i].ID()
		if seq := a[id]; confirmed && seq != 0 {
			if item.Admitted == nil {
				item.Admitted = make([]record.Seq, len(item.Txs))
			}
			item.Admitted[i] = seq
		}
		delete(a, id)
		if item.Entered() && len(a) < maxAdmissions && bip352.Candidate(item.Txs[i].Tx()) {
			a[id] = item.Seq
		}
	}
}
