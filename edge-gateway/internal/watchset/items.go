package watchset

import (
	"encoding/binary"
	"hash/maphash"
	"iter"
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/bip352"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
)

// Items are watches as a client names them. They may repeat.
type Items struct {
	Scripts    []Script
	Outpoints  []wire.OutPoint
	Lifecycles []Lifecycle
	Alarms     []Alarm
	Prefixes   []Prefix
	ScanKeys   []*bip352.ScanKey
}

// Keys returns the fingerprints of the items that can match a transaction.
func (items Items) Keys() (keys []record.Fingerprint) {
	for _, script := range items.Scripts {
		keys = append(keys, record.ScriptFingerprint(script.Hash))
	}
	for _, o := range items.Outpoints {
		keys = append(keys, record.OutpointFingerprint(o))
	}
	for _, l := range items.Lifecycles {
		keys = append(keys, record.TxFingerprint(l.Txid))
	}
	for _, p := range items.Prefixes {
		keys = append(keys, p.fingerprint())
	}
	return keys
}

// Len counts the items, repeats included.
func (items Items) Len() int {
	return len(items.Scripts) + len(items.Outpoints) + len(items.Lifecycles) + len(items.Alarms) + len(items.Prefixes) + len(items.ScanKeys)
}

// Parts yields the items in order, at most n at a time.
func (items Items) Parts(n int) iter.Seq[Items] {
	return func(yield func(Items) bool) {
		for rest := items; rest.Len() > 0; {
			room := n
			part := Items{
				Scripts: take(&rest.Scripts, &room), Outpoints: take(&rest.Outpoints, &room), Lifecycles: take(&rest.Lifecycles, &room),
				Alarms: take(&rest.Alarms, &room), Prefixes: take(&rest.Prefixes, &room), ScanKeys: take(&rest.ScanKeys, &room),
			}
			if !yield(part) {
				return
			}
		}
	}
}

func take[T any](list *[]T, room *int) []T {
	taken := (*list)[:min(len(*list), *room)]
	*list, *room = (*list)[len(taken):], *room-len(taken)
	return taken
}

// Txids returns the transactions that the items name.
func (items Items) Txids() (txids []chainhash.Hash) {
	for _, l := range items.Lifecycles {
		txids = append(txids, l.Txid)
	}
	for _, a := range items.Alarms {
		txids = append(txids, a.Txid)
	}
	return txids
}

// Script watches payments to a script and spends from it, of at least Floor satoshis.
type Script struct {
	Hash  chain.ScriptHash
	Floor uint64
}

// Lifecycle follows a transaction until it has AutoClose confirmations, or with 0 for ever.
type Lifecycle struct {
	Txid      chainhash.Hash
	AutoClose uint32
}

// Alarm fires once, when a transaction has Depth confirmations. Depth is at least 1.
type Alarm struct {
	Txid  chainhash.Hash
	Depth uint32
}

// Prefix watches every script whose hash starts with certain bits.
type Prefix struct {
	leading uint32 // the spare bits are zero
	bits    uint8
}

// NewPrefix returns the first bits of hash, from 1 to record.MaxPrefixBits.
func NewPrefix(hash chain.ScriptHash, bits uint8) Prefix {
	return Prefix{binary.BigEndian.Uint32(hash[:]) &^ (^uint32(0) >> bits), bits}
}

// Bits returns the prefix's length.
func (p Prefix) Bits() uint8 { return p.bits }

// Bytes returns as many as its bits need.
func (p Prefix) Bytes() []byte { return binary.BigEndian.AppendUint32(nil, p.leading)[:(p.bits+7)/8] }

func (p Prefix) fingerprint() record.Fingerprint {
	return (record.Fingerprint(p.leading) << 32).Prefix(p.bits)
}

// Window is a descriptor's range of scripts. It never changes.
type Window struct {
	Descriptor      string
	Start, GapLimit uint32
	// Ranged is false for a descriptor that has only one index.
	Ranged  bool
	Scripts []Derived
}

// Len returns how many scripts the window has. It may be nil.
func (w *Window) Len() int {
	if w == nil {
		return 0
	}
	return len(w.Scripts)
}

// Keys returns the fingerprints of the window's scripts, but for those at indexes that another window,
// of the same descriptor, has too. Either may be nil.
func (w *Window) Keys(but *Window) (keys []record.Fingerprint) {
	if w == nil {
		return nil
	}
	shared := members[Derived]{}
	for i := 0; but != nil && i < len(but.Scripts); i++ {
		shared.add(but.Scripts[i])
	}
	for _, script := range w.Scripts {
		if !shared.has(script) {
			keys = append(keys, record.ScriptFingerprint(script.Hash))
		}
	}
	return keys
}

// Derived is a script and its place in a descriptor.
type Derived struct {
	Hash          chain.ScriptHash
	Branch, Index uint32
}

// Size measures watches in the two ways that they are limited.
type Size struct {
	// Entries counts each script once, however many descriptors derive it.
	Entries uint64
	// Units is the quota: one for each entry, but more for a coarse prefix.
	Units uint64
}

// maxPriceBits caps a prefix's price at 256 units.
const maxPriceBits = 8

// price doubles with each bit by which a prefix is shorter than the longest allowed.
func (s *Set) price(bits uint8) uint64 { return 1 << min(s.maxPrefixBits-bits, maxPriceBits) }

// Cost returns the size of distinct items.
func (s *Set) Cost(items Items) Size {
	plain := uint64(len(items.Scripts) + len(items.Outpoints) + len(items.Lifecycles) + len(items.Alarms) + len(items.ScanKeys))
	size := Size{Entries: plain + uint64(len(items.Prefixes)), Units: plain}
	for _, p := range items.Prefixes {
		size.Units += s.price(p.bits)
	}
	return size
}

// Split separates the items that would be new, each once, from those that are already watched.
// It calls step before each item. Fresh may share memory with items.
func (s *Set) Split(items Items, step func()) (fresh, held Items) {
	fresh.Scripts, held.Scripts = split(items.Scripts, func(i Script) chain.ScriptHash { return i.Hash }, s.scripts.has, step)
	fresh.Outpoints, held.Outpoints = split(items.Outpoints, itself, s.outpoints.has, step)
	fresh.Lifecycles, held.Lifecycles = split(items.Lifecycles, func(i Lifecycle) chainhash.Hash { return i.Txid }, s.HasLifecycle, step)
	fresh.Alarms, held.Alarms = split(items.Alarms, itself, s.hasAlarm, step)
	fresh.Prefixes, held.Prefixes = split(items.Prefixes, itself, s.prefixes.has, step)
	fresh.ScanKeys, held.ScanKeys = split(items.ScanKeys, (*bip352.ScanKey).ID, s.hasScanKey, step)
	return fresh, held
}

// Raising returns the fingerprints of the watched scripts whose floors the items would raise.
func (s *Set) Raising(items Items) (keys []record.Fingerprint) {
	for _, script := range items.Scripts {
		if script.Floor > s.floors[script.Hash] && s.scripts.has(script.Hash) {
			keys = append(keys, record.ScriptFingerprint(script.Hash))
		}
	}
	return keys
}

// split runs before an add is known to be allowed, so it takes 8 bytes an item where a map would take 70.
func split[Item any, Key comparable](items []Item, key func(Item) Key, has func(Key) bool, step func()) (fresh, held []Item) {
	seen, seed := make([]uint32, 2*len(items)), maphash.MakeSeed() // an open table of indexes into items, from 1
	for i, item := range items {
		step()
		k := key(item)
		if has(k) {
			held = append(held, item)
			continue
		}
		slot := maphash.Comparable(seed, k) % uint64(len(seen))
		for seen[slot] != 0 && key(items[seen[slot]-1]) != k {
			slot = (slot + 1) % uint64(len(seen))
		}
		if seen[slot] != 0 {
			continue
		}
		seen[slot] = uint32(i) + 1
		if len(fresh) == i {
			fresh = slices.Clip(items[:i+1])
		} else {
			fresh = append(fresh, item)
		}
	}
	return fresh, held
}

func itself[T any](v T) T { return v }
