package control

import (
	"context"
	"time"

	"github.com/satcast/satcast/edge-gateway/internal/watchset"
)

// add watches all of a message's new items or none. Those that are watched already take their new
// floor, auto-close depth or labels either way. With a height, all of them are owed their past.
func (e *Editor) add(ctx context.Context, p *parsed, from *uint32) (Outcome, error) {
	fresh, held := e.set.Split(p.items, func() { e.turn.Spend(ctx, lookUpCost) })
	r, err := e.admitAdd(ctx, p, fresh, from)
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
	e.change(ctx, applied, e.set.Add)
	o.Revision.ScanKeys = e.set.ScanKeys()[known:]
	if r == nil && from != nil {
		for part := range applied.Parts(partItems) {
			e.turn.Spend(ctx, time.Duration(part.Len())*changeCost)
			e.set.OwePast(part, *from)
		}
	}
	return o, nil
}

func (e *Editor) admitAdd(ctx context.Context, p *parsed, fresh watchset.Items, from *uint32) (*refusal, error) {
	if p.malformed != nil {
		return malformed(p.malformed), nil
	}
	if r, err := e.checkFrom(ctx, from); r != nil || err != nil {
		return r, err
	}
	cost, bytes := e.set.Cost(fresh), fresh.Bytes()
	if from != nil {
		bytes += watchset.ArrearsBytes(p.items.Len())
	}
	if r := checkScanKeys(len(e.set.ScanKeys()) + len(fresh.ScanKeys)); r != nil || cost.Entries == 0 && from == nil {
		return r, nil
	}
	return e.charge(ctx, e.set.Size().Entries+cost.Entries, cost.Units, bytes)
}

func (e *Editor) remove(ctx context.Context, p *parsed) Outcome {
	if p.malformed != nil {
		return Outcome{Refused: p.malformed, Skips: p.Skips}
	}
	e.change(ctx, p.items, e.set.Remove)
	return Outcome{Skips: p.Skips, Revision: &watchset.Revision{Named: p.items.Keys()}}
}
