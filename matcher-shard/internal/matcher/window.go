package matcher

import (
	"slices"
	"sort"

	"github.com/satcast/satcast/internal/record"
)

// Digest is a record reduced to its fingerprints.
type Digest struct {
	start, end record.Seq
	keys       []record.Fingerprint
	txEnds     []uint32 // where each transaction's keys end
}

// NewDigest reduces a record.
func NewDigest(r *record.Record) Digest {
	keys := 0
	for i := range r.Txs {
		keys += 1 + 2*len(r.Txs[i].Outpoints) + len(r.Txs[i].Outputs)
	}
	d := Digest{start: r.Start(), end: r.End.Seq, keys: make([]record.Fingerprint, 0, keys), txEnds: make([]uint32, len(r.Txs))}
	for i := range r.Txs {
		d.keys = r.Txs[i].AppendFingerprints(d.keys)
		d.txEnds[i] = uint32(len(d.keys))
	}
	return d
}

func (d *Digest) size() int { return 64 + 8*cap(d.keys) + 4*len(d.txEnds) }

// window holds the digests of the newest records, without a gap, for registrations that start
// behind the shard. Past its limit the oldest go.
type window struct {
	start, end record.Seq
	digests    []Digest
	size       int
	limit      int
	// sealed means that the window has been full, and has no room for what came before start.
	sealed bool
}

func (w *window) append(d Digest) {
	w.digests = append(w.digests, d)
	w.end = d.end
	for w.size += d.size(); w.size > w.limit && len(w.digests) > 1; {
		w.start, w.sealed = w.digests[0].end, true
		w.size -= w.digests[0].size()
		w.digests[0] = Digest{}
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
func (w *window) after(seq record.Seq) []Digest {
	return w.digests[sort.Search(len(w.digests), func(i int) bool { return w.digests[i].end > seq }):]
}
