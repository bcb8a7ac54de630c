package mempool

import (
	"iter"
	"math/bits"
	"slices"
)

// chunk is entries that a miner does best to take together.
type chunk struct {
	entries []*Entry // parents first
	rate    feeRate  // by adjusted weight
}

// chunksOf returns the best order in which to mine the entries, parents before their children.
// It sees only the links between them, which must join no more than MaxCluster.
func chunksOf(entries []*Entry) (chunks []chunk) {
	g := newGraph()
	for _, e := range entries {
		g.add(e)
	}
	var seen entrySet
	for _, e := range entries {
		if !seen.has[e] {
			related := g.clusters(e)
			seen.add(related...)
			chunks = newCluster(g, related).split(chunks, ^members(0)>>(MaxCluster-len(related)))
		}
	}
	slices.SortStableFunc(chunks, func(a, b chunk) int { return b.rate.compare(a.rate) })
	return chunks
}

// members is a set of a cluster's entries, by their positions.
type members uint64

const _ = members(1 << (MaxCluster - 1)) // a cluster fits

func (m members) all() iter.Seq[int] {
	return func(yield func(int) bool) {
		for m != 0 && yield(bits.TrailingZeros64(uint64(m))) {
			m &= m - 1
		}
	}
}

type cluster struct {
	entries  []*Entry  // parents first
	ancestry []members // of each, with itself
}

func newCluster(g graph, related []*Entry) cluster {
	var ordered entrySet
	for _, e := range related {
		g.addParentsFirst(&ordered, e, nil)
	}
	c := cluster{ordered.list, make([]members, len(related))}
	for i, e := range c.entries {
		c.ancestry[i] = 1 << i
		for _, parent := range g.Parents(e.Tx) {
			c.ancestry[i] |= c.ancestry[slices.Index(c.entries, parent)]
		}
	}
	return c
}

// split appends a set's chunks. What can be mined at more than the set's own rate goes before the
// rest, and a set with no such part is one chunk.
func (c cluster) split(chunks []chunk, set members) []chunk {
	var whole chunk
	for i := range set.all() {
		whole.entries, whole.rate = append(whole.entries, c.entries[i]), whole.rate.plus(c.entries[i].miningRate())
	}
	best := c.richest(set, whole.rate)
	if best == 0 {
		return append(chunks, whole)
	}
	return c.split(c.split(chunks, best), set&^best)
}

// exactFeeBits keeps a fee times a cluster's weight within an int64. Past it, at some 44,000
// bitcoins of fees, an order is found from rounded fees.
const exactFeeBits = 42

// richest returns the part of set, complete with its ancestors there, that earns the most above
// the set's own rate. That is a closure of maximum weight, which a maximum flow finds: entries above
// the rate pay what their ancestors lack, and the part is all that any surplus left can still reach.
func (c cluster) richest(set members, rate feeRate) members {
	f := flow{ancestry: c.ancestry, set: set}
	shift := max(0, bits.Len64(uint64(rate.fee))-exactFeeBits)
	var fees int64
	for i := range set.all() {
		fees += c.entries[i].Fee >> shift
	}
	for i := range set.all() {
		own := c.entries[i].miningRate()
		f.surplus[i] = own.fee>>shift*rate.size - fees*own.size
	}
	for {
		reached, needy := f.search()
		if needy < 0 {
			return reached
		}
		f.pay(needy)
	}
}

// flow is payments from a cluster's entries to their ancestors.
type flow struct {
	ancestry []members
	set      members
	surplus  [MaxCluster]int64             // negative for what an entry still lacks
	paid     [MaxCluster][MaxCluster]int64 // by payer, then by ancestor
	payers   [MaxCluster]members           // of each ancestor
	from     [MaxCluster]int               // each entry's predecessor in the last search; -1 at the start
}

// search finds a shortest way from a surplus to an entry in need, or else -1. A way leads to an
// ancestor, or back to a descendant whose payment can go elsewhere.
func (f *flow) search() (reached members, needy int) {
	queue := make([]int, 0, MaxCluster)
	for i := range f.set.all() {
		if f.surplus[i] > 0 {
			queue, reached, f.from[i] = append(queue, i), reached|1<<i, -1
		}
	}
	for at := 0; at < len(queue); at++ {
		i := queue[at]
		for next := range ((f.ancestry[i] | f.payers[i]) & f.set &^ reached).all() {
			queue, reached, f.from[next] = append(queue, next), reached|1<<next, i
			if f.surplus[next] < 0 {
				return reached, next
			}
		}
	}
	return reached, -1
}

// pay moves as much as it can along the way that search found. Ancestors have the lower positions.
func (f *flow) pay(needy int) {
	amount, start := -f.surplus[needy], needy
	for ; f.from[start] >= 0; start = f.from[start] {
		if before := f.from[start]; before < start {
			amount = min(amount, f.paid[start][before])
		}
	}
	amount = min(amount, f.surplus[start])
	f.surplus[start] -= amount
	f.surplus[needy] += amount
	for i := needy; i != start; i = f.from[i] {
		payer, ancestor, change := f.from[i], i, amount
		if payer < ancestor {
			payer, ancestor, change = ancestor, payer, -amount
		}
		f.paid[payer][ancestor] += change
		if f.paid[payer][ancestor] > 0 {
			f.payers[ancestor] |= 1 << payer
		} else {
			f.payers[ancestor] &^= 1 << payer
		}
	}
}
