package mempool

import (
	"math/bits"
	"slices"
)

// diagram is the groups in which a miner would take some entries, the best fee rate first. Laid
// end to end, they draw the fees that a block of each size could earn.
type diagram []feeRate

// diagramOf takes whole clusters.
func diagramOf(entries []*Entry) (d diagram) {
	g := newGraph()
	for _, e := range entries {
		g.add(e)
	}
	var seen entrySet
	for _, e := range entries {
		if !seen.has[e] {
			cluster := g.clusters(e)
			seen.add(cluster...)
			d = append(d, chunk(g, cluster)...)
		}
	}
	slices.SortFunc(d, func(a, b feeRate) int { return b.compare(a) })
	return d
}

// members is a set of a cluster's entries, by their positions.
type members uint64

const _ = members(1 << (MaxCluster - 1)) // a cluster fits

// chunk takes the entry that pays best with its ancestors, again and again, and merges each group
// into the one before it if it pays more. Core searches further, and may find a better order.
func chunk(g graph, cluster []*Entry) (chunks diagram) {
	var ordered entrySet
	for _, e := range cluster {
		g.addParentsFirst(&ordered, e, nil)
	}
	ancestry := make([]members, len(cluster))
	var left members
	for i, e := range ordered.list {
		ancestry[i], left = 1<<i, left|1<<i
		for _, parent := range g.Parents(e.Tx) {
			ancestry[i] |= ancestry[slices.Index(ordered.list, parent)]
		}
	}
	for left != 0 {
		var best feeRate
		var taken members
		for i, group := range ancestry {
			if left&(1<<i) == 0 {
				continue
			}
			var rate feeRate
			for rest := group & left; rest != 0; rest &= rest - 1 {
				rate = rate.plus(ordered.list[bits.TrailingZeros64(uint64(rest))].rate())
			}
			if taken == 0 || rate.compare(best) > 0 {
				best, taken = rate, group
			}
		}
		left &^= taken
		for len(chunks) > 0 && best.compare(chunks[len(chunks)-1]) > 0 {
			best, chunks = best.plus(chunks[len(chunks)-1]), chunks[:len(chunks)-1]
		}
		chunks = append(chunks, best)
	}
	return chunks
}

// covers reports whether d earns at least as much as other at every size. Both curves are concave,
// so it is enough to look at other's corners.
func (d diagram) covers(other diagram) bool {
	var corner, passed feeRate
	for _, group := range other {
		corner = corner.plus(group)
		for len(d) > 0 && passed.vsize+d[0].vsize <= corner.vsize {
			passed, d = passed.plus(d[0]), d[1:]
		}
		gap := feeRate{corner.fee - passed.fee, corner.vsize - passed.vsize}
		if gap.fee > 0 && (len(d) == 0 || d[0].compare(gap) < 0) {
			return false
		}
	}
	return true
}
