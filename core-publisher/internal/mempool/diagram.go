package mempool

// diagram is the chunks in which a miner would take some entries, the best fee rate first. Laid
// end to end, they draw the fees that a block of each weight could earn.
type diagram []feeRate

// diagramOf takes whole clusters.
func diagramOf(entries []*Entry) (d diagram) {
	for _, c := range chunksOf(entries) {
		d = append(d, c.rate)
	}
	return d
}

// covers reports whether d earns at least as much as other at every size. Both curves are concave,
// so it is enough to look at other's corners.
func (d diagram) covers(other diagram) bool {
	var corner, passed feeRate
	for _, group := range other {
		corner = corner.plus(group)
		for len(d) > 0 && passed.size+d[0].size <= corner.size {
			passed, d = passed.plus(d[0]), d[1:]
		}
		gap := feeRate{corner.fee - passed.fee, corner.size - passed.size}
		if gap.fee > 0 && (len(d) == 0 || d[0].compare(gap) < 0) {
			return false
		}
	}
	return true
}
