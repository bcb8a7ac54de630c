package subscription

import (
	"slices"

	"github.com/satcast/satcast/edge-gateway/internal/digest"
	"github.com/satcast/satcast/edge-gateway/internal/mempool"
	"github.com/satcast/satcast/edge-gateway/internal/ring"
	"github.com/satcast/satcast/internal/bip352"
	"github.com/satcast/satcast/internal/record"
)

// revision is what a change to the watches means for the unconfirmed matches of a ledger.
type revision struct {
	// named are the keys that the client added or removed. Whatever matches them now is sent, since
	// the client forgets a removed script even if a descriptor still covers it.
	named []record.Fingerprint
	// narrowed are keys that may match less, in a way that the client cannot work out. No event takes
	// back one match of a transaction, so if they have any the ledger is rewound.
	narrowed []record.Fingerprint
	// scanKeys are those that are new.
	scanKeys []*bip352.ScanKey
	// everything is for changes that are not worth tracing.
	everything bool
}

// revise follows the Ack of a control that changed the watches. R may be nil.
func (s *Subscription) revise(r *revision) error {
	if s.ledger == nil || r == nil {
		return nil
	}
	done, err := s.reviseLive(r)
	if done {
		s.checkpoint(true)
		return nil
	}
	if s.setAdrift(); r.everything || len(r.scanKeys) > 0 {
		s.ledger.scanned = ring.Place{}
	}
	return err
}

// reviseLive reports false if the ledger has to catch up instead.
func (s *Subscription) reviseLive(r *revision) (done bool, err error) {
	l := s.ledger
	if !l.live || r.everything {
		return false, nil
	}
	stale := false
	if done, err = s.withKeys(r.narrowed, func(tx *record.Tx) { stale = stale || l.pending[tx.ID] }); !done || stale {
		return false, err
	}
	// A transaction whose leaving nothing would report must not stay in the ledger's lists.
	if len(s.scanKeys()) == 0 {
		clear(l.silent)
	}
	if done, err = s.withKeys(r.named, func(tx *record.Tx) { delete(l.pending, tx.ID); s.matchUnconfirmed(tx) }); !done {
		return false, err
	}
	return s.scanMempool(r.scanKeys, func(*mempool.Tx) bool { return true })
}

// withKeys visits the mempool's transactions that have one of the keys, as searchMempool does.
func (s *Subscription) withKeys(keys []record.Fingerprint, visit func(*record.Tx)) (bool, error) {
	if len(keys) == 0 {
		return true, nil
	}
	has := digest.Filter(keys)
	return s.searchMempool(digest.NewQuery(slices.Values(keys)), func(txs []*mempool.Tx) error {
		for _, tx := range txs {
			if has(&tx.Tx) {
				visit(&tx.Tx)
			}
		}
		return nil
	})
}
