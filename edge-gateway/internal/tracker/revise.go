package tracker

import (
	"context"

	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/record"
)

// Revise follows the Ack of a change that the client made to its set. An assured client gets the
// mempool's matches of what it named, the past that it asked for and a Checkpoint, or else a catch-up.
func (t *Tracker) Revise(ctx context.Context, r watchset.Revision) error {
	t.set.SearchSince(t.nextHeight())
	traced, err := t.trace(ctx, r)
	switch {
	case err != nil:
		return err
	case traced:
		t.sendCheckpoint(true)
	default:
		t.interrupt()
	}
	if r.Everything || len(r.ScanKeys) > 0 {
		t.forgetScans()
		t.unconfirmed.scannedThrough = record.Offset{}
	}
	if t.owes() && !t.phase.CatchingUp() { // now, since a watch must not close before it has matched
		if err := t.repayNow(ctx); err != nil {
			return err
		}
	}
	if len(r.Txids) > 0 {
		t.tellPlaced(ctx)
	}
	return nil
}

// trace brings a live client's unconfirmed matches into line with its new set, if that can be done
// without a Rewound.
func (t *Tracker) trace(ctx context.Context, r watchset.Revision) (traced bool, _ error) {
	if t.phase != Live || r.Everything {
		return false, nil
	}
	// No event takes back just one match of a transaction.
	u, mayBeFalse := &t.unconfirmed, false
	complete, err := t.withKeys(ctx, r.Narrowed, func(tx *record.Tx) { mayBeFalse = mayBeFalse || u.byKey[tx.ID] })
	if !complete || mayBeFalse {
		return false, err
	}
	// A transaction whose leaving the tracker would not be given must not stay listed.
	if len(t.set.ScanKeys()) == 0 {
		u.silent = nil
	}
	// The client forgets a script that it removes even if a descriptor still covers it, so whatever
	// matches a named key is sent, whether that was added or removed.
	complete, err = t.withKeys(ctx, r.Named, func(tx *record.Tx) {
		delete(u.byKey, tx.ID)
		t.matchUnconfirmed(tx)
	})
	if !complete {
		return false, err
	}
	return t.scanMempool(ctx, r.ScanKeys, func(*record.Pooled) bool { return true })
}
