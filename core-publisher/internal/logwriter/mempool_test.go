package logwriter

import (
	"errors"
	"slices"
	"testing"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/core-publisher/internal/testkit/chaintest"
	"github.com/satcast/satcast/internal/record"
)

func TestMempoolPagesHaveWhatEnteredInTheStretchAndStayed(t *testing.T) {
	w, b := &Writer{}, batch{end: record.Point{Position: record.Position{Instance: 7}}}
	w.mempool.begin(b.end.Position)
	var txs []*source.Tx
	for n := range uint32(8) {
		tx := chaintest.Tx(n)
		tx.Msg.TxIn[0].SignatureScript = make([]byte, mempoolPageBytes/2)
		txs = append(txs, tx)
		b.addStep(source.Step{source.Entered{Tx: tx}})
	}
	through := record.Position{Instance: 7, Seq: 7}
	b.addStep(source.Step{source.Left{Tx: txs[1], Reason: source.Mined}, source.Left{Tx: txs[4], Reason: source.Expired}, source.Entered{Tx: txs[1]}})
	w.mempool.apply(b.moves, b.end.Seq)

	var pages [][]uint64
	for after, more := record.Seq(0), true; more; {
		page, err := w.MempoolPage(after, through)
		if err != nil || page.AsOfSeq != 11 || len(page.Txs) != len(page.Entered) {
			t.Fatalf("after %d: %v", after, err)
		}
		pages, more, after = append(pages, page.Entered), page.More, record.Seq(slices.Max(page.Entered))
	}
	if want := [][]uint64{{1, 3}, {4, 6}, {7}}; !slices.EqualFunc(pages, want, slices.Equal) {
		t.Errorf("got %v, want %v", pages, want)
	}
	for _, elsewhere := range []record.Position{{Instance: 8, Seq: 1}, {Instance: 7, Seq: 12}} {
		if _, err := w.MempoolPage(0, elsewhere); !errors.Is(err, errOtherRun) {
			t.Errorf("at %v: %v", elsewhere, err)
		}
	}
}
