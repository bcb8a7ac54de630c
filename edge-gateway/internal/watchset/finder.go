package watchset

import (
	"hash/maphash"
	"iter"
	"slices"

	"github.com/satcast/satcast/internal/chain"
)

// place says where a scripthash is kept. It has placeBits.
type place uint64

const (
	placeBits = 40
	tagBits   = 64 - placeBits
	// A finder that has splitAt hashes spreads them over manyTables, so that growing one is always quick.
	splitAt, manyTables = 1 << 14, 256
)

// keeper has the hashes that a finder finds.
type keeper interface{ at(place) *chain.ScriptHash }

// finder is an index of scripthashes that are kept elsewhere. It takes 9 to 14 bytes for each, and has no pointers
// for the collector to follow. The zero finder is empty.
type finder struct {
	// seed is random, since clients choose the hashes, and since a table that is filled in the order of another would clog.
	seed   maphash.Seed
	tables []slotTable
	count  int
}

// slot is a hash's tag above its place. The tag is never 0, which marks a free slot.
type slot uint64

func newSlot(tag uint64, p place) slot { return slot(tag<<placeBits | uint64(p)) }
func (s slot) tag() uint64             { return uint64(s >> placeBits) }
func (s slot) place() place            { return place(s & (1<<placeBits - 1)) }

func (f *finder) tableOf(h chain.ScriptHash) (_ *slotTable, tag uint64) {
	sum := maphash.Comparable(f.seed, h)
	return &f.tables[sum&uint64(len(f.tables)-1)], sum>>placeBits | 1
}

// seek returns h's table and its slot there, which is -1 if it has none.
func (f *finder) seek(k keeper, h chain.ScriptHash) (*slotTable, int) {
	if f.count == 0 {
		return nil, -1
	}
	t, tag := f.tableOf(h)
	for i := t.home(tag); len(t.slots) > 0 && t.slots[i] != 0; i = t.after(i) {
		if t.slots[i].tag() == tag && *k.at(t.slots[i].place()) == h {
			return t, i
		}
	}
	return t, -1
}

func (f *finder) find(k keeper, h chain.ScriptHash) (_ place, found bool) {
	t, i := f.seek(k, h)
	if i < 0 {
		return 0, false
	}
	return t.slots[i].place(), true
}

// insert is for a hash that the finder lacks, and that k has at p.
func (f *finder) insert(k keeper, p place) {
	if f.tables == nil {
		*f = finder{seed: maphash.MakeSeed(), tables: make([]slotTable, 1)}
	} else if len(f.tables) == 1 && f.count == splitAt {
		old := *f
		*f = finder{seed: maphash.MakeSeed(), tables: make([]slotTable, manyTables)}
		for p := range old.all() {
			f.insert(k, p)
		}
	}
	t, tag := f.tableOf(*k.at(p))
	t.insert(newSlot(tag, p))
	f.count++
}

// move gives a hash that the finder has another place. It must still be at its old one.
func (f *finder) move(k keeper, h chain.ScriptHash, to place) {
	t, i := f.seek(k, h)
	t.slots[i] = newSlot(t.slots[i].tag(), to)
}

// remove is for a hash that the finder has.
func (f *finder) remove(k keeper, h chain.ScriptHash) {
	t, i := f.seek(k, h)
	t.free(i)
	f.count--
}

func (f *finder) all() iter.Seq[place] {
	return func(yield func(place) bool) {
		for _, t := range f.tables {
			for _, s := range t.slots {
				if s != 0 && !yield(s.place()) {
					return
				}
			}
		}
	}
}

func (f *finder) clone() finder {
	c := finder{f.seed, slices.Clone(f.tables), f.count}
	for i := range c.tables {
		c.tables[i].slots = slices.Clone(c.tables[i].slots)
	}
	return c
}

// slotTable has linear probing, and is at most 7/8 full. A slot's home follows from its tag, so moving it reads no hash.
type slotTable struct {
	slots []slot
	count int
}

func (t *slotTable) home(tag uint64) int { return int(tag * uint64(len(t.slots)) >> tagBits) }

func (t *slotTable) after(i int) int {
	if i++; i == len(t.slots) {
		return 0
	}
	return i
}

func (t *slotTable) insert(s slot) {
	if t.count++; 8*t.count > 7*len(t.slots) {
		old := t.slots
		t.slots = slices.Grow([]slot(nil), max(8, t.count*8/5))
		t.slots = t.slots[:cap(t.slots)] // the allocator has rounded it up
		for _, s := range old {
			if s != 0 {
				t.put(s)
			}
		}
	}
	t.put(s)
}

func (t *slotTable) put(s slot) {
	i := t.home(s.tag())
	for t.slots[i] != 0 {
		i = t.after(i)
	}
	t.slots[i] = s
}

// free empties a slot, and moves back those that had to pass it.
func (t *slotTable) free(hole int) {
	behind := func(from, i int) int { return (i - from + len(t.slots)) % len(t.slots) }
	for i := t.after(hole); t.slots[i] != 0; i = t.after(i) {
		if behind(t.home(t.slots[i].tag()), i) >= behind(hole, i) {
			t.slots[hole], hole = t.slots[i], i
		}
	}
	t.slots[hole] = 0
	t.count--
}
