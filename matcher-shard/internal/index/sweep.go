package index

import (
	"slices"

	"github.com/satcast/satcast/internal/record"
)

// sweep is a place in a round of the tables.
type sweep struct {
	next int // the table after the one in hand
	// left is a copy of the slots still to be searched. In the table itself, any change can move a key past the place.
	left []record.Fingerprint
}

// Sweep drops the pairs of watchers that are gone from the next few slots. It goes round and round the
// index, whatever changes between calls. Each slot and each watcher of a shared fingerprint counts as
// one entry, and it stops at the first fingerprint that takes it to that many.
func (x *Index) Sweep(entries int) {
	for s := &x.sweep; entries > 0; s.left = s.left[1:] {
		if len(s.left) == 0 {
			s.left, s.next = slices.Clone(x.tables[s.next].keys), (s.next+1)%len(x.tables)
		}
		if entries--; s.left[0] != 0 {
			entries -= x.sweepKey(s.left[0])
		}
	}
}

// EndSweep frees what Sweep keeps between calls.
func (x *Index) EndSweep() { x.sweep.left = nil }

// sweepKey returns how many watchers shared the fingerprint.
func (x *Index) sweepKey(key record.Fingerprint) (shared int) {
	t := x.table(key)
	slot, found := t.find(key)
	if !found {
		return 0
	}
	if w := t.values[slot]; w != several {
		if x.gone(w) {
			x.delete(t, slot)
			x.forgot(w, 1)
		}
		return 0
	}
	watchers := x.shared[key]
	shared = len(watchers)
	for w, pairs := range watchers {
		if x.gone(w) {
			delete(watchers, w)
			x.forgot(w, int(pairs))
		}
	}
	x.unshare(t, slot)
	return shared
}
