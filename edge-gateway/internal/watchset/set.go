// Package watchset holds one client's exact watches, and matches transactions against them. It does
// no I/O, and knows no wire format. Live delivery, catch-ups and rescans share it, so they cannot disagree.
package watchset

import (
	"iter"
	"maps"
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/bip352"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
)

// Set is a watch-set. It may be read concurrently, but not while it changes.
type Set struct {
	maxPrefixBits uint8

	scripts *scripts
	floors  map[chain.ScriptHash]uint64 // only those above 0
	windows map[string]*Window
	// extensions and changedRanges are by descriptor, and each has a window.
	extensions    map[string]*Extension
	changedRanges members[string]

	outpoints members[wire.OutPoint]

	prefixes     members[Prefix]
	prefixCounts [record.MaxPrefixBits + 1]uint64 // by length

	txs        keyed[chainhash.Hash, *tracked]
	lifecycles uint64
	alarms     uint64
	// confirmed has the block of each tracked transaction that is known to be in the chain.
	confirmed map[chainhash.Hash]chain.BlockRef
	// Of the tracked transactions, the sought may be in the chain though no search has found them, and
	// the owed are to be matched in their block once that is known.
	sought, owed members[chainhash.Hash]

	scanKeys []*bip352.ScanKey

	arrears arrears
}

// Origin is a descriptor's claim on a script.
type Origin struct {
	Descriptor    string
	Branch, Index uint32
}

// New returns an empty set, whose prefixes are priced against the longest that it will be given.
func New(maxPrefixBits uint8) *Set {
	return &Set{
		maxPrefixBits: maxPrefixBits,
		scripts:       &scripts{},
		floors:        map[chain.ScriptHash]uint64{},
		windows:       map[string]*Window{},
		extensions:    map[string]*Extension{},
		changedRanges: members[string]{},
		outpoints:     members[wire.OutPoint]{},
		prefixes:      members[Prefix]{},
		txs:           map[chainhash.Hash]*tracked{},
		confirmed:     map[chainhash.Hash]chain.BlockRef{},
		sought:        members[chainhash.Hash]{},
		owed:          members[chainhash.Hash]{},
	}
}

// Size measures the set.
func (s *Set) Size() Size {
	plain := uint64(s.scripts.len()+len(s.outpoints)+len(s.scanKeys)) + s.lifecycles + s.alarms
	size := Size{Entries: plain + uint64(len(s.prefixes)), Units: plain}
	for bits, count := range s.prefixCounts[:s.maxPrefixBits+1] {
		size.Units += count * s.price(uint8(bits))
	}
	return size
}

// Delta is a change to the keys that shards must watch.
type Delta struct{ Added, Removed []record.Fingerprint }

// Keys yields one fingerprint for each script, outpoint, prefix and transaction.
func (s *Set) Keys() iter.Seq[record.Fingerprint] {
	return func(yield func(record.Fingerprint) bool) {
		_ = yieldKeys(s.scripts.all(), record.ScriptFingerprint, yield) &&
			yieldKeys(s.outpoints.all(), record.OutpointFingerprint, yield) &&
			yieldKeys(s.prefixes.all(), Prefix.fingerprint, yield) &&
			yieldKeys(s.txs.all(), record.TxFingerprint, yield)
	}
}

func yieldKeys[K any](keys iter.Seq[K], fingerprint func(K) record.Fingerprint, yield func(record.Fingerprint) bool) bool {
	for k := range keys {
		if !yield(fingerprint(k)) {
			return false
		}
	}
	return true
}

// Add watches items. One that is already watched takes the new floor, auto-close depth or labels.
func (s *Set) Add(items Items) (d Delta) {
	for _, script := range items.Scripts {
		if s.scripts.add(script.Hash) {
			d.Added = append(d.Added, record.ScriptFingerprint(script.Hash))
		}
		delete(s.floors, script.Hash)
		if script.Floor > 0 {
			s.floors[script.Hash] = script.Floor
		}
	}
	for _, o := range items.Outpoints {
		if s.outpoints.add(o) {
			d.Added = append(d.Added, record.OutpointFingerprint(o))
		}
	}
	for _, p := range items.Prefixes {
		if s.prefixes.add(p) {
			s.prefixCounts[p.bits]++
			d.Added = append(d.Added, p.fingerprint())
		}
	}
	s.addTxs(items, &d)
	s.addScanKeys(items.ScanKeys)
	return d
}

// Remove stops watching items. A script that a descriptor derives stays, without its floor.
func (s *Set) Remove(items Items) (d Delta) {
	for _, script := range items.Scripts {
		delete(s.floors, script.Hash)
		if s.scripts.remove(script.Hash) {
			s.droppedScript(script.Hash, &d)
		}
	}
	for _, o := range items.Outpoints {
		if s.outpoints.remove(o) {
			forgive(&s.arrears, o)
			d.Removed = append(d.Removed, record.OutpointFingerprint(o))
		}
	}
	for _, p := range items.Prefixes {
		if s.prefixes.remove(p) {
			forgive(&s.arrears, p)
			s.prefixCounts[p.bits]--
			d.Removed = append(d.Removed, p.fingerprint())
		}
	}
	s.removeTxs(items, &d)
	return d
}

func (s *Set) droppedScript(h chain.ScriptHash, d *Delta) {
	forgive(&s.arrears, h)
	d.Removed = append(d.Removed, record.ScriptFingerprint(h))
}

// Window returns a descriptor's window, or nil.
func (s *Set) Window(descriptor string) *Window { return s.windows[descriptor] }

// Descriptors returns how many descriptors have a window.
func (s *Set) Descriptors() int { return len(s.windows) }

// WindowChange counts the scripts that the set would gain and lose by a window.
func (s *Set) WindowChange(w *Window) (gained, lost uint64) {
	counted := members[chain.ScriptHash]{}
	for _, script := range w.Scripts {
		if counted.add(script.Hash) && !s.scripts.has(script.Hash) {
			gained++
		}
	}
	if old := s.windows[w.Descriptor]; old != nil {
		another := func(o Origin) bool { return o.Descriptor != w.Descriptor }
		for _, script := range old.Scripts {
			if h := script.Hash; counted.add(h) && !s.scripts.direct.has(h) && !slices.ContainsFunc(s.scripts.derived.origins(h), another) {
				lost++
			}
		}
	}
	return gained, lost
}

// SetWindow gives a descriptor a new window, or with nil none. Scripts that are in both the old
// and the new one stay registered throughout.
func (s *Set) SetWindow(descriptor string, w *Window) (d Delta) {
	added, dropped := s.scripts.replaceWindow(s.windows[descriptor], w)
	d.Added = added
	for _, h := range dropped {
		s.droppedScript(h, &d)
	}
	if s.windows[descriptor] = w; w == nil {
		delete(s.windows, descriptor)
		s.Extend(descriptor, 0, 0)
	}
	return d
}

// Become turns the set into target, which may then only be wiped. It returns how many entries
// were in both; those stay registered throughout.
func (s *Set) Become(target *Set) (d Delta, unchanged uint64) {
	unchanged = compare(s.scripts, target.scripts, record.ScriptFingerprint, &d) +
		compare(s.outpoints, target.outpoints, record.OutpointFingerprint, &d) +
		compare(s.prefixes, target.prefixes, Prefix.fingerprint, &d)
	compare(s.txs, target.txs, record.TxFingerprint, &d)
	for txid, next := range target.txs {
		if old := s.txs[txid]; old != nil {
			unchanged += old.shared(next)
		}
		if block, ok := s.confirmed[txid]; ok {
			target.confirmed[txid] = block
		}
	}
	for _, key := range s.scanKeys {
		if target.hasScanKey(key.ID()) {
			unchanged++
		}
	}
	target.inheritArrears(s)
	for descriptor, x := range target.extensions {
		x.inherit(s.extensions[descriptor])
	}
	s.Wipe()
	*s, target.scanKeys = *target, nil
	return d, unchanged
}

type collection[K any] interface {
	has(K) bool
	all() iter.Seq[K]
}

func compare[K any](old, next collection[K], fingerprint func(K) record.Fingerprint, d *Delta) (shared uint64) {
	for k := range old.all() {
		if next.has(k) {
			shared++
		} else {
			d.Removed = append(d.Removed, fingerprint(k))
		}
	}
	for k := range next.all() {
		if !old.has(k) {
			d.Added = append(d.Added, fingerprint(k))
		}
	}
	return shared
}

// Snapshot returns a copy for matching alone, to be wiped after it. It leaves out depth alarms, which a rescan ignores.
func (s *Set) Snapshot() *Set {
	c := &Set{
		maxPrefixBits: s.maxPrefixBits,
		scripts:       s.scripts.clone(), floors: maps.Clone(s.floors),
		outpoints: maps.Clone(s.outpoints), prefixes: maps.Clone(s.prefixes), prefixCounts: s.prefixCounts,
		txs: map[chainhash.Hash]*tracked{}, lifecycles: s.lifecycles,
	}
	for txid, t := range s.txs {
		if t.lifecycle {
			c.txs[txid] = &tracked{lifecycle: true}
		}
	}
	c.addScanKeys(s.scanKeys)
	return c
}

// Scannable reports whether a rescan could match anything.
func (s *Set) Scannable() bool { return s.Size().Entries > s.alarms }
