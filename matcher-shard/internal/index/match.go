package index

import (
	"math/bits"

	"github.com/satcast/satcast/internal/record"
)

// batchSize is how many keys go through each step of Match before the next step.
const batchSize = 512

// Match calls hit for each watcher of each of a record's keys, and of a script's prefixes, in the
// order of the keys.
//
// A look-up waits for main memory, in the filter and again in the table. The processor can wait for many
// reads at once, if they are close together and no branch depends on them. So the keys go in batches,
// through loops that do little but read.
func (x *Index) Match(keys []record.Fingerprint, hit func(key int, w Watcher)) {
	var at int
	found := func(w Watcher) { hit(at, w) }
	var passed [batchSize]uint16
	for start := 0; start < len(keys); start += batchSize {
		part := keys[start:min(start+batchSize, len(keys))]
		candidates := x.sift(part, &passed)
		x.warm(part, candidates)
		for _, i := range candidates {
			at = start + int(i)
			x.lookUp(keys[at], found)
			for lengths := x.prefixLengths; lengths != 0 && keys[at].IsScript(); lengths &= lengths - 1 {
				x.lookUp(keys[at].Prefix(uint8(bits.TrailingZeros64(lengths))), found)
			}
		}
	}
}

// sift returns the places of the keys that may match: those that pass their filter, or all of them while
// any prefix is watched.
func (x *Index) sift(keys []record.Fingerprint, passed *[batchSize]uint16) []uint16 {
	var words [batchSize]*uint64
	var masks [batchSize]uint64
	for i, key := range keys {
		words[i], masks[i] = x.table(key).filter.place(key)
	}
	n, prefixed := 0, oneIf(x.prefixLengths != 0)
	for i, mask := range masks[:len(keys)] {
		passed[n] = uint16(i)
		n += oneIf(*words[i]&mask == mask) | prefixed
	}
	return passed[:n]
}

// warm brings the candidates' slots into the cache.
func (x *Index) warm(keys []record.Fingerprint, candidates []uint16) {
	for _, i := range candidates {
		t := x.table(keys[i])
		slot := t.home(keys[i])
		x.warmed += uint64(t.keys[slot]) + uint64(t.values[slot])
	}
}
