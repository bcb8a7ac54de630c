package subscription

import (
	"errors"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/edge-gateway/internal/watchset"
)

// add watches all of a message's new items or none. Those that are watched already take their new
// floor, auto-close depth or labels either way.
func (s *Subscription) add(p *parsed) (outcome, error) {
	set := s.watches()
	fresh, held := set.Split(p.items)
	var r *refusal
	if cost := set.Cost(fresh); p.malformed != nil {
		r = malformed(p.malformed)
	} else if r = checkScanKeys(len(set.ScanKeys()) + len(fresh.ScanKeys)); r == nil && cost.Entries > 0 {
		var err error
		if r, err = s.charge(set.Size().Entries+cost.Entries, cost.Units); err != nil {
			return outcome{}, err
		}
	}

	o, applied := outcome{skips: p.skips}, p.items
	if r != nil {
		applied = held
	}
	if !p.floorsUnknown {
		// A scan key that is held already may lose labels.
		o.revision = &revision{named: applied.Keys(), narrowed: set.Raising(applied), everything: len(held.ScanKeys) > 0}
		known := len(set.ScanKeys())
		s.edit(func() watchset.Delta { return set.Add(applied) })
		o.revision.scanKeys = set.ScanKeys()[known:]
	}
	if r != nil {
		o.refused = s.rejectAdd(p.kind, r, fresh)
	}
	o.txids = txidsOf(applied)
	return o, nil
}

func (s *Subscription) remove(p *parsed) outcome {
	if p.malformed != nil {
		return outcome{refused: p.malformed, skips: p.skips}
	}
	s.edit(func() watchset.Delta { return s.set.Remove(p.items) })
	return outcome{skips: p.skips, revision: &revision{named: p.items.Keys()}}
}

// charge makes an add's checks, in the protocol's order, and takes its units. The add would bring
// the set to that many entries.
func (s *Subscription) charge(entries, units uint64) (*refusal, error) {
	// On WebSocket, as in satd, a set that is under the cap takes any one add. So the set can be
	// over the cap, and a slide that makes it no larger must still pass.
	size := s.set.Size().Entries
	exempt := entries <= size || s.transport == WebSocket && size < s.req.MaxEntries
	if r := s.checkEntries(entries); r != nil && !exempt {
		return r, nil
	}
	if wait := s.session.Spend(s.ctx); wait > 0 {
		return rateLimited(wait), nil
	}
	if !s.session.CanWatch() {
		return permissionDenied(), nil
	}
	return s.hold(s.set.Size().Units+units, units)
}

// checkEntries refuses a set of that many entries if it is over the stream's cap.
func (s *Subscription) checkEntries(entries uint64) *refusal {
	if limit := s.req.MaxEntries; limit != 0 && entries > limit {
		return overCap("entries", entries, limit)
	}
	return nil
}

// hold raises the stream's units to total, or refuses, naming required.
func (s *Subscription) hold(total, required uint64) (*refusal, error) {
	err := s.session.Hold(s.ctx, total)
	if over, ok := errors.AsType[*tenant.QuotaError](err); ok {
		return overQuota(required, over), nil
	}
	return nil, err
}

func txidsOf(items watchset.Items) []chainhash.Hash {
	var txids []chainhash.Hash
	for _, l := range items.Lifecycles {
		txids = append(txids, l.Txid)
	}
	for _, a := range items.Alarms {
		txids = append(txids, a.Txid)
	}
	return txids
}
