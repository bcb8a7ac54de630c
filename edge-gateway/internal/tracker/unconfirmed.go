package tracker

import (
	"context"
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/chainview/digest"
	"github.com/satcast/satcast/internal/record"
)

// unconfirmed lists the transactions of which an assured client has been sent unconfirmed matches.
// Each must later be confirmed, retracted or rewound.
type unconfirmed struct {
	// byKey have matched a key that shards watch, and silent a scan key.
	byKey, silent txids
	// scannedThrough is how far the present scan keys had covered the mempool when the client was last live.
	scannedThrough record.Offset
}

type txids map[chainhash.Hash]bool

func (s *txids) add(txid chainhash.Hash) {
	if *s == nil {
		*s = txids{}
	}
	(*s)[txid] = true
}

// matchUnconfirmed sends a mempool transaction's matches, but for its silent payments.
func (t *Tracker) matchUnconfirmed(tx *record.Tx) { t.matchUnconfirmedIn(t.set, tx) }

func (t *Tracker) matchUnconfirmedIn(set *watchset.Set, tx *record.Tx) {
	set.Match([]*record.Tx{tx}, t.ports.Out.SpentAmounts(), func(m watchset.Match) { t.tellUnconfirmed(m, &t.unconfirmed.byKey) })
}

func (t *Tracker) tellUnconfirmed(m watchset.Match, list *txids) {
	if t.phase.Assured() {
		list.add(m.Transaction().ID)
		t.checkpoint.outdated = true
	}
	t.tell(m, nil)
}

// leave follows a transaction out of the mempool, and retracts its matches unless it was mined.
func (t *Tracker) leave(change record.Change) {
	u, txid, cause := &t.unconfirmed, change.MempoolTxid(), change.Msg.GetMempool()
	if (u.byKey[txid] || u.silent[txid]) && cause.GetLeaveConfirmed() == nil {
		t.checkpoint.outdated = true
		t.ports.Out.Retracted(txid, cause)
	}
	delete(u.byKey, txid)
	delete(u.silent, txid)
}

// withKeys visits the mempool's transactions that have one of the keys. It reports false if the
// mempool of the tracker's place is not to be had.
func (t *Tracker) withKeys(ctx context.Context, keys []record.Fingerprint, visit func(*record.Tx)) (complete bool, _ error) {
	if len(keys) == 0 {
		return true, nil
	}
	has := digest.Filter(keys)
	return t.ports.Mempool.SearchMempool(ctx, t.at.Offset(), digest.NewQuery(slices.Values(keys)), func(txs []*record.Pooled) error {
		for _, tx := range txs {
			if has(&tx.Tx) {
				visit(&tx.Tx)
			}
		}
		return nil
	})
}
