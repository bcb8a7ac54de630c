package subscription

import (
	"errors"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/edge-gateway/internal/ring"
	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/bip352"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

const (
	// maxScanKeys caps a stream's keys, since each costs a multiplication for every eligible transaction.
	maxScanKeys = 16
	// maxTargets caps those in one message, valid or not, before any curve work is done for them.
	maxTargets = 256
	// maxPaid bounds a scanMemo. Past it the memo starts again.
	maxPaid = 1024
)

// scanMemo spares a stream from scanning a transaction again when it confirms.
type scanMemo struct {
	// The present keys have scanned every transaction that entered the mempool after since.
	since record.Seq
	// paid has those that matched.
	paid map[chainhash.Hash]bool
}

// forgetScans is due whenever keys are added or records are skipped.
func (s *Subscription) forgetScans() { s.scans = scanMemo{since: s.place.Seq} }

func (s *Subscription) scanKeys() []*bip352.ScanKey {
	if s.set == nil {
		return nil
	}
	return s.set.ScanKeys()
}

// parseTargets adds the valid targets to p's items, which the caller must wipe.
func (s *Subscription) parseTargets(p *parsed, list string, targets []*eventsv1.SilentPaymentTarget) (*refusal, error) {
	if len(targets) > maxTargets {
		return overCap("scan keys", uint64(len(targets)), maxScanKeys), nil
	}
	for i, t := range targets {
		key, err := s.hub.cfg.Curve.NewScanKey(s.ctx, t.GetScanSecret(), t.GetSpendPubkey(), t.GetLabels())
		switch {
		case err == nil:
			p.items.ScanKeys = append(p.items.ScanKeys, key)
		case errors.Is(err, s.ctx.Err()):
			return nil, err
		default:
			p.skip(list, i, err.Error())
		}
	}
	return nil, nil
}

// wipeSecrets destroys those in a control message.
func wipeSecrets(c *eventsv1.SubscribeControl) {
	for _, targets := range [][]*eventsv1.SilentPaymentTarget{c.GetAddSilentPayments().GetTargets(), c.GetSetWatchSet().GetSilentPayments()} {
		for _, t := range targets {
			clear(t.GetScanSecret())
		}
	}
}

func (s *Subscription) addScanKeys(m *eventsv1.AddSilentPayments) (outcome, error) {
	p := s.parser()
	p.kind = eventsv1.WatchAddRejected_SILENT_PAYMENTS
	defer func() { p.items.Wipe() }()
	r, err := s.parseTargets(p, "targets", m.GetTargets())
	if err != nil {
		return outcome{}, err
	}
	if r != nil {
		return outcome{refused: s.rejectAdd(p.kind, r, watchset.Items{})}, nil
	}
	s.forgetScans()
	return s.add(p)
}

func (s *Subscription) removeScanKeys(ids [][]byte) outcome {
	p := s.parser()
	for i, id := range ids {
		if len(id) != len(bip352.KeyID{}) {
			p.skip("scan_pubkeys", i, "is not a 33-byte key")
		} else if s.set != nil && len(s.set.ScanKeys()) > 0 {
			s.edit(func() watchset.Delta { s.set.RemoveScanKey(bip352.KeyID(id)); return watchset.Delta{} })
		}
	}
	return outcome{skips: p.skips, revision: &revision{}}
}

func checkScanKeys(count int) *refusal {
	if count > maxScanKeys {
		return overCap("scan keys", uint64(count), maxScanKeys)
	}
	return nil
}

// scanEntered sends the silent payments of a transaction that has entered the mempool.
func (s *Subscription) scanEntered(entry *ring.Entry, item ring.Item) error {
	if len(s.scanKeys()) == 0 {
		return nil
	}
	tx := entry.Txs[item.TxStart:item.TxEnd]
	return s.scanTxs(tx, s.scanKeys(), s.matchContext(), func(msg *eventsv1.NodeEvent) {
		if s.scans.paid == nil {
			s.scans.paid = map[chainhash.Hash]bool{}
		}
		if s.scans.paid[tx[0].ID] = true; len(s.scans.paid) > maxPaid {
			s.scans = scanMemo{since: item.Seq}
		}
		s.emitSilent(msg)
	})
}

// scanConnected sends the silent payments of a block.
func (s *Subscription) scanConnected(entry *ring.Entry, item ring.Item, c watchset.Context, emit func(*eventsv1.NodeEvent)) error {
	if len(s.scanKeys()) == 0 {
		return nil
	}
	var txs []record.Tx
	for i := item.TxStart; i < item.TxEnd; i++ {
		if tx := &entry.Txs[i]; bip352.Candidate(tx) && (entry.Admitted(i) <= s.scans.since || s.scans.paid[tx.ID]) {
			txs = append(txs, *tx)
		}
	}
	if len(txs) > 0 {
		s.flush()
	}
	return s.scanTxs(txs, s.scanKeys(), c, emit)
}

func (s *Subscription) scanTxs(txs []record.Tx, keys []*bip352.ScanKey, c watchset.Context, emit func(*eventsv1.NodeEvent)) error {
	entries, err := s.hub.cfg.Curve.Entries(s.ctx, txs)
	if err != nil {
		return err
	}
	return s.scanEntries(entries, txs, keys, c, emit)
}

// scanEntries passes emit the matches of entries, whose transactions are among txs in the same
// order. A pastMatcher calls it too, so it uses nothing that belongs to the pump.
func (s *Subscription) scanEntries(entries []bip352.Entry, txs []record.Tx, keys []*bip352.ScanKey, c watchset.Context, emit func(*eventsv1.NodeEvent)) error {
	targets, owners := make([]bip352.Target, 0, len(entries)), make([]*record.Tx, 0, len(entries))
	for i := 0; i < len(txs) && len(targets) < len(entries); i++ {
		if e := entries[len(targets)]; e.Txid == txs[i].ID {
			targets, owners = append(targets, bip352.Target{Tweak: e.Tweak, Outputs: bip352.Outputs(&txs[i])}), append(owners, &txs[i])
		}
	}
	if len(targets) < len(entries) {
		return errors.New("a block's tweaks do not fit its transactions")
	}
	matches, err := s.hub.cfg.Curve.Scan(s.ctx, targets, keys)
	for _, m := range matches {
		id, tx := keys[m.Key].ID(), owners[m.Target]
		matched := &eventsv1.SilentPaymentMatched{
			ScanPubkey: id[:], Txid: tx.ID[:], Vout: m.Vout, OutputPubkey: m.Output.Key[:], Amount: m.Amount,
			Tweak: targets[m.Target].Tweak[:], K: m.K, HasLabel: m.HasLabel, Label: m.Label, Confirmed: c.Confirmed, Height: c.Height,
		}
		if c.RawTx {
			matched.RawTx = tx.Raw
		}
		emit(&eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_SilentPaymentMatched{SilentPaymentMatched: matched}})
	}
	return err
}
