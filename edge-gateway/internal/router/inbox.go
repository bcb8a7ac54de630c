package router

import (
	"cmp"
	"slices"

	"github.com/satcast/satcast/internal/record"
)

const (
	// maxHits bounds an inbox to about 256 KB, which is the transactions of as many full blocks as a ring holds.
	// Past it the oldest hits are dropped and reported as lost. A record counts as recordHits more.
	maxHits    = 1 << 16
	recordHits = 8
)

// inbox holds the hits that a subscription has not reached. They come from several shards, in any
// order, and may repeat.
type inbox struct {
	records     []recordHit // by seq
	size        int
	lostThrough record.Seq
}

type recordHit struct {
	seq record.Seq
	txs []uint32
}

func (in *inbox) add(seq record.Seq, txs []uint32) {
	i, found := slices.BinarySearchFunc(in.records, seq, func(r recordHit, seq record.Seq) int { return cmp.Compare(r.seq, seq) })
	if !found {
		in.records = slices.Insert(in.records, i, recordHit{seq: seq})
		in.size += recordHits
	}
	in.records[i].txs = append(in.records[i].txs, txs...)
	for in.size += len(txs); in.size > maxHits; in.dropFirst() {
		in.lose(in.records[0].seq)
	}
}

func (in *inbox) dropFirst() {
	in.size -= recordHits + len(in.records[0].txs)
	in.records[0], in.records = recordHit{}, in.records[1:]
}

func (in *inbox) dropThrough(seq record.Seq) {
	for len(in.records) > 0 && in.records[0].seq <= seq {
		in.dropFirst()
	}
}

func (in *inbox) lose(through record.Seq) { in.lostThrough = max(in.lostThrough, through) }

func (in *inbox) hasNews(after record.Seq) bool { return len(in.records) > 0 || in.lostThrough > after }

func (in *inbox) takeLoss() (through record.Seq) {
	through, in.lostThrough = in.lostThrough, 0
	return through
}

// first drops the records up to after, and returns the next one's hits, sorted and distinct.
// Later adds leave the result alone.
func (in *inbox) first(after record.Seq) (record.Seq, []uint32) {
	if in.dropThrough(after); len(in.records) == 0 {
		return 0, nil
	}
	r := &in.records[0]
	in.size -= len(r.txs)
	slices.Sort(r.txs)
	r.txs = slices.Compact(r.txs)
	in.size += len(r.txs)
	return r.seq, r.txs
}
