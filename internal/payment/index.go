package payment

import (
	"maps"
	"slices"
	"sort"
)

type idSet map[ID]struct{}

// groups sorts payments by a key. No group is empty.
type groups[K comparable] map[K]idSet

func (g groups[K]) add(key K, id ID) {
	if g[key] == nil {
		g[key] = idSet{}
	}
	g[key][id] = struct{}{}
}

func (g groups[K]) remove(key K, id ID) {
	if delete(g[key], id); len(g[key]) == 0 {
		delete(g, key)
	}
}

// heightIndex finds the payments of the oldest or the newest blocks without passing the others.
type heightIndex struct {
	blocks  groups[uint32]
	heights []uint32 // the keys of blocks, sorted
}

func newHeightIndex() heightIndex { return heightIndex{blocks: groups[uint32]{}} }

func (x *heightIndex) add(height uint32, id ID) {
	if i, found := slices.BinarySearch(x.heights, height); !found {
		x.heights = slices.Insert(x.heights, i, height)
	}
	x.blocks.add(height, id)
}

func (x *heightIndex) remove(height uint32, id ID) {
	x.blocks.remove(height, id)
	i, found := slices.BinarySearch(x.heights, height)
	switch {
	case !found || x.blocks[height] != nil:
	case i == 0:
		x.heights = x.heights[1:] // the oldest block goes without moving the rest
	default:
		x.heights = slices.Delete(x.heights, i, i+1)
	}
}

// above returns the payments of the blocks above a height, which may be negative.
func (x *heightIndex) above(height int64) idSet { return x.gather(x.heights[x.countTo(height):]) }

// upTo returns those of the other blocks.
func (x *heightIndex) upTo(height int64) idSet { return x.gather(x.heights[:x.countTo(height)]) }

// countTo returns how many of the blocks are at or below a height.
func (x *heightIndex) countTo(height int64) int {
	return sort.Search(len(x.heights), func(i int) bool { return int64(x.heights[i]) > height })
}

func (x *heightIndex) gather(heights []uint32) idSet {
	ids := idSet{}
	for _, height := range heights {
		maps.Copy(ids, x.blocks[height])
	}
	return ids
}
