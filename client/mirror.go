package client

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
)

// chunkSize is the most items in one control. Each add costs a rate token, so chunks are large,
// but even one of the longest addresses stays under gRPC's usual 4 MiB.
const chunkSize = 32_768

// kind is as wide as the field after it, since a map hashes a key without padding in one go.
type kind uint32

const (
	kindScript kind = iota
	kindOutpoint
	kindTransaction
	kindAlarm
	kindDescriptor
	kindPrefix
	kindScanKey
)

// key is an item's identity, as the server sees it.
type key struct {
	kind   kind
	number uint32
	hash   [32]byte
}

// entry is one version of an item. Versions are told apart by their pointers.
type entry struct {
	key  key
	item Item
	// class separates items of one kind that cannot share a control, or of which the server might
	// refuse only some.
	class string
	// fallback is the window to go back to if this one is refused.
	fallback *entry
}

// public returns the item as the caller added it.
func (e *entry) public() Item {
	if w, ok := e.item.(walletWindow); ok {
		return Wallet{Descriptor: w.Text}
	}
	return e.item
}

// entriesOf checks every item. allow says which the stream takes.
func entriesOf(items []Item, allow func(Item) error) ([]*entry, error) {
	entries := make([]*entry, len(items))
	for i, item := range items {
		if item == nil {
			return nil, fmt.Errorf("item %d is nil", i)
		}
		e, err := item.entry()
		if err == nil {
			err = allow(e.item)
		}
		if err != nil && len(items) > 1 {
			return nil, fmt.Errorf("item %d: %w", i, err)
		} else if err != nil {
			return nil, err
		}
		entries[i] = e
	}
	return entries, nil
}

// mirror holds what the caller wants watched and what the server has acknowledged, and works out
// the controls between the two. It does no I/O and no locking.
type mirror struct {
	want, have map[key]*entry
	// dirty has the keys that were edited since the last plan. Edits of one key take one place.
	dirty map[key]bool
	// spared has the keys that were edited since a loader began, and is nil if none has.
	spared map[key]bool
}

func newMirror() mirror {
	return mirror{want: map[key]*entry{}, have: map[key]*entry{}, dirty: map[key]bool{}}
}

// put reports whether anything changed.
func (m *mirror) put(e *entry) bool {
	m.spare(e.key)
	old := m.want[e.key]
	if old != nil && reflect.DeepEqual(old.item, e.item) {
		return false
	}
	if old != nil && e.key.kind == kindDescriptor {
		// Of the windows before this one, the newest and the oldest are kept.
		if old.fallback != nil {
			old.fallback = cmp.Or(old.fallback.fallback, old.fallback)
		}
		e.fallback = old
	}
	m.want[e.key], m.dirty[e.key] = e, true
	return true
}

func (m *mirror) remove(k key) {
	m.spare(k)
	if m.want[k] != nil {
		delete(m.want, k)
		m.dirty[k] = true
	}
}

func (m *mirror) spare(k key) {
	if m.spared != nil {
		m.spared[k] = true
	}
}

// merged returns a loader's entries with the edits made since it began, since it may have read its
// source before them.
func (m *mirror) merged(loaded []*entry) []*entry {
	loaded = slices.DeleteFunc(slices.Clone(loaded), func(e *entry) bool { return m.spared[e.key] })
	for k := range m.spared {
		if e := m.want[k]; e != nil {
			loaded = append(loaded, e)
		}
	}
	return loaded
}

// adopt makes a loader's entries, merged, the wanted ones.
func (m *mirror) adopt(loaded []*entry) {
	m.want, m.dirty, m.spared = index(m.merged(loaded)), m.spared, nil
}

func index(entries []*entry) map[key]*entry {
	byKey := make(map[key]*entry, len(entries))
	for _, e := range entries {
		byKey[e.key] = e
	}
	return byKey
}

// restart is for a new stream, which watches nothing.
func (m *mirror) restart() {
	m.have, m.dirty = make(map[key]*entry, len(m.want)), make(map[key]bool, len(m.want))
	for k := range m.want {
		m.dirty[k] = true
	}
}

// chunk is the entries of one control.
type chunk struct {
	remove  bool
	entries []*entry
}

// group is what the entries of one control have in common.
type group struct {
	remove bool
	kind   kind
	class  string
}

// plan takes the edits so far, and returns the controls that carry them out.
func (m *mirror) plan() []chunk {
	groups, overlap := map[group][]*entry{}, false
	for k := range m.dirty {
		if want, have := m.want[k], m.have[k]; want != have {
			e := cmp.Or(want, have)
			g := group{want == nil, k.kind, e.class}
			groups[g], overlap = append(groups[g], e), overlap || k.kind == kindDescriptor
		}
	}
	m.dirty = map[key]bool{}
	return chunksOf(groups, overlap)
}

// again returns the adds that repeat those of the keys that are still wanted, once the server has them all.
func (m *mirror) again(keys []key) (_ []chunk, ready bool) {
	groups := map[group][]*entry{}
	for _, k := range keys {
		if want := m.want[k]; want != nil && m.have[k] != want {
			return nil, false
		} else if want != nil {
			g := group{false, k.kind, want.class}
			groups[g] = append(groups[g], want)
		}
	}
	return chunksOf(groups, false), true
}

// chunksOf is told whether any of the entries is a descriptor.
func chunksOf(groups map[group][]*entry, overlap bool) (chunks []chunk) {
	// Removals go first, to free their quota. But a script may be passing to or from a descriptor,
	// and must then not be unwatched in between.
	rank := func(g group) int {
		if g.remove != overlap {
			return 0
		}
		return 1
	}
	for _, g := range slices.SortedFunc(maps.Keys(groups), func(a, b group) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(a.kind, b.kind), cmp.Compare(a.class, b.class))
	}) {
		size := chunkSize
		if g.kind == kindDescriptor || g.kind == kindScanKey {
			size = 1
		}
		for entries := range slices.Chunk(groups[g], size) {
			chunks = append(chunks, chunk{g.remove, entries})
		}
	}
	return chunks
}

// current returns what is still to do of a planned chunk. An entry that was edited since is left to
// the next plan, unless it is an add that can stay in this control with its new settings.
func (m *mirror) current(c chunk) chunk {
	now := chunk{remove: c.remove}
	for _, e := range c.entries {
		want, have := m.want[e.key], m.have[e.key]
		switch {
		case c.remove && want == nil && have != nil:
			now.entries = append(now.entries, e)
		case !c.remove && want != nil && want != have && want.class == e.class:
			now.entries = append(now.entries, want)
		}
	}
	return now
}

// applied records the server's acknowledgement.
func (m *mirror) applied(c chunk) {
	for _, e := range c.entries {
		if c.remove {
			delete(m.have, e.key)
			continue
		}
		// Later windows now fall back to this one, rather than to the one before it.
		for later := m.want[e.key]; e.fallback != nil && later != nil && later != e; later = later.fallback {
			if later.fallback == e.fallback {
				later.fallback = e
			}
		}
		m.have[e.key], e.fallback = e, nil
	}
}

// refused gives up the entries of an add, and returns those that the caller has lost by it.
func (m *mirror) refused(c chunk) (lost []*entry) {
	for _, e := range c.entries {
		switch want := m.want[e.key]; {
		case m.have[e.key] != nil && e.key.kind != kindDescriptor:
			m.have[e.key] = e // what is watched already takes its new settings even so
		case want == e && e.fallback != nil:
			m.want[e.key], m.dirty[e.key], lost = e.fallback, true, append(lost, e)
		case want == e:
			delete(m.want, e.key)
			m.dirty[e.key], lost = true, append(lost, e)
		default: // removed or replaced meanwhile
			for ; want != nil; want = want.fallback {
				if want.fallback == e {
					want.fallback = e.fallback
				}
			}
		}
	}
	return lost
}

// expired records that the server has ended a watch by itself. A newer version is still to be sent.
func (m *mirror) expired(k key) {
	if m.want[k] == m.have[k] {
		delete(m.want, k)
	}
	delete(m.have, k)
}
