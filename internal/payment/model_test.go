package payment

import (
	"encoding/json"
	"flag"
	"maps"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, can choose another
	os.Exit(m.Run())
}

func TestAReaderOfTheReportsKnowsTheTruth(t *testing.T) { rapid.Check(t, runModel) }

func FuzzBook(f *testing.F) {
	seed := make([]byte, 4096)
	_, _ = rand.NewChaCha8([32]byte{}).Read(seed) // it never fails
	f.Add(seed)
	f.Fuzz(rapid.MakeFuzz(runModel))
}

// standing is all that a reader needs of a report.
type standing struct {
	status        Status
	block         Hash
	confirmations uint32 // while confirming
}

// world is a chain, a server that sends what assured delivery promises, and a reader of the reports.
type world struct {
	required uint32
	blocks   []Hash          // by height
	heights  map[Hash]uint32 // of each transaction that stands; 0 in the mempool
	mined    int

	unsent  []input
	expired map[Hash]bool // retracted since the last Settle
	book    *Book
	stored  *Snapshot // the book's first, and the changes since

	seq  uint64
	read map[Hash]standing
}

func runModel(t *rapid.T) {
	w := &world{
		required: rapid.Uint32Range(1, 4).Draw(t, "required"), blocks: []Hash{{}},
		heights: map[Hash]uint32{}, expired: map[Hash]bool{}, read: map[Hash]standing{},
	}
	w.book = NewBook(Snapshot{}, shopOnly, w.required)
	t.Repeat(map[string]func(*rapid.T){
		"pay": w.pay, "expire": w.expire, "mine": w.mine, "reorg": w.reorg, "restart": w.restart, "rescan": w.rescan,
		"catch up": w.catchUp,
		"be live":  w.check,
	})
	w.check(t)
}

func (w *world) tip() uint32 { return uint32(len(w.blocks) - 1) }

func (w *world) txids() []Hash {
	return slices.SortedFunc(maps.Keys(w.heights), func(a, b Hash) int { return slices.Compare(a[:], b[:]) })
}

func anyTxid(t *rapid.T) Hash { return Hash{rapid.ByteRange(1, 5).Draw(t, "tx")} }

func (w *world) place(txid Hash, height uint32) {
	w.heights[txid] = height
	delete(w.expired, txid)
	w.unsent = append(w.unsent, paid(txid, height, w.blocks[height]))
}

func (w *world) pay(t *rapid.T) {
	if txid := anyTxid(t); w.heights[txid] == 0 {
		w.place(txid, 0)
	}
}

func (w *world) expire(t *rapid.T) {
	txid := anyTxid(t)
	if height, stands := w.heights[txid]; stands && height == 0 {
		delete(w.heights, txid)
		w.expired[txid] = true
		w.unsent = append(w.unsent, expire(txid))
	}
}

func (w *world) mine(t *rapid.T) {
	w.mined++
	w.blocks = append(w.blocks, Hash{byte(w.mined), byte(w.mined >> 8)})
	for _, txid := range w.txids() {
		if w.heights[txid] == 0 && rapid.Bool().Draw(t, "included") {
			w.place(txid, w.tip())
		}
	}
}

// reorg of no blocks is a reconnect, during which the mempool may have lost anything.
func (w *world) reorg(t *rapid.T) {
	w.blocks = w.blocks[:rapid.IntRange(max(1, len(w.blocks)-6), len(w.blocks)).Draw(t, "kept")]
	w.unsent = append(w.unsent, rewind(w.tip()))
	for _, txid := range w.txids() {
		if height := w.heights[txid]; height != 0 && height <= w.tip() {
			continue
		}
		if delete(w.heights, txid); rapid.Bool().Draw(t, "survives") {
			w.place(txid, 0)
		}
	}
}

func (w *world) rescan(*rapid.T) {
	for _, txid := range w.txids() {
		w.place(txid, w.heights[txid])
	}
}

func (w *world) restart(t *rapid.T) {
	w.check(t)
	var saved Snapshot
	data, err := json.Marshal(w.book.Snapshot())
	if err != nil || json.Unmarshal(data, &saved) != nil {
		t.Fatalf("the snapshot %s does not survive JSON: %v", data, err)
	}
	w.required = rapid.Uint32Range(1, 4).Draw(t, "required")
	w.book, w.stored = NewBook(saved, shopOnly, w.required), nil
	w.reorg(t)
}

// catchUp hands over the first few of the unsent inputs.
func (w *world) catchUp(t *rapid.T) {
	n := rapid.IntRange(0, len(w.unsent)).Draw(t, "inputs")
	feed(t, w.book, w.unsent[:n]...)
	w.unsent = w.unsent[n:]
}

func (w *world) checkChanges(t *rapid.T) {
	want := w.book.Snapshot()
	if w.stored != nil {
		if got := w.stored.After(w.book.Changes()); !reflect.DeepEqual(got, want) {
			t.Fatalf("the changes lead to %+v, and the book has %+v", got, want)
		}
	}
	w.stored = &want
}

func (w *world) check(t *rapid.T) {
	reports := settle(t, w.book, w.tip(), w.unsent...)
	w.unsent = nil
	w.checkChanges(t)
	for i, r := range reports {
		old, known := w.read[r.Txid]
		now := standing{status: r.Status, block: r.BlockHash}
		if r.Status == Confirming {
			now.confirmations = r.Confirmations
		}
		if w.seq++; r.Seq != w.seq || now == old {
			t.Fatalf("report %d is %+v, after %+v", w.seq, r, old)
		}
		if w.read[r.Txid] = now; r.Status != Withdrawn {
			continue
		}
		want := Reorg
		if w.expired[r.Txid] {
			want = "expiry"
		} else if old.status == Pending {
			want = Missing
		}
		if delete(w.read, r.Txid); !known || r.Reason != want || i > 0 && reports[i-1].Status != Withdrawn {
			t.Fatalf("report %d of %+v follows %+v, and should be a first one, for %s", i, reports, old, want)
		}
	}
	clear(w.expired)

	truth := map[Hash]standing{}
	for txid, height := range w.heights {
		switch depth := uint32(len(w.blocks)) - height; {
		case height == 0:
			truth[txid] = standing{status: Pending}
		case depth < w.required:
			truth[txid] = standing{Confirming, w.blocks[height], depth}
		default:
			truth[txid] = standing{Final, w.blocks[height], 0}
		}
	}
	if !maps.Equal(w.read, truth) {
		t.Fatalf("the reader has %v, and the truth is %v", w.read, truth)
	}
}
