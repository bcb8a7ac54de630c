// Package index maps key fingerprints to the watchers that want them.
package index

import (
	"math/bits"

	"github.com/satcast/satcast/internal/record"
)

// Watcher is the caller's number for whoever watches a key. It is below MaxUint32.
type Watcher uint32

// several stands in a table for a fingerprint whose watchers are in Index.shared.
const several = ^Watcher(0)

// Index counts (fingerprint, watcher) pairs, because two keys of one watcher may share a
// fingerprint and removing one must leave the other watched. It is not safe for concurrent use.
type Index struct {
	// Tables for each partition keep a resize short, and its spare memory small. Scripts have the
	// second half to themselves, so that txids and outpoints are not sought among millions of them.
	tables [2 * record.Partitions]table
	shared map[record.Fingerprint]map[Watcher]uint32

	prefixes      [64]int // distinct prefixes of each length
	prefixLengths uint64  // bit n is set while prefixes[n] > 0
}

// New returns an empty index.
func New() *Index {
	x := &Index{shared: map[record.Fingerprint]map[Watcher]uint32{}}
	for i := range x.tables {
		x.tables[i] = newTable()
	}
	return x
}

// Size returns how many distinct fingerprints the index has, and in how many partitions.
func (x *Index) Size() (keys, partitions int) {
	for i := range record.Partitions {
		count := x.tables[i].count + x.tables[record.Partitions+i].count
		keys += count
		partitions += min(count, 1)
	}
	return keys, partitions
}

func (x *Index) table(key record.Fingerprint) *table {
	return &x.tables[oneIf(key.IsScript())*record.Partitions+int(key.Partition())]
}

// oneIf compiles to no branch.
func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}

// Add counts a pair once more.
func (x *Index) Add(key record.Fingerprint, w Watcher) {
	t := x.table(key)
	slot, found := t.find(key)
	if !found {
		t.insert(key, w)
		x.countPrefix(key, +1)
		return
	}
	if first := t.values[slot]; first != several {
		x.shared[key] = map[Watcher]uint32{first: 1}
		t.values[slot] = several
	}
	x.shared[key][w]++
}

// Remove counts a pair once less, and reports whether it was there.
func (x *Index) Remove(key record.Fingerprint, w Watcher) bool {
	t := x.table(key)
	slot, found := t.find(key)
	if !found {
		return false
	}
	if t.values[slot] == several {
		watchers := x.shared[key]
		if watchers[w] == 0 {
			return false
		}
		if watchers[w]--; watchers[w] == 0 {
			delete(watchers, w)
		}
		if len(watchers) > 0 {
			return true
		}
		delete(x.shared, key)
	} else if t.values[slot] != w {
		return false
	}
	t.delete(slot)
	x.countPrefix(key, -1)
	return true
}

// RemoveWatchers removes every pair of the watchers for which gone is true. It reads the whole index.
func (x *Index) RemoveWatchers(gone func(Watcher) bool) {
	type pair struct {
		key record.Fingerprint
		w   Watcher
	}
	var doomed []pair
	for i := range x.tables {
		doomed = doomed[:0]
		for _, key := range x.tables[i].keys {
			if key != 0 {
				x.lookUp(key, func(w Watcher) {
					if gone(w) {
						doomed = append(doomed, pair{key, w})
					}
				})
			}
		}
		for _, p := range doomed {
			for x.Remove(p.key, p.w) {
			}
		}
	}
}

// Match calls hit for each watcher of each of a record's keys, and of a script's prefixes, in the
// order of the keys.
func (x *Index) Match(keys []record.Fingerprint, hit func(key int, w Watcher)) {
	var at int
	found := func(w Watcher) { hit(at, w) }
	var buf [batchSize]uint16
	for start := 0; start < len(keys); start += batchSize {
		for _, i := range x.candidates(keys[start:min(start+batchSize, len(keys))], &buf) {
			at = start + int(i)
			x.lookUp(keys[at], found)
			for lengths := x.prefixLengths; lengths != 0 && keys[at].IsScript(); lengths &= lengths - 1 {
				x.lookUp(keys[at].Prefix(uint8(bits.TrailingZeros64(lengths))), found)
			}
		}
	}
}

// batchSize is how many keys are put through the filters before any is looked up.
const batchSize = 1024

// candidates returns the places of the keys that may match. Nearly all of a block's keys miss, and each
// filter is a read from main memory. No branch depends on one, so the reads overlap.
func (x *Index) candidates(keys []record.Fingerprint, buf *[batchSize]uint16) []uint16 {
	n, prefixed := 0, oneIf(x.prefixLengths != 0)
	for i, key := range keys {
		t := x.table(key)
		buf[n] = uint16(i)
		n += oneIf(t.filter.mayHave(t.hash(key))) | prefixed
	}
	return buf[:n]
}

func (x *Index) lookUp(key record.Fingerprint, hit func(Watcher)) {
	t := x.table(key)
	slot, found := t.find(key)
	if !found {
		return
	}
	if w := t.values[slot]; w != several {
		hit(w)
		return
	}
	for w := range x.shared[key] {
		hit(w)
	}
}

func (x *Index) countPrefix(key record.Fingerprint, delta int) {
	length := key.PrefixBits()
	if length == 0 {
		return
	}
	x.prefixLengths &^= 1 << length
	if x.prefixes[length] += delta; x.prefixes[length] > 0 {
		x.prefixLengths |= 1 << length
	}
}
