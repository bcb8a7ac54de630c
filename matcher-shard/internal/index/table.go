package index

import (
	"math/bits"

	"github.com/satcast/satcast/internal/record"
)

const minSlots = 16

// table is an open-addressed hash table with linear probing. It holds no pointers, so the garbage
// collector never scans it, and it stays between half and three quarters full as it grows:
// 16 to 24 bytes a key.
type table struct {
	seed   uint64               // random, since clients choose the keys
	keys   []record.Fingerprint // 0 marks a free slot
	values []Watcher
	count  int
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
	if len(t.keys) == 0 {
		return 0, false
	}
	for slot = t.home(key); t.keys[slot] != 0; slot = t.after(slot) {
		if t.keys[slot] == key {
			return slot, true
		}
	}
	return slot, false
}

// insert adds a key that is absent.
func (t *table) insert(key record.Fingerprint, value Watcher) {
	if t.count++; t.count*4 > len(t.keys)*3 {
		t.resize()
	}
	slot, _ := t.find(key)
	t.keys[slot], t.values[slot] = key, value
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
	if t.count--; t.count*8 < len(t.keys) && len(t.keys) > minSlots {
		t.resize()
	}
}

func (t *table) resize() {
	keys, values := t.keys, t.values
	size := max(minSlots, t.count*2)
	t.keys, t.values = make([]record.Fingerprint, size), make([]Watcher, size)
	for i, key := range keys {
		if key != 0 {
			slot, _ := t.find(key)
			t.keys[slot], t.values[slot] = key, values[i]
		}
	}
}
