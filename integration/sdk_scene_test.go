package integration

import (
	"context"
	"iter"
	"log/slog"
	"maps"
	"reflect"
	"testing"
	"time"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
)

// sdkClient fills in what a test has no view on.
func sdkClient(t *testing.T, cfg client.Config) *client.Client {
	t.Helper()
	cfg.AllowPlaintextToken, cfg.MinBackoff = true, time.Millisecond
	cfg.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	c, err := client.New(cfg)
	check(t, err)
	return c
}

// sdkLoop is a range loop that the test steps through. The stream does nothing between steps.
type sdkLoop[T any] struct {
	t     *testing.T
	step  func() (T, error, bool)
	leave func()
}

func sdkRead[T any](t *testing.T, stream func(context.Context) iter.Seq2[T, error]) sdkLoop[T] {
	ctx, cancel := context.WithTimeout(t.Context(), 3*probe.Patience)
	step, leave := iter.Pull2(stream(ctx))
	t.Cleanup(cancel)
	t.Cleanup(leave)
	return sdkLoop[T]{t, step, leave}
}

func (l sdkLoop[T]) next() T {
	l.t.Helper()
	v, err, _ := l.step()
	check(l.t, err)
	return v
}

// sdkNext returns the next event, which must be of that type.
func sdkNext[E client.Event](l sdkLoop[client.Event]) E {
	l.t.Helper()
	event := l.next()
	typed, ok := event.(E)
	if !ok {
		l.t.Fatalf("got %T %+v, want a %T", event, event, typed)
	}
	return typed
}

func sdkSame[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func sdkAddress(a regtest.Address) client.Item { return client.Address{Text: a.String()} }

func sdkOutput(tx *regtest.Tx, vout uint32) client.Outpoint {
	return client.Outpoint{Txid: client.Hash(tx.ID()), Vout: vout}
}

// sdkPayments has the height of each output that pays a watched script, or 0 for the mempool.
type sdkPayments map[client.Outpoint]uint32

// sdkReplica is a caller that commits each batch.
type sdkReplica struct {
	sdkLoop[*client.Batch]
	payments   sdkPayments
	checkpoint *client.Checkpoint
	live       bool
}

// resume starts the caller's process, with nothing but what it has committed.
func (l *sdkReplica) resume(t *testing.T, c *client.Client, items ...client.Item) *client.Assured {
	a := c.Assure(client.AssureOptions{From: l.checkpoint})
	check(t, a.Add(items...))
	if l.sdkLoop, l.live = sdkRead(t, a.Batches), false; l.payments == nil {
		l.payments = sdkPayments{}
	}
	return a
}

func (l *sdkReplica) commit() {
	l.t.Helper()
	batch := l.next()
	l.checkpoint, l.live = &batch.Checkpoint, batch.Live
	for _, event := range batch.Events {
		switch e := event.(type) {
		case *client.Rewound:
			maps.DeleteFunc(l.payments, func(_ client.Outpoint, height uint32) bool { return height == 0 || height > e.Height })
		case *client.Retracted:
			maps.DeleteFunc(l.payments, func(o client.Outpoint, height uint32) bool { return height == 0 && o.Txid == e.Txid })
		case *client.ScriptMatched:
			if e.IsOutput {
				l.payments[client.Outpoint{Txid: e.Txid, Vout: e.Index}] = e.Height
			}
		}
	}
}

// expect commits until the replica is live at a block, and then compares it.
func (l *sdkReplica) expect(tip chain.BlockRef, want sdkPayments) {
	l.t.Helper()
	for l.commit(); !l.live || l.checkpoint.Cursor.BlockHash != client.Hash(tip.Hash); {
		l.commit()
	}
	sdkSame(l.t, l.payments, want)
}
