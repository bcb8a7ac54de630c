package matcher

import (
	"slices"
	"sort"

	"github.com/satcast/satcast/internal/record"
)

// RecordKeys is a record reduced to its fingerprints.
type RecordKeys struct {
	start, end record.Seq
	keys       []record.Fingerprint
	txEnds     []uint32 // where each transaction's keys end
}

// KeysOf reduces a record.
func KeysOf(r *record.Record) RecordKeys {
	keys := 0
	for i := range r.Txs {
		keys += 1 + 2*len(r.Txs[i].Outpoints) + len(r.Txs[i].Outputs)
	}
	rec := RecordKeys{start: r.Start(), end: r.End.Seq, keys: make([]record.Fingerprint, 0, keys), txEnds: make([]uint32, len(r.Txs))}
	for i := range r.Txs {
		rec.keys = r.Txs[i].AppendFingerprints(rec.keys)
		rec.txEnds[i] = uint32(len(rec.keys))
	}
	return rec
}

func (rec *RecordKeys) size() int { return 64 + 8*cap(rec.keys) + 4*len(rec.txEnds) }

// window holds the keys of the newest records, without a gap, for registrations that start
// behind the shard. Past its limit the oldest go.
type window struct {
	start, end record.Seq
	records    []RecordKeys
	size       int
	limit      int
	// sealed means that the window has been full, and has no room for what came before start.
	sealed bool
}

func (w *window) append(rec RecordKeys) {
	w.records = append(w.records, rec)
	w.end = rec.end
	for w.size += rec.size(); w.size > w.limit && len(w.records) > 1; {
		w.start, w.sealed = w.records[0].end, true
		w.size -= w.records[0].size()
		w.records[0] = RecordKeys{}
		w.records = w.records[1:]
	}
}

// prepend takes in a window that ends where this one starts.
func (w *window) prepend(older *window) {
	w.start, w.sealed = older.start, older.sealed
	w.size += older.size
	w.records = slices.Concat(older.records, w.records)
}

// after returns the keys of the records that end after seq.
func (w *window) after(seq record.Seq) []RecordKeys {
	return w.records[sort.Search(len(w.records), func(i int) bool { return w.records[i].end > seq }):]
}
