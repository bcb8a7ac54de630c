package mempool

import (
	"cmp"
	"container/heap"
	"math/bits"

	"github.com/satcast/satcast/core-publisher/internal/source"
)

// feeRate is a fee over a size: virtual bytes, or in a chunk weight. Neither is negative.
type feeRate struct{ fee, size int64 }

func totalRate(entries []*Entry) (total feeRate) {
	for _, e := range entries {
		total = total.plus(e.rate())
	}
	return total
}

func (r feeRate) plus(other feeRate) feeRate {
	return feeRate{r.fee + other.fee, r.size + other.size}
}

// compare is exact: the cross products need more than 64 bits.
func (r feeRate) compare(other feeRate) int {
	hi, lo := bits.Mul64(uint64(r.fee), uint64(other.size))
	otherHi, otherLo := bits.Mul64(uint64(other.fee), uint64(r.size))
	return cmp.Or(cmp.Compare(hi, otherHi), cmp.Compare(lo, otherLo))
}

// rescore updates the entries and their ancestors in the eviction queue. An entry's score is its
// own fee rate, or its family's if that is higher, so a child can pay to keep its parent.
func (p *Pool) rescore(entries []*Entry) {
	// Finding children costs a look-up for each output, which every ancestor would repeat.
	known := map[*source.Tx][]*Entry{}
	children := func(tx *source.Tx) []*Entry {
		if _, ok := known[tx]; !ok {
			known[tx] = p.graph.Children(tx)
		}
		return known[tx]
	}
	for _, e := range p.graph.Ancestors(entries...) {
		// Only in mid-reorg is a family larger, and cutting it to size scores it again.
		family := walkUpTo(MaxCluster, []*Entry{e}, children).list
		if e.score = totalRate(family); e.score.compare(e.rate()) < 0 {
			e.score = e.rate()
		}
		heap.Fix(&p.queue, e.slot)
	}
}

// trim unlinks the cheapest families until the pool fits, and returns them with their best rate.
func (p *Pool) trim() (evicted []*Entry, best feeRate) {
	for p.stats.Usage > p.cfg.MaxBytes {
		family := p.graph.Descendants(p.queue[0])
		if rate := totalRate(family); evicted == nil || rate.compare(best) > 0 {
			best = rate
		}
		p.unlink(family...)
		evicted = append(evicted, family...)
	}
	return evicted, best
}

// evictionQueue is a heap of all entries, with the lowest score on top, and of equals the newest.
type evictionQueue []*Entry

func (q evictionQueue) Len() int { return len(q) }

func (q evictionQueue) Less(i, j int) bool {
	return cmp.Or(q[i].score.compare(q[j].score), bySequence(q[j], q[i])) < 0
}

func (q evictionQueue) Swap(i, j int) {
	q[i], q[j] = q[j], q[i]
	q[i].slot, q[j].slot = i, j
}

func (q *evictionQueue) Push(x any) {
	e := x.(*Entry)
	e.slot = len(*q)
	*q = append(*q, e)
}

func (q *evictionQueue) Pop() any {
	last := len(*q) - 1
	e := (*q)[last]
	(*q)[last] = nil
	*q = (*q)[:last]
	return e
}
