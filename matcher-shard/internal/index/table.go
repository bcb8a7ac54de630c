package index

import (
	"math/bits"
	"math/rand/v2"

	"github.com/satcast/satcast/internal/record"
)

const (
	minSlots = 16
	// slotsPerWord gives the filter a byte for each slot, which lets about 2% of absent keys through.
	slotsPerWord = 8
)

// table is an open-addressed hash table with linear probing, behind a filter. It holds no pointers, so
// the garbage collector never scans it, and it stays between 4/7 and 4/5 full as it grows: 16 to 23
// bytes a key.
type table struct {
	seed   uint64 // random, since clients choose the keys
	filter filter
	keys   []record.Fingerprint // 0 marks a free slot
	values []Watcher
	count  int
	stale  int // deleted keys that the filter still has
}

func newTable() table {
	t := table{seed: rand.Uint64()}
	t.rebuild()
	return t
}

func (t *table) home(key record.Fingerprint) int {
	high, low := bits.Mul64(uint64(key)^t.seed, 0x9e3779b97f4a7c15)
	slot, _ := bits.Mul64((high^low)*0xd6e8feb86659fd93, uint64(len(t.keys)))
	return int(slot)
}

func (t *table) after(slot int) int {
	if slot++; slot == len(t.keys) {
		return 0
	}
	return slot
}

// find returns the key's slot, or else the free one where it would go.
func (t *table) find(key record.Fingerprint) (slot int, found bool) {
	for slot = t.home(key); t.keys[slot] != 0; slot = t.after(slot) {
		if t.keys[slot] == key {
			return slot, true
		}
	}
	return slot, false
}

// insert adds a key that is absent.
func (t *table) insert(key record.Fingerprint, value Watcher) {
	if t.count++; t.count*5 > len(t.keys)*4 {
		t.rebuild()
	}
	t.put(key, value)
}

func (t *table) put(key record.Fingerprint, value Watcher) {
	slot, _ := t.find(key)
	t.keys[slot], t.values[slot] = key, value
	t.filter.add(key)
}

// delete frees a slot, moving back the keys that probed past it.
func (t *table) delete(hole int) {
	distance := func(from, to int) int { return (to - from + len(t.keys)) % len(t.keys) }
	for slot := t.after(hole); t.keys[slot] != 0; slot = t.after(slot) {
		if distance(t.home(t.keys[slot]), slot) >= distance(hole, slot) {
			t.keys[hole], t.values[hole] = t.keys[slot], t.values[slot]
			hole = slot
		}
	}
	t.keys[hole] = 0
	t.count--
	// A filter cannot forget, so a new one is made before it fills up. That also shrinks the table.
	if t.stale++; t.stale*4 > len(t.keys) {
		// Keys that left in slot order leave the rest at one end, too many for that end of a smaller table.
		t.seed = rand.Uint64()
		t.rebuild()
	}
}

// rebuild sizes the table and its filter for count keys.
func (t *table) rebuild() {
	keys, values := t.keys, t.values
	size := max(minSlots, t.count*7/4)
	t.keys, t.values = make([]record.Fingerprint, size), make([]Watcher, size)
	t.filter, t.stale = make(filter, size/slotsPerWord), 0
	for i, key := range keys {
		if key != 0 {
			t.put(key, values[i])
		}
	}
}
