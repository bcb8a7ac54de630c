package control

import (
	"context"
	"errors"

	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/edge-gateway/internal/watchset"
)

// add watches all of a message's new items or none. Those that are watched already take their new
// floor, auto-close depth or labels either way.
func (e *Editor) add(ctx context.Context, p *parsed) (Outcome, error) {
	fresh, held := e.set.Split(p.items)
	r, err := e.admitAdd(ctx, p, fresh)
	if err != nil {
		return Outcome{}, err
	}
	o, applied := Outcome{}, p.items
	if r != nil {
		o, applied = r.ofAdd(p.kind, fresh), held
	}
	o.Skips = p.Skips
	if p.floorsUnreadable {
		return o, nil
	}
	o.Revision = &watchset.Revision{
		Named: applied.Keys(), Narrowed: e.set.Raising(applied), Txids: applied.Txids(),
		Everything: len(held.ScanKeys) > 0, // such a key may lose labels
	}
	known := len(e.set.ScanKeys())
	e.commit(ctx, func() watchset.Delta { return e.set.Add(applied) })
	o.Revision.ScanKeys = e.set.ScanKeys()[known:]
	return o, nil
}

func (e *Editor) admitAdd(ctx context.Context, p *parsed, fresh watchset.Items) (*refusal, error) {
	if p.malformed != nil {
		return malformed(p.malformed), nil
	}
	cost := e.set.Cost(fresh)
	if r := checkScanKeys(len(e.set.ScanKeys()) + len(fresh.ScanKeys)); r != nil || cost.Entries == 0 {
		return r, nil
	}
	return e.charge(ctx, e.set.Size().Entries+cost.Entries, cost.Units)
}

func (e *Editor) remove(ctx context.Context, p *parsed) Outcome {
	if p.malformed != nil {
		return Outcome{Refused: p.malformed, Skips: p.Skips}
	}
	e.Remove(ctx, p.items)
	return Outcome{Skips: p.Skips, Revision: &watchset.Revision{Named: p.items.Keys()}}
}

// charge makes an add's checks, in the protocol's order, and takes its units. The add would bring
// the set to that many entries.
func (e *Editor) charge(ctx context.Context, entries, units uint64) (*refusal, error) {
	// A set can be over a soft cap, and a slide that makes it no larger must still pass.
	size := e.set.Size()
	exempt := entries <= size.Entries || e.limit.Soft && size.Entries < e.limit.Entries
	if r := e.checkEntries(entries); r != nil && !exempt {
		return r, nil
	}
	if wait := e.session.Spend(ctx); wait > 0 {
		return rateLimited(wait), nil
	}
	if !e.session.CanWatch() {
		return permissionDenied(), nil
	}
	return e.hold(ctx, size.Units+units, units)
}

// checkEntries refuses a set of that many entries if it is over the cap.
func (e *Editor) checkEntries(entries uint64) *refusal {
	if limit := e.limit.Entries; limit != 0 && entries > limit {
		return overCap("entries", entries, limit)
	}
	return nil
}

// hold raises the client's units to total, or refuses, naming required.
func (e *Editor) hold(ctx context.Context, total, required uint64) (*refusal, error) {
	err := e.session.Hold(ctx, total)
	if over, ok := errors.AsType[*tenant.QuotaError](err); ok {
		return overQuota(required, over), nil
	}
	return nil, err
}
