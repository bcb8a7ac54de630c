package payment

import (
	"maps"
	"slices"
)

// Settle returns what there is to report at a tip. Call it only once the book has every match of
// the chain up to there, and of the mempool.
func (b *Book) Settle(tip uint32) (reports []Report) {
	again := idSet{}
	b.changes = Changes{Tip: tip}
	for id := range b.due(tip) {
		r, isNews := b.review(id, tip)
		if isNews {
			reports = append(reports, r)
		}
		switch {
		case r.Status == Withdrawn:
			b.forget(id)
		case r.Status == Final && r.Confirmations-b.required > Memory:
			b.forgotten = max(b.forgotten, r.Height)
			b.drop(id)
			b.forget(id)
		case r.Reason != "":
			b.note(r)
			again[id] = struct{}{} // a snapshot has the reason only until the next Settle
		default:
			b.note(r)
		}
	}
	b.tip, b.changed, b.retracted = &tip, again, map[Hash]Retraction{}

	slices.SortFunc(reports, compare)
	for i := range reports {
		b.seq++
		reports[i].Seq = b.seq
	}
	b.changes.Seq, b.changes.Forgotten = b.seq, b.forgotten
	return reports
}

// due returns the payments that may stand otherwise at this tip than at the last: those that have
// changed, those short of final at either tip, and those that pass out of Memory.
func (b *Book) due(tip uint32) idSet {
	lower := tip
	if b.tip != nil {
		lower = min(tip, *b.tip)
	}
	ids := maps.Clone(b.changed)
	maps.Copy(ids, b.confirmed.above(heightWith(int64(b.required), lower)))
	maps.Copy(ids, b.rewards.above(heightWith(maturity, lower)))
	maps.Copy(ids, b.confirmed.upTo(heightWith(int64(b.required)+Memory+1, tip)))
	return ids
}

// heightWith returns the height of the block that has that many confirmations. On a short chain it is negative.
func heightWith(confirmations int64, tip uint32) int64 { return int64(tip) + 1 - confirmations }

// review returns how a payment stands, and whether that has to be reported.
func (b *Book) review(id ID, tip uint32) (r Report, isNews bool) {
	old := b.lastReport(id)
	p, held := b.held[id]
	if !held {
		return b.withdrawal(old), b.Reported(id)
	}
	r = b.standing(p, old, tip)
	moved := r.BlockHash != old.BlockHash
	isNews = r.Status != old.Status || moved || r.Status == Confirming && r.Confirmations != old.Confirmations
	if isNews && old.Height != 0 && (moved || r.Confirmations < old.Confirmations) {
		r.Reason = Reorg
	}
	return r, isNews
}

// lastReport returns how a payment stood at the last Settle, or the zero Report. It counts the
// confirmations anew, since Settle passes over the payments that stay final.
func (b *Book) lastReport(id ID) Report {
	r := b.reported[id]
	if b.tip != nil {
		r.countFrom(*b.tip)
	}
	return r
}

func (b *Book) standing(p Payment, old Report, tip uint32) Report {
	r := Report{Status: Pending, Payment: p}
	if p.Height != 0 {
		r.Status, r.Confirmations = Confirming, tip-p.Height+1
	}
	required := p.Required(b.required)
	if old.Status == Final && old.BlockHash == p.BlockHash && old.Confirmations <= r.Confirmations {
		required = b.required // a snapshot may have a young reward as final, and only a reorg takes that back
	}
	if r.Confirmations >= required {
		r.Status = Final
	}
	return r
}

func (b *Book) withdrawal(old Report) Report {
	r := Report{Status: Withdrawn, Payment: old.Payment, Reason: Missing}
	r.Height, r.BlockHash, r.BlockTime = 0, Hash{}, 0
	if retraction, retracted := b.retracted[old.Txid]; retracted {
		r.Reason, r.ReplacedBy = retraction.Reason, retraction.ReplacedBy
	} else if old.Height != 0 {
		r.Reason = Reorg
	}
	return r
}
