// Package bustest gives a test a real bus, and a log that it writes by hand.
// All that it starts ends with the test.
package bustest

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

// patience is how long a test waits before it fails. A passing test never waits it out.
const patience = time.Minute

// Quiet is a logger that drops everything.
var Quiet = slog.New(slog.DiscardHandler)

// Bus is a server on a free loopback port, and a connection inside the process.
type Bus struct {
	Server *bus.Server
	Conn   *bus.Conn
}

// Start starts a bus whose logs hold logBytes.
func Start(t testing.TB, logBytes int64) *Bus {
	t.Helper()
	return StartWith(t, bus.ServerConfig{Dir: t.TempDir(), LogBytes: logBytes})
}

// StartWith is Start with more to say. It sets the address and the logger.
func StartWith(t testing.TB, cfg bus.ServerConfig) *Bus {
	t.Helper()
	cfg.Addr, cfg.Log = "127.0.0.1:0", Quiet
	server, err := bus.StartServer(cfg)
	Check(t, err)
	t.Cleanup(server.Close)
	conn, err := server.Connect()
	Check(t, err)
	t.Cleanup(conn.Close)
	return &Bus{server, conn}
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Go runs f until the test or stop ends its context. Both wait for it.
func Go(t testing.TB, f func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() { f(ctx) })
	stop = func() { cancel(); wg.Wait() }
	t.Cleanup(stop)
	return stop
}

// Send passes v on, unless ctx ends first.
func Send[T any](ctx context.Context, c chan<- T, v T) {
	select {
	case c <- v:
	case <-ctx.Done():
	}
}

// Receive returns the channel's next value.
func Receive[T any](t testing.TB, c <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-c:
	case <-time.After(patience):
		t.Fatalf("no %T arrived", v)
	}
	return v
}

// Await polls until done is true.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Log writes records of one block each, and answers bus.Head. It sends no heartbeats.
type Log struct {
	// End is the end of the last record made.
	End    record.Point
	Writer *bus.LogWriter

	t        testing.TB
	bus      *Bus
	firstTip chain.BlockRef
	previous record.Instance
	head     atomic.Pointer[clusterv1.HeadReply]
}

// StartLog starts run 1 at height 0.
func (b *Bus) StartLog(t testing.TB) *Log {
	t.Helper()
	l := &Log{t: t, bus: b}
	l.NewRun()
	l.MoveHead()
	Go(t, func(ctx context.Context) {
		err := bus.Head.Serve(ctx, b.Conn, 1, func(context.Context, *clusterv1.HeadRequest) (*clusterv1.HeadReply, error) {
			return l.head.Load(), nil
		})
		if err != nil {
			t.Error(err)
		}
	})
	return l
}

// NewRun replaces the log with the next run's, at the same tip. The head tells of it once it moves.
func (l *Log) NewRun() {
	l.t.Helper()
	l.previous = l.End.Instance
	l.End.Position, l.firstTip = record.Position{Instance: l.End.Instance + 1}, l.End.Tip
	var err error
	l.Writer, err = l.bus.Server.CreateLog(l.t.Context(), l.bus.Conn, l.End.Instance)
	Check(l.t, err)
}

// Next makes the next record without writing it.
func (l *Log) Next(txs ...record.Tx) *record.Record {
	l.End.Seq++
	l.End.Tip = chain.BlockRef{Hash: chainhash.HashH(l.End.Tip.Hash[:]), Height: l.End.Tip.Height + 1}
	return &record.Record{End: l.End, Events: []record.Event{{Msg: record.ConnectedEvent(l.End), TxCount: uint32(len(txs))}}, Txs: record.Lazy(txs...)}
}

// Write puts records in the log, and leaves the head where it is.
func (l *Log) Write(records ...*record.Record) {
	l.t.Helper()
	Check(l.t, l.Writer.Append(l.t.Context(), records))
}

// MoveHead makes End the answer to bus.Head.
func (l *Log) MoveHead() {
	l.head.Store(&clusterv1.HeadReply{
		Network:  string(chain.Regtest),
		Position: record.EncodePosition(l.End.Position),
		Tip:      record.EncodeBlockRef(l.End.Tip),
		FirstTip: record.EncodeBlockRef(l.firstTip),

		PreviousInstanceId: uint64(l.previous),
	})
}

// Append writes the next record and moves the head past it.
func (l *Log) Append(txs ...record.Tx) *record.Record {
	l.t.Helper()
	r := l.Next(txs...)
	l.Write(r)
	l.MoveHead()
	return r
}
