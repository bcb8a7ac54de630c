package chain

import "cmp"

// RecentBlocks is how many of the chain's last blocks are searched for a transaction without an
// index. It is about a day's, and half of what a pruned Core always keeps.
const RecentBlocks = 144

// Coverage is how far a search has looked for the transactions that it did not find.
type Coverage struct {
	Extent Extent
	// Progress is how many recent blocks were read, for Unfinished. For PartOfIndex it is the percentage
	// of the chain's height that is indexed, so that a search is worth repeating at most 100 times.
	Progress uint32
}

// Extent is a kind of Coverage. Each goes further than the one before.
type Extent uint32

// The extents.
const (
	Unfinished  Extent = iota // not even all of the recent blocks
	RecentOnly                // the recent blocks; there is no index
	PartOfIndex               // those, and an index that is being built
	Exhaustive                // what was not found is not in the chain
)

// Compare is positive if c goes further than other.
func (c Coverage) Compare(other Coverage) int {
	return cmp.Or(cmp.Compare(c.Extent, other.Extent), cmp.Compare(c.Progress, other.Progress))
}

// Least returns the one of the two that goes less far.
func (c Coverage) Least(other Coverage) Coverage {
	if other.Compare(c) < 0 {
		return other
	}
	return c
}
