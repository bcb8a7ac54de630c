package matcher

import (
	"slices"
	"sort"

	"github.com/satcast/satcast/internal/record"
)

// digest is a record reduced to its fingerprints.
type digest struct {
	start, end record.Seq
	keys       []record.Fingerprint
	txEnds     []uint32 // where each transaction's keys end
}

func newDigest(r *record.Record) digest {
	d := digest{start: r.Start(), end: r.End.Seq, txEnds: make([]uint32, len(r.Txs))}
	for i := range r.Txs {
		d.keys = r.Txs[i].AppendFingerprints(d.keys)
		d.txEnds[i] = uint32(len(d.keys))
	}
	return d
}

func (d *digest) size() int { return 64 + 8*cap(d.keys) + 4*len(d.txEnds) }

// window holds the digests of the newest records, without a gap, for registrations that start
// behind the shard. Past its limit the oldest go.
type window struct {
	start, end record.Seq
	digests    []digest
	size       int
	limit      int
	// sealed means that the window has been full, and has no room for what came before start.
	sealed bool
}

func (w *window) append(d digest) {
	w.digests = append(w.digests, d)
	w.end = d.end
	for w.size += d.size(); w.size > w.limit && len(w.digests) > 1; {
		w.start, w.sealed = w.digests[0].end, true
		w.size -= w.digests[0].size()
		w.digests[0] = digest{}
		w.digests = w.digests[1:]
	}
}

// prepend takes in a window that ends where this one starts.
func (w *window) prepend(older *window) {
	w.start, w.sealed = older.start, older.sealed
	w.size += older.size
	w.digests = slices.Concat(older.digests, w.digests)
}

// after returns the digests of the records that end after seq.
func (w *window) after(seq record.Seq) []digest {
	return w.digests[sort.Search(len(w.digests), func(i int) bool { return w.digests[i].end > seq }):]
}
