// Package index maps key fingerprints to the watchers that want them.
package index

import "github.com/satcast/satcast/internal/record"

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

	gone   func(Watcher) bool
	forgot func(w Watcher, pairs int)
	sweep  sweep

	warmed uint64 // keeps the compiler from dropping the reads of warm
}

// New returns an empty index. It may drop the pairs of a watcher for which gone is true, and tells
// forgot when it does. Until then they match. Such a watcher must be given no more.
func New(gone func(Watcher) bool, forgot func(w Watcher, pairs int)) *Index {
	x := &Index{shared: map[record.Fingerprint]map[Watcher]uint32{}, gone: gone, forgot: forgot}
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
		if x.gone(first) {
			// A gateway that registers anew brings the same keys, and sharing each would take ten times the memory.
			t.values[slot] = w
			x.forgot(first, 1)
			return
		}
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
	switch t.values[slot] {
	case w:
		x.delete(t, slot)
	case several:
		watchers := x.shared[key]
		if watchers[w] == 0 {
			return false
		}
		if watchers[w]--; watchers[w] == 0 {
			delete(watchers, w)
		}
		x.unshare(t, slot)
	default:
		return false
	}
	return true
}

func (x *Index) delete(t *table, slot int) {
	x.countPrefix(t.keys[slot], -1)
	t.delete(slot)
}

// unshare frees a shared fingerprint's map once it has one pair left, or none.
func (x *Index) unshare(t *table, slot int) {
	key := t.keys[slot]
	switch watchers := x.shared[key]; len(watchers) {
	case 0:
		delete(x.shared, key)
		x.delete(t, slot)
	case 1:
		for w, pairs := range watchers {
			if pairs == 1 {
				delete(x.shared, key)
				t.values[slot] = w
			}
		}
	}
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
