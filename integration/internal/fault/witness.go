package fault

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/replica"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/testkit/bustest"
)

// witness reads one run's log past the proxies, to learn which node a cursor is from, and how old it can be.
type witness struct {
	stop func()

	mu  sync.Mutex
	at  record.Point
	run replica.Run
}

// newWitness must be called before the publisher starts.
func newWitness() *witness { return &witness{run: replica.Run{Began: time.Now()}} }

// follow returns once the run is known.
func (w *witness) follow(t testing.TB, p *cluster.Process) {
	conn, err := bus.Dial(bus.ClientConfig{Bus: []string{"nats://" + p.Addr(t, "bus")}}, slog.New(slog.DiscardHandler))
	check(t, err)
	w.stop = bustest.Go(t, func(ctx context.Context) {
		defer conn.Close()
		conn.Follow(ctx, w, conn.NewMeter(nil, bus.Gateway))
	})
	p.Await(t, "its log", func() bool { return w.instance() != 0 })
}

// Begin implements bus.Reader.
func (w *witness) Begin(start bus.Start) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.at = start.Point
}

// Append implements bus.Reader.
func (w *witness) Append(r *record.Record) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.at = r.End
	for change := range r.Changes() {
		if block, ok := change.Connected(); ok {
			w.run.Firsts = append(w.run.Firsts, replica.First{Seq: uint64(r.End.Seq), ID: block.Hash})
		} else if change.Entered() {
			w.run.Firsts = append(w.run.Firsts, replica.First{Seq: uint64(r.End.Seq), ID: change.MempoolTxid()})
		}
	}
}

func (w *witness) testify() (record.Point, replica.Run) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.at, w.run
}

func (w *witness) instance() uint64 {
	at, _ := w.testify()
	return uint64(at.Instance)
}

func (w *witness) saw(id chainhash.Hash) bool {
	_, run := w.testify()
	return slices.ContainsFunc(run.Firsts, func(f replica.First) bool { return f.ID == id })
}

func (w *witness) tip() chain.BlockRef {
	at, _ := w.testify()
	return at.Tip
}
