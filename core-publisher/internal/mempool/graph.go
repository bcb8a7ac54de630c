package mempool

import (
	"cmp"
	"math"
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
)

// Entry is a transaction in the pool. Its exported fields never change once it has entered.
type Entry struct {
	source.Entered
	Weight int64
	VSize  int64  // from the adjusted weight, as in Core
	Height uint32 // the tip's, at admission

	sigOps int
	usage  int64
	dust   []uint32 // the outputs that every child must spend
	// tipBound is set if a shorter chain could forbid it: it spends a coinbase or has a lock.
	tipBound bool

	score feeRate // its place in the eviction queue
	slot  int
}

func (e *Entry) rate() feeRate { return feeRate{e.Fee, e.VSize} }

// adjustedWeight is the share of a block that it takes, in weight or in signature checks.
func (e *Entry) adjustedWeight() int64 { return max(e.Weight, int64(e.sigOps)*sigOpWeight) }

func (e *Entry) miningRate() feeRate { return feeRate{e.Fee, e.adjustedWeight()} }

func bySequence(a, b *Entry) int { return cmp.Compare(a.Sequence, b.Sequence) }

// graph relates entries by the outputs that they spend. It stores no links between them, so a
// parent that returns after its child, in a reorg, needs no repair.
type graph struct {
	byID     map[chainhash.Hash]*Entry
	spenders map[wire.OutPoint]*Entry
}

func newGraph() graph {
	return graph{map[chainhash.Hash]*Entry{}, map[wire.OutPoint]*Entry{}}
}

func (g graph) add(e *Entry) {
	g.byID[e.Tx.ID] = e
	for _, in := range e.Tx.Msg.TxIn {
		g.spenders[in.PreviousOutPoint] = e
	}
}

func (g graph) remove(e *Entry) {
	delete(g.byID, e.Tx.ID)
	for _, in := range e.Tx.Msg.TxIn {
		delete(g.spenders, in.PreviousOutPoint)
	}
}

// entrySet is entries in the order first added.
type entrySet struct {
	list []*Entry
	has  map[*Entry]bool
}

func (s *entrySet) add(entries ...*Entry) {
	for _, e := range entries {
		if e == nil || s.has[e] {
			continue
		}
		if s.has == nil {
			s.has = map[*Entry]bool{}
		}
		s.has[e] = true
		s.list = append(s.list, e)
	}
}

// Parents returns the entries that tx spends from.
func (g graph) Parents(tx *source.Tx) []*Entry {
	var found entrySet
	for _, in := range tx.Msg.TxIn {
		found.add(g.byID[in.PreviousOutPoint.Hash])
	}
	return found.list
}

// Children returns the entries that spend from tx.
func (g graph) Children(tx *source.Tx) []*Entry {
	var found entrySet
	for i := range tx.Msg.TxOut {
		found.add(g.spenders[wire.OutPoint{Hash: tx.ID, Index: uint32(i)}])
	}
	return found.list
}

// conflicts returns the entries that spend what tx spends.
func (g graph) conflicts(tx *source.Tx) []*Entry {
	var found entrySet
	for _, in := range tx.Msg.TxIn {
		found.add(g.spenders[in.PreviousOutPoint])
	}
	return found.list
}

// Ancestors returns the given entries and all that they descend from.
func (g graph) Ancestors(from ...*Entry) []*Entry { return walk(from, g.Parents).list }

// Descendants returns the given entries and all that descend from them.
func (g graph) Descendants(from ...*Entry) []*Entry { return walk(from, g.Children).list }

func (g graph) relatives(tx *source.Tx) []*Entry { return append(g.Parents(tx), g.Children(tx)...) }

// clusters returns the given entries and all that spending joins them to.
func (g graph) clusters(from ...*Entry) []*Entry { return walk(from, g.relatives).list }

func walk(from []*Entry, next func(*source.Tx) []*Entry) entrySet {
	return walkUpTo(math.MaxInt, from, next)
}

// walkUpTo stops once it has found more than limit.
func walkUpTo(limit int, from []*Entry, next func(*source.Tx) []*Entry) entrySet {
	var found entrySet
	found.add(from...)
	for i := 0; i < len(found.list) && len(found.list) <= limit; i++ {
		found.add(next(found.list[i].Tx)...)
	}
	return found
}

// addParentsFirst adds e to set, after those of its ancestors that neither set nor skip holds.
func (g graph) addParentsFirst(set *entrySet, e *Entry, skip map[*Entry]bool) {
	if set.has[e] || skip[e] {
		return
	}
	for _, parent := range g.Parents(e.Tx) {
		g.addParentsFirst(set, parent, skip)
	}
	set.add(e)
}

// Snapshot is the pool at one moment. Taking it only copies pointers; Index does the rest, and
// needs no lock.
type Snapshot struct {
	Entries []*Entry // in no order
	// Sequence is the number that the next change takes.
	Sequence uint64
}

// Listing is a Snapshot whose entries can be related to each other.
type Listing struct {
	graph
	// Entries is in order of arrival, except that parents come before their children.
	Entries []*Entry
}

// Index orders and relates the snapshot's entries.
func (s Snapshot) Index() Listing {
	g := newGraph()
	for _, e := range s.Entries {
		g.add(e)
	}
	var ordered entrySet
	for _, e := range slices.SortedFunc(slices.Values(s.Entries), bySequence) {
		g.addParentsFirst(&ordered, e, nil)
	}
	return Listing{g, ordered.list}
}

// Entered lists the snapshot as a source does, in Listing's order.
func (s Snapshot) Entered() (list []source.Entered) {
	for _, e := range s.Index().Entries {
		list = append(list, e.Entered)
	}
	return list
}
