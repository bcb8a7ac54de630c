package payment

import (
	"maps"
	"reflect"
	"slices"
)

// Changes is what one Settle did to a book's Snapshot. A payment that has only gained or lost
// confirmations is not among them, since those follow from the tip.
type Changes struct {
	Tip       uint32   `json:"tip"`
	Seq       uint64   `json:"seq"`
	Forgotten uint32   `json:"forgotten"`
	Put       []Report `json:"put,omitempty"`
	Dropped   []ID     `json:"dropped,omitempty"`
}

// Changes returns those of the last Settle. Before a book's first, its Snapshot may already differ
// from the one that it was made from.
func (b *Book) Changes() Changes { return b.changes }

func (b *Book) note(r Report) {
	old := b.reported[r.ID]
	if old.Confirmations = r.Confirmations; !reflect.DeepEqual(old, r) {
		b.changes.Put = append(b.changes.Put, r)
	}
	b.reported[r.ID] = r
}

func (b *Book) forget(id ID) {
	if b.Reported(id) {
		b.changes.Dropped = append(b.changes.Dropped, id)
		delete(b.reported, id)
	}
}

// After returns the snapshot that the changes lead to.
func (s Snapshot) After(changes ...Changes) Snapshot {
	if len(changes) == 0 {
		return s
	}
	payments := make(map[ID]Report, len(s.Payments))
	for _, r := range s.Payments {
		payments[r.ID] = r
	}
	for _, c := range changes {
		for _, r := range c.Put {
			payments[r.ID] = r
		}
		for _, id := range c.Dropped {
			delete(payments, id)
		}
	}
	last := changes[len(changes)-1]
	s = Snapshot{Seq: last.Seq, Forgotten: last.Forgotten, Payments: slices.SortedFunc(maps.Values(payments), compare)}
	for i := range s.Payments {
		s.Payments[i].countFrom(last.Tip)
	}
	return s
}

func (r *Report) countFrom(tip uint32) {
	if r.Height != 0 {
		r.Confirmations = tip - r.Height + 1
	}
}
