package addressindex

import (
	"slices"
	"sort"

	"github.com/satcast/satcast/internal/chain"
)

// serial numbers the blocks in the order in which they were indexed. Along one chain, it rises with the height.
type serial uint32

// outline says which serial each block of the indexed chain has. It never changes. It is stored as JSON.
type outline struct {
	Format  int           `json:"format"`
	Network chain.Network `json:"network"`
	// Runs rise in height without a gap. Each reorg starts one.
	Runs []run `json:"runs"`
	// Next is the first serial that no block has had.
	Next serial `json:"next"`
}

// run is some blocks whose serials rise in step with their heights. It is never empty.
type run struct {
	Height uint32 `json:"height"`
	Serial serial `json:"serial"`
	Blocks uint32 `json:"blocks"`
}

// first and height bound the indexed chain. While it is empty they are 1 and 0.
func (o *outline) first() uint32 {
	if len(o.Runs) == 0 {
		return 1
	}
	return o.Runs[0].Height
}

func (o *outline) height() uint32 {
	if len(o.Runs) == 0 {
		return 0
	}
	last := o.Runs[len(o.Runs)-1]
	return last.Height + last.Blocks - 1
}

// serialAt is for a height of the indexed chain.
func (o *outline) serialAt(height uint32) serial {
	r := o.Runs[sort.Search(len(o.Runs), func(i int) bool { return o.Runs[i].Height > height })-1]
	return r.Serial + serial(height-r.Height)
}

// heightOf reports false for a block that has left the chain.
func (o *outline) heightOf(s serial) (uint32, bool) {
	i := sort.Search(len(o.Runs), func(i int) bool { return o.Runs[i].Serial > s }) - 1
	if i < 0 {
		return 0, false
	}
	r := o.Runs[i]
	return r.Height + uint32(s-r.Serial), uint32(s-r.Serial) < r.Blocks
}

func (o *outline) emptied() *outline {
	return &outline{Format: o.Format, Network: o.Network, Next: o.Next}
}

// with returns the outline after that many new blocks, from a height that leaves no gap. They replace any
// that were there or above.
func (o *outline) with(from, blocks uint32) *outline {
	next := *o
	next.Next += serial(blocks)
	next.Runs = slices.DeleteFunc(slices.Clone(o.Runs), func(r run) bool { return r.Height >= from })
	if len(next.Runs) > 0 {
		last := &next.Runs[len(next.Runs)-1]
		if last.Blocks = from - last.Height; last.Serial+serial(last.Blocks) == o.Next {
			last.Blocks += blocks
			return &next
		}
	}
	next.Runs = append(next.Runs, run{from, o.Next, blocks})
	return &next
}
