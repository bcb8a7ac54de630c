package tracker

import (
	"context"
	"time"

	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/bip352"
	"github.com/satcast/satcast/internal/chainview/digest"
	"github.com/satcast/satcast/internal/record"
)

// MaxRememberedPayments bounds a scanMemo. Past it the memo starts again.
const MaxRememberedPayments = 1024

// scanMemo spares a transaction from being scanned again when it confirms.
type scanMemo struct {
	// The present keys have scanned every transaction that entered the mempool after since.
	since record.Seq
	// paid has those that matched.
	paid txids
}

// forgetScans is due whenever keys are added or records go unscanned.
func (t *Tracker) forgetScans() { t.scans = scanMemo{since: t.at.Seq} }

// scanAdmitted sends the silent payments of a transaction that has entered the mempool.
func (t *Tracker) scanAdmitted(ctx context.Context, change record.Change) error {
	if len(t.set.ScanKeys()) == 0 {
		return nil
	}
	matches, err := t.ports.Scanner.Scan(ctx, record.Decoded(change.Txs), t.set.ScanKeys())
	for _, m := range matches {
		t.scans.paid.add(m.Transaction().ID)
		t.tellUnconfirmed(m, &t.unconfirmed.silent)
	}
	if len(t.scans.paid) > MaxRememberedPayments {
		t.scans = scanMemo{since: change.Seq}
	}
	return err
}

// scanConnected sends the silent payments of a block.
func (t *Tracker) scanConnected(ctx context.Context, e Event, tell func(watchset.Match)) error {
	if len(t.set.ScanKeys()) == 0 {
		return nil
	}
	var txs []record.Tx
	for i := range e.Txs {
		scanned := e.Admitted != nil && e.Admitted[i] > t.scans.since
		if tx := e.Txs[i].Tx(); bip352.Candidate(tx) && (!scanned || t.scans.paid[tx.ID]) {
			txs = append(txs, *tx)
		}
	}
	if len(txs) == 0 {
		return nil
	}
	t.ports.Out.Flush()
	matches, err := t.ports.Scanner.Scan(ctx, txs, t.set.ScanKeys())
	for _, m := range matches {
		tell(m)
	}
	return err
}

// scanMempool sends an assured client the silent payments to keys, among the transactions that are
// wanted. It reports false if the mempool of the tracker's place is not to be had.
func (t *Tracker) scanMempool(ctx context.Context, keys []*bip352.ScanKey, wanted func(*record.Pooled) bool) (complete bool, _ error) {
	if len(keys) == 0 {
		return true, nil
	}
	t.checkpoint.sent = time.Now()
	return t.ports.Mempool.SearchMempool(ctx, t.at.Offset(), digest.All, func(txs []*record.Pooled) error {
		var candidates []record.Tx
		for _, tx := range txs {
			if wanted(tx) && bip352.Candidate(&tx.Tx) {
				candidates = append(candidates, tx.Tx)
			}
		}
		if t.progressDue() {
			t.sendCheckpoint(false)
			t.ports.Out.Flush()
		}
		matches, err := t.ports.Scanner.Scan(ctx, candidates, keys)
		for _, m := range matches {
			t.tellUnconfirmed(m, &t.unconfirmed.silent)
		}
		return err
	})
}
