package stream_test

import (
	"slices"
	"testing"

	"github.com/satcast/satcast/edge-gateway/internal/event"
	"github.com/satcast/satcast/edge-gateway/internal/stream"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

func seqs(events []*eventsv1.NodeEvent) (all []uint64) {
	for _, e := range events {
		all = append(all, e.Stamp.Seq)
	}
	return all
}

func TestABlocksConfirmationsComeInOrderFromAnySeq(t *testing.T) {
	const mined = 700 // more than two runs
	g, txs := newGateway(t, 10_000), someTxs(mined)
	g.enter(txs...)
	before, readers := g.at.Seq, map[record.Seq]*client{}
	for _, skipped := range []record.Seq{0, 1, 319, 320, 321, mined - 1} {
		readers[skipped] = g.open("free", stream.Request{Categories: uint32(event.Mempool), SinceSeq: before + skipped})
	}
	blocks := g.open("free", stream.Request{Categories: uint32(event.Chain)})
	g.mine(txs...)
	blocks.expect("connected 1")
	for skipped, c := range readers {
		var want []uint64
		for seq := before + skipped + 1; seq <= before+mined; seq++ {
			want = append(want, uint64(seq))
		}
		if got := seqs(c.drain()); !slices.Equal(got, want) {
			t.Errorf("after %d: got %v, want %v", skipped, got, want)
		}
	}
}

// If the tracker missed that the payment was mined, it would take it for one that the client holds as unconfirmed.
func TestAnAssuredStreamNotesItsPaymentAmongABlocksConfirmations(t *testing.T) {
	g, script := newGateway(t, 10_000), []byte{1}
	c := g.watcher("free")
	c.ask(addScripts(script))
	c.send(control(assureFrom(nil)))
	c.until(func(e *eventsv1.NodeEvent) bool { return e.GetCheckpoint().GetLive() })
	txs := slices.Insert(someTxs(40), 20, payment(script, 5))
	g.enter(txs...)
	c.expect("script 5", "live at 0")
	g.mine(txs...)
	if c.expect("script 5", "live at 1"); c.sub.HoldsUnconfirmed() {
		t.Error("the payment still counts as unconfirmed")
	}
}

func TestSparseHeartbeatsAreTheFirstAndThenOneInFive(t *testing.T) {
	g := newGateway(t, 100)
	every, sparse := g.open("free", stream.Request{Categories: 0xffff &^ uint32(event.Status)}), g.open("free", stream.Request{SparseHeartbeats: true})
	for range 11 {
		g.judge("")
	}
	if all, some := seqs(every.drain()), seqs(sparse.drain()); len(all) != 11 || !slices.Equal(some, []uint64{all[0], all[4], all[9]}) {
		t.Errorf("got the heartbeats %v, of %v", some, all)
	}
}
