package bus_test

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/testkit/bustest"
)

func bigTx(size int) record.Tx {
	tx := record.Tx{Raw: make([]byte, size)}
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(tx.Raw)
	return tx
}

// read returns the records of run 1 from one seq through another.
func read(ctx context.Context, c *bus.Conn, after, through record.Seq) (got []*record.Record, err error) {
	err = c.ReadLog(ctx, record.Position{Instance: 1, Seq: after}, func(r *record.Record) bool {
		got = append(got, r)
		return r.End.Seq < through
	})
	return got, err
}

func wantRecords(t *testing.T, got, want []*record.Record) {
	t.Helper()
	same := func(a, b *record.Record) bool {
		return a.End == b.End && slices.EqualFunc(record.Decoded(a.Txs), record.Decoded(b.Txs), func(a, b record.Tx) bool { return bytes.Equal(a.Raw, b.Raw) })
	}
	if !slices.EqualFunc(got, want, same) {
		t.Fatalf("got %d records that are not the %d written", len(got), len(want))
	}
}

func TestReadLogFromEveryPosition(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t, 64*megabyte)
	log := b.StartLog(t)
	var records []*record.Record
	for _, size := range []int{1, 2, megabyte + 3, 4, megabyte/2 + 5, 6, megabyte / 2} {
		records = append(records, log.Append(bigTx(size)))
	}
	for i, r := range records {
		through := min(i+2, len(records))
		got, err := read(t.Context(), b.Conn, r.Start(), record.Seq(through))
		bustest.Check(t, err)
		wantRecords(t, got, records[i:through])
	}
}

func TestLongBatchKeepsItsOrder(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t, 64*megabyte)
	log := b.StartLog(t)
	var records []*record.Record
	for i := range 300 {
		records = append(records, log.Next(bigTx(i)))
	}
	log.Write(records...)
	got, err := read(t.Context(), b.Conn, 0, log.End.Seq)
	bustest.Check(t, err)
	wantRecords(t, got, records)
}

func TestReadLogNeverSkips(t *testing.T) {
	t.Parallel()
	for name, second := range map[string]func(*bustest.Log){
		"missing":    func(l *bustest.Log) { l.Next() },
		"unreadable": func(l *bustest.Log) { r := l.Next(); r.Events[0].TxCount = 1; l.Write(r) },
		"foreign":    func(l *bustest.Log) { r := l.Next(); r.End.Instance++; l.Write(r) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := bustest.Start(t, megabyte)
			log := b.StartLog(t)
			first := log.Append()
			second(log)
			log.Append()
			got, err := read(t.Context(), b.Conn, 0, 3)
			if !errors.Is(err, bus.ErrGap) {
				t.Fatalf("got %v, want a gap", err)
			}
			wantRecords(t, got, []*record.Record{first})
		})
	}
}

func TestRecordThatPartlyAgedOutIsAGap(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t, megabyte)
	log := b.StartLog(t)
	log.Append(bigTx(megabyte * 3 / 4))
	last := log.Append(bigTx(megabyte / 2))
	if got, err := read(t.Context(), b.Conn, 0, 2); !errors.Is(err, bus.ErrGap) || len(got) > 0 {
		t.Fatalf("got %d records and %v, want a gap", len(got), err)
	}
	got, err := read(t.Context(), b.Conn, 1, 2)
	bustest.Check(t, err)
	wantRecords(t, got, []*record.Record{last})
}

func TestRepeatedRecordIsReadOnce(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t, megabyte)
	log := b.StartLog(t)
	first, second, third := log.Next(), log.Next(), log.Next()
	log.Write(first, second, second, third)
	got, err := read(t.Context(), b.Conn, 0, 3)
	bustest.Check(t, err)
	wantRecords(t, got, []*record.Record{first, second, third})
}

// A second client pulls a record from the reader's consumer, which to the reader is a record
// lost on the way.
func TestRecordLostOnTheWayIsReadAgain(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t, megabyte)
	log := b.StartLog(t)
	f := follow(t, b.Conn)
	f.wantBegin(t, log.End)
	f.wantRecords(t, log.Append())

	nc, err := nats.Connect(b.Server.Addr().String())
	bustest.Check(t, err)
	defer nc.Close()
	js, err := jetstream.New(nc)
	bustest.Check(t, err)
	stream, err := js.Stream(t.Context(), <-js.StreamNames(t.Context()).Name())
	bustest.Check(t, err)
	consumer, err := stream.Consumer(t.Context(), <-stream.ConsumerNames(t.Context()).Name())
	bustest.Check(t, err)
	diverted, err := consumer.Fetch(1)
	bustest.Check(t, err)

	var written []*record.Record
	bustest.Await(t, "a record to go astray", func() bool {
		written = append(written, log.Append())
		return len(diverted.Messages()) > 0
	})
	f.wantRecords(t, append(written, log.Append())...)
}

func TestNewRunDeletesTheOldLog(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t, megabyte)
	log := b.StartLog(t)
	log.Append()
	old, late := log.Writer, log.Next()
	log.NewRun()
	log.Append()
	if got, err := read(t.Context(), b.Conn, 0, 1); !errors.Is(err, jetstream.ErrStreamNotFound) {
		t.Errorf("the old run gave %d records and %v", len(got), err)
	}
	if old.Append(t.Context(), []*record.Record{late}) == nil {
		t.Error("a record that no log took was reported as written")
	}
}

func TestReadLogEndsWithItsContext(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t, megabyte)
	b.StartLog(t).Append()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := b.Conn.ReadLog(ctx, record.Position{Instance: 1}, func(*record.Record) bool { cancel(); return true })
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}

func TestAReaderOfKeysIsNotSentTheRestOfABlock(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t, 64*megabyte)
	log := b.StartLog(t)
	conn, err := b.Server.Connect()
	bustest.Check(t, err)
	defer conn.Close()
	want := []*record.Keys{log.Append(bigTx(8 * megabyte)).Keys(), log.Append().Keys(), log.Append(bigTx(1), bigTx(2)).Keys()}
	var got []*record.Keys
	bustest.Check(t, conn.ReadKeys(t.Context(), record.Position{Instance: 1}, func(k *record.Keys) bool {
		got = append(got, k)
		return len(got) < len(want)
	}))
	if received := conn.ReceivedBytes(); !reflect.DeepEqual(got, want) || received > 4*megabyte { // Seeking the start reads a few chunks.
		t.Errorf("got %+v in %d bytes, want %+v", got, received, want)
	}
}

// The reader asks for a bounded number of bytes and of chunks at a time, and must go on asking whichever runs out.
func TestReadingOutlastsManyRequests(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t, 64*megabyte)
	log := b.StartLog(t)
	var records []*record.Record
	for i := range 10_000 {
		if records = append(records, log.Next()); i%3000 == 0 {
			records = append(records, log.Next(bigTx(5*megabyte)))
		}
	}
	log.Write(records...)
	got, err := read(t.Context(), b.Conn, 0, log.End.Seq)
	bustest.Check(t, err)
	wantRecords(t, got, records)
}
