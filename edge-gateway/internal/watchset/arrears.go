package watchset

import (
	"math"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/bip352"
	"github.com/satcast/satcast/internal/chain"
)

// itemID names a watched item. It is a chain.ScriptHash, a wire.OutPoint, a txid, a Prefix or a bip352.KeyID.
type itemID any

// arrears has, for items whose past matches were asked for, the first height of those. An entry goes with its item.
type arrears struct {
	due map[itemID]uint32
	// unassured were sent outside any promise, so they fall due again at an Assure.
	unassured map[itemID]uint32
}

func owe(debts *map[itemID]uint32, id itemID, from uint32) {
	if *debts == nil {
		*debts = map[itemID]uint32{}
	}
	if earlier, owed := (*debts)[id]; !owed || from < earlier {
		(*debts)[id] = from
	}
}

func (a *arrears) len() int { return len(a.due) + len(a.unassured) }

// forgive is generic so that a set without arrears does not pay for making an itemID.
func forgive[ID any](a *arrears, id ID) {
	if a.len() > 0 {
		delete(a.due, id)
		delete(a.unassured, id)
	}
}

// OwePast notes that the matches of watched items are due from a height on.
func (s *Set) OwePast(items Items, from uint32) {
	due := &s.arrears.due
	for _, script := range items.Scripts {
		owe(due, script.Hash, from)
	}
	for _, o := range items.Outpoints {
		owe(due, o, from)
	}
	for _, txid := range items.Txids() {
		owe(due, txid, from)
	}
	for _, p := range items.Prefixes {
		owe(due, p, from)
	}
	for _, key := range items.ScanKeys {
		owe(due, key.ID(), from)
	}
}

// OwePastOf is OwePast for scripts of a window.
func (s *Set) OwePastOf(scripts []Derived, from uint32) {
	for _, script := range scripts {
		owe(&s.arrears.due, script.Hash, from)
	}
}

// InArrears reports whether any item's past is due.
func (s *Set) InArrears() bool { return len(s.arrears.due) > 0 }

// Arrears returns the items that are owed a block up to tip, as a set for matching alone that must be
// wiped, and the first of those blocks. That is above tip if there is none.
func (s *Set) Arrears(tip uint32) (items *Set, from uint32) {
	items, from = New(s.maxPrefixBits), math.MaxUint32
	for id, height := range s.arrears.due {
		if height <= tip {
			s.copyTo(items, id)
			from = min(from, height)
		}
	}
	return items, from
}

// Owes reports whether a match of the Arrears is due, at that height. Their items may start at different ones.
func (s *Set) Owes(match Match, height uint32) bool {
	var id itemID
	switch m := match.(type) {
	case ScriptMatch:
		id = m.Coin().ScriptHash
	case OutpointMatch:
		id = m.Tx.Outpoints[m.Input]
	case TxidMatch:
		id = m.Tx.ID
	case PrefixMatch:
		id = m.Prefix
	case SilentMatch:
		id = m.Key
	}
	return s.arrears.due[id] <= height
}

// Repaid notes that the Arrears have been sent, under the assured promise or outside it.
func (s *Set) Repaid(assured bool) {
	if !assured {
		for id, from := range s.arrears.due {
			owe(&s.arrears.unassured, id, from)
		}
	}
	s.arrears.due = nil
}

// Assure makes all that was told outside the promise due again: items' pasts, and descriptors' ranges.
func (s *Set) Assure() {
	for id, from := range s.arrears.unassured {
		owe(&s.arrears.due, id, from)
	}
	s.arrears.unassured = nil
	for descriptor := range s.extensions {
		s.changedRanges.add(descriptor)
	}
}

// inheritArrears takes over those of an old set, for the items that both have.
func (s *Set) inheritArrears(old *Set) {
	for id, from := range old.arrears.due {
		if s.has(id) {
			owe(&s.arrears.due, id, from)
		}
	}
	for id, from := range old.arrears.unassured {
		if s.has(id) {
			owe(&s.arrears.unassured, id, from)
		}
	}
}

func (s *Set) has(id itemID) bool {
	switch id := id.(type) {
	case chain.ScriptHash:
		return s.scripts.has(id)
	case wire.OutPoint:
		return s.outpoints.has(id)
	case chainhash.Hash:
		return s.txs.has(id)
	case Prefix:
		return s.prefixes.has(id)
	}
	return s.hasScanKey(id.(bip352.KeyID))
}

// Only returns some of the watched scripts, as a set for matching alone.
func (s *Set) Only(scripts []Derived) *Set {
	part := New(s.maxPrefixBits)
	for _, script := range scripts {
		s.copyTo(part, script.Hash)
	}
	return part
}

// copyTo makes part match a watched item as s does.
func (s *Set) copyTo(part *Set, id itemID) {
	switch id := id.(type) {
	case chain.ScriptHash:
		s.scripts.copyTo(part.scripts, id)
		if floor := s.floors[id]; floor > 0 {
			part.floors[id] = floor
		}
	case wire.OutPoint:
		part.outpoints.add(id)
	case chainhash.Hash:
		part.txs[id] = &tracked{lifecycle: s.HasLifecycle(id)}
	case Prefix:
		part.Add(Items{Prefixes: []Prefix{id}})
	case bip352.KeyID:
		part.addScanKeys([]*bip352.ScanKey{s.scanKeys[s.findScanKey(id)]})
	}
}
