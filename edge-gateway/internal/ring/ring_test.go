package ring

import (
	"flag"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/satcast/satcast/edge-gateway/internal/event"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, can choose another
	os.Exit(m.Run())
}

func newEntry(after record.Seq, category event.Categories, events int) *Entry {
	r := &record.Record{}
	r.End.Seq = after + record.Seq(events)
	for range events {
		msg := &eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_Mempool{}}
		if category == event.Chain {
			msg.Body = &eventsv1.NodeEvent_Chain{}
		}
		r.Events = append(r.Events, record.Event{Msg: msg})
	}
	return NewEntry(r, record.Place{Era: 1, Point: r.End}, &event.Stamper{})
}

func TestReaderGetsEveryWantedRecordOrIsTold(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(1, 12).Draw(t, "size")
		r := New(Config{Events: size, Bytes: 1 << 30})
		r.Begin(record.Place{Era: 1})
		ends, categories := []record.Seq{0}, []event.Categories{0}
		for range rapid.IntRange(1, 20).Draw(t, "records") {
			category := rapid.SampledFrom([]event.Categories{event.Mempool, event.Chain}).Draw(t, "category")
			r.Append(newEntry(r.Head().Seq, category, rapid.IntRange(1, 5).Draw(t, "events")))
			ends, categories = append(ends, r.Head().Seq), append(categories, category)
		}
		last := len(ends) - 1
		from := rapid.IntRange(0, last-1).Draw(t, "from")
		through := rapid.IntRange(from+1, last).Draw(t, "through")
		want := event.Categories(rapid.IntRange(0, 3).Draw(t, "want"))

		place := record.Offset{Era: 1}
		place.Seq = ends[from]
		entries, batch := r.Read(place, ends[through], want, make([]*Entry, 0, 32))
		var got, due []record.Seq
		for _, e := range entries {
			got = append(got, e.End.Seq)
		}
		missed := false
		for i := from + 1; i <= last; i++ {
			if wanted := categories[i]&want != 0; ends[i] <= batch.Tail.Seq {
				missed = missed || wanted
			} else if i == through || (wanted && i < through) {
				due = append(due, ends[i])
			}
		}
		if !slices.Equal(got, due) || batch.Missed != missed {
			t.Fatalf("read %v, missed %t; want %v, %t", got, batch.Missed, due, missed)
		}
		if behind := int(ends[last-1] - ends[from]); behind <= size && batch.Tail.Seq > place.Seq {
			t.Fatalf("a reader %d events before the newest record fell off a ring of %d", behind, size)
		}
	})
}

func TestBytesBoundTheRingButKeepTheNewestRecord(t *testing.T) {
	r := New(Config{Events: 1000, Bytes: eventBytes})
	r.Begin(record.Place{Era: 1})
	r.Append(newEntry(0, event.Chain, 5))
	r.Append(newEntry(5, event.Chain, 5))
	if entries, b := r.Read(record.Offset{Era: 1}, 10, event.Chain, make([]*Entry, 0, 4)); !b.Missed || len(entries) != 1 {
		t.Errorf("read %+v", b)
	}
}

func TestReaderOfAnEarlierEraIsTold(t *testing.T) {
	r := New(Config{Events: 10, Bytes: 1 << 20})
	r.Begin(record.Place{Era: 2})
	r.Append(newEntry(0, event.Chain, 1))
	if entries, b := r.Read(record.Offset{Era: 1}, 1, 0, make([]*Entry, 0, 4)); !b.Missed || len(entries) != 0 {
		t.Errorf("read %+v", b)
	}
}

func TestABlockIsDecodedOnceForAllWhoNeedAllOfIt(t *testing.T) {
	end := record.Point{Position: record.Position{Seq: 1}}
	r := &record.Record{End: end, Events: []record.Event{{Msg: record.ConnectedEvent(end), TxCount: 2}}, Txs: record.Lazy(record.Tx{}, record.Tx{})}
	item := NewEntry(r, record.Place{Era: 1, Point: end}, &event.Stamper{}).Events[0]
	if first, second := item.Block(), item.Block(); len(first) != 2 || &first[0] != &second[0] {
		t.Errorf("got %d transactions at %p, and then at %p", len(first), first, second)
	}
}
