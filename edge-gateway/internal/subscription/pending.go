package subscription

import (
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/edge-gateway/internal/digest"
	"github.com/satcast/satcast/edge-gateway/internal/mempool"
	"github.com/satcast/satcast/edge-gateway/internal/ring"
	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/bip352"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// The unconfirmed half of a ledger. Whatever is sent for it must later be confirmed, retracted or rewound.

// matchUnconfirmed sends a mempool transaction's matches by the keys that shards watch.
func (s *Subscription) matchUnconfirmed(tx *record.Tx) {
	s.set.Match([]*record.Tx{tx}, s.matchContext(), func(msg *eventsv1.NodeEvent) {
		if l := s.ledger; l != nil {
			l.pending[tx.ID], l.changed, l.rewound = true, true, false
		}
		s.emit(msg)
	})
}

// emitSilent sends an unconfirmed silent payment.
func (s *Subscription) emitSilent(msg *eventsv1.NodeEvent) {
	if l := s.ledger; l != nil {
		l.silent[chainhash.Hash(msg.GetSilentPaymentMatched().Txid)], l.changed, l.rewound = true, true, false
	}
	s.emit(msg)
}

// followLeave retracts a transaction that an event takes out of the mempool unmined.
func (s *Subscription) followLeave(entry *ring.Entry, item ring.Item) {
	l, m := s.ledger, item.Msg.GetMempool()
	if !s.live() || len(l.pending)+len(l.silent) == 0 || m == nil || m.GetEnter() != nil {
		return
	}
	txid := entry.MempoolTxid(item)
	if (l.pending[txid] || l.silent[txid]) && m.GetLeaveConfirmed() == nil {
		l.changed = true
		s.emit(watchset.Retraction(txid, m))
	}
	delete(l.pending, txid)
	delete(l.silent, txid)
}

// searchMempool visits, in batches, what the query finds at the stream's place. It reports false if
// the gateway does not have the mempool of that place.
func (s *Subscription) searchMempool(q digest.Query, visit func([]*mempool.Tx) error) (bool, error) {
	search := mempool.Search{At: s.place, Query: q}
	for held := s.hub.mempool.Holds(s.place); !search.Done() || !held; {
		var txs []*mempool.Tx
		err := onPool(s.ctx, s.hub.searchers, func() error {
			txs, held = s.hub.mempool.Next(&search)
			return nil
		})
		if err != nil || !held {
			return false, err
		}
		if err := visit(txs); err != nil {
			return false, err
		}
	}
	return true, nil
}

// tellMempool sends all of the mempool's matches to a client that has none.
func (s *Subscription) tellMempool() (done bool, err error) {
	l := s.ledger
	if !s.hub.mempool.Holds(s.place) {
		return false, nil
	}
	paid, scanned := l.silent, l.scanned
	l.pending, l.silent, l.scanned = map[chainhash.Hash]bool{}, map[chainhash.Hash]bool{}, ring.Place{}
	done, err = s.searchMempool(digest.NewQuery(s.set.Keys()), func(txs []*mempool.Tx) error {
		for _, tx := range txs {
			s.matchUnconfirmed(&tx.Tx)
		}
		return nil
	})
	if !done {
		return false, err
	}
	return s.scanMempool(s.set.ScanKeys(), func(tx *mempool.Tx) bool {
		return scanned.Era != s.place.Era || tx.Entered > scanned.Seq || paid[tx.ID]
	})
}

// scanMempool sends the silent payments to keys, among the transactions that are wanted.
func (s *Subscription) scanMempool(keys []*bip352.ScanKey, wanted func(*mempool.Tx) bool) (bool, error) {
	if len(keys) == 0 {
		return true, nil
	}
	progress := time.Now()
	return s.searchMempool(digest.All, func(txs []*mempool.Tx) error {
		var candidates []record.Tx
		for _, tx := range txs {
			if wanted(tx) && bip352.Candidate(&tx.Tx) {
				candidates = append(candidates, tx.Tx)
			}
		}
		if time.Since(progress) > progressInterval {
			s.checkpoint(false)
			s.flush()
			progress = time.Now()
		}
		return s.scanTxs(candidates, keys, s.matchContext(), s.emitSilent)
	})
}
