package bus_test

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/testkit/bustest"
)

// call is a Begin or an Append.
type call struct {
	start  bus.Start
	record *record.Record
}

// reader waits in each call until the test takes it.
type reader struct {
	ctx   context.Context
	calls chan call
}

func (f reader) Begin(s bus.Start)       { bustest.Send(f.ctx, f.calls, call{start: s}) }
func (f reader) Append(r *record.Record) { bustest.Send(f.ctx, f.calls, call{record: r}) }

func follow(t *testing.T, c *bus.Conn) reader {
	f := reader{t.Context(), make(chan call)}
	bustest.Go(t, func(ctx context.Context) { c.Follow(ctx, f, c.NewMeter(nil, bus.Shard)) })
	return f
}

func (f reader) wantBegin(t *testing.T, at record.Point) {
	t.Helper()
	if got := bustest.Receive(t, f.calls); got.start != (bus.Start{Point: at, Network: chain.Regtest}) {
		t.Fatalf("got %+v, want to begin at %+v", got, at)
	}
}

func (f reader) wantRecords(t *testing.T, records ...*record.Record) {
	t.Helper()
	for _, want := range records {
		if got := bustest.Receive(t, f.calls); got.record == nil || got.record.End != want.End {
			t.Fatalf("got %+v, want the record that ends at %+v", got, want.End)
		}
	}
}

func TestFollowBeginsAtTheHeadAndThenAtEachRunsStart(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t, megabyte)
	log := b.StartLog(t)
	log.Append()
	f := follow(t, b.Conn)
	f.wantBegin(t, log.End)
	f.wantRecords(t, log.Append(), log.Append())

	log.NewRun()
	start := log.End
	start.Unsynced = record.Starting
	backlog := log.Append()
	f.wantBegin(t, start)
	f.wantRecords(t, backlog, log.Append())
}

func TestFollowLosesNothingOverBrokenConnections(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t, 64*megabyte)
	log := b.StartLog(t)
	conn, link := dialThroughProxy(t, b)
	f := follow(t, conn)
	f.wantBegin(t, log.End)
	for range 3 {
		inFlight := log.Append(bigTx(megabyte))
		link.cut()
		f.wantRecords(t, inFlight, log.Append(), log.Append())
	}
}

func TestFollowBeginsAgainPastAGap(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t, megabyte)
	log := b.StartLog(t)
	f := follow(t, b.Conn)
	f.wantBegin(t, log.End)

	nc, err := nats.Connect(b.Server.Addr().String())
	bustest.Check(t, err)
	defer nc.Close()
	first := log.Next()
	log.Write(first)
	f.wantRecords(t, first)
	var asked atomic.Int32
	_, err = nc.Subscribe("satcast.v1.history.head", func(*nats.Msg) { asked.Add(1) })
	bustest.Check(t, err)
	bustest.Check(t, nc.Flush())

	// The batch has a hole, and the head is still before the record that the reader has.
	log.Next()
	log.Write(log.Next())
	bustest.Await(t, "the reader to see the old head", func() bool {
		select {
		case got := <-f.calls:
			t.Fatalf("got %+v before the head had passed the gap", got)
		default:
		}
		return asked.Load() >= 2
	})
	log.MoveHead()
	f.wantBegin(t, log.End)
	f.wantRecords(t, log.Append())
}
