package mempool

import (
	"slices"

	"github.com/satcast/satcast/internal/chainview/digest"
	"github.com/satcast/satcast/internal/record"
)

// segmentTxs is how many transactions are indexed together. The newest, up to as many, have no index.
const segmentTxs = 512

// segment is a run of transactions with their index. It is never empty, and never changes.
type segment struct {
	txs   []*stay
	index digest.Index
	size  int
}

func seal(txs []*stay) *segment {
	s := &segment{txs: txs, index: digest.NewIndex(len(txs), func(i int) *record.Tx { return &txs[i].Tx })}
	for _, tx := range txs {
		s.size += tx.size
	}
	return s
}

func (s *segment) last() record.Seq { return s.txs[len(s.txs)-1].Entered }

func (s *segment) find(q digest.Query) (txs []*stay) {
	for _, i := range s.index.Find(q) {
		txs = append(txs, s.txs[i])
	}
	return txs
}

// stale reports whether a quarter of the segment's bytes had left by a seq.
func (s *segment) stale(seq record.Seq) bool {
	gone := 0
	for _, tx := range s.txs {
		if tx.goneBy(seq) {
			gone += tx.size
		}
	}
	return 4*gone >= s.size
}

// sweep returns the segments without most of what had left by a seq. It joins those that have become small.
func sweep(segments []*segment, seq record.Seq) (swept []*segment) {
	var kept []*stay
	flush := func() {
		if len(kept) > 0 {
			swept, kept = append(swept, seal(kept)), nil
		}
	}
	for _, s := range segments {
		if n := len(swept); s.stale(seq) {
			if len(kept) == 0 && n > 0 && len(swept[n-1].txs) < segmentTxs/2 {
				kept, swept = slices.Clone(swept[n-1].txs), swept[:n-1]
			}
		} else if len(kept) == 0 || len(s.txs) >= segmentTxs/2 {
			flush()
			swept = append(swept, s)
			continue
		}
		for _, tx := range s.txs {
			if !tx.goneBy(seq) {
				kept = append(kept, tx)
			}
		}
		if len(kept) >= segmentTxs {
			flush()
		}
	}
	flush()
	return swept
}
