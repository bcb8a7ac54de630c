package matcher

import (
	"slices"
	"sort"

	"github.com/satcast/satcast/internal/record"
)

func heapSize(rec *record.Keys) int { return 160 + 8*cap(rec.Fingerprints) + 4*len(rec.TxEnds) }

// window holds the keys of the newest records, without a gap, for registrations that start
// behind the shard. Past its limit the oldest go.
type window struct {
	start, end record.Seq
	records    []*record.Keys
	size       int
	limit      int
	// sealed means that the window has been full, and has no room for what came before start.
	sealed bool
}

func (w *window) append(rec *record.Keys) {
	w.records = append(w.records, rec)
	w.end = rec.End.Seq
	for w.size += heapSize(rec); w.size > w.limit && len(w.records) > 1; {
		w.start, w.sealed = w.records[0].End.Seq, true
		w.size -= heapSize(w.records[0])
		w.records[0] = nil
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
func (w *window) after(seq record.Seq) []*record.Keys {
	return w.records[sort.Search(len(w.records), func(i int) bool { return w.records[i].End.Seq > seq }):]
}
