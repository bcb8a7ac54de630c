// Package nodetest opens nodes for tests, and checks every step that they offer.
package nodetest

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/core-publisher/internal/node"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
)

// T is what testing.T and rapid.T have in common.
type T interface {
	Helper()
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// Config returns the options of a silent regtest node.
func Config(dir string) node.Config {
	return node.Config{
		Dir: dir, Params: &chaincfg.RegressionNetParams, MaxMempoolBytes: 300_000_000, MempoolExpiry: 336 * time.Hour,
		Log: slog.New(slog.DiscardHandler),
	}
}

// Open opens a node until the test ends, with a Recorder as its sink.
func Open(t T, cfg node.Config) (*node.Node, *Recorder) {
	t.Helper()
	n, err := node.Open(cfg)
	if err != nil {
		t.Fatalf("opening the node: %v", err)
	}
	t.Cleanup(func() {
		if err := n.Close(); err != nil {
			t.Errorf("closing the node: %v", err)
		}
	})
	r := NewRecorder(t, n.Tip())
	n.Attach(r)
	return n, r
}

// Recorder is a sink that fails the test if a step does not follow from those before it.
type Recorder struct {
	t T

	mu       sync.Mutex
	steps    []source.Step
	tip      chain.BlockRef
	mempool  map[chainhash.Hash]bool
	sequence uint64
}

// NewRecorder returns a recorder for a source that is at tip, and has had no mempool yet.
func NewRecorder(t T, tip chain.BlockRef) *Recorder {
	return &Recorder{t: t, tip: tip, mempool: map[chainhash.Hash]bool{}}
}

// Pace implements source.Sink.
func (r *Recorder) Pace(ctx context.Context) error { return ctx.Err() }

// Offer implements source.Sink.
func (r *Recorder) Offer(step source.Step) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.steps = append(r.steps, step)
	connected := false
	for _, change := range step {
		switch c := change.(type) {
		case source.Entered:
			r.changeMempool(c.Tx, c.Sequence, true)
		case source.Left:
			r.changeMempool(c.Tx, c.Sequence, false)
		case source.Connected:
			if c.Block.Header.PrevBlock != r.tip.Hash || c.Block.Ref.Height != r.tip.Height+1 {
				r.t.Errorf("%s connects to tip %s", c.Block.Ref, r.tip)
			}
			for _, tx := range c.Block.Txs[min(1, len(c.Block.Txs)):] { // a shelved block has none
				r.checkPrevouts(tx)
			}
			r.tip, connected = c.Block.Ref, true
		case source.Disconnected:
			if c.Block.Ref != r.tip || connected {
				r.t.Errorf("%s disconnects from tip %s (after a connect in its step: %t)", c.Block.Ref, r.tip, connected)
			}
			r.tip = chain.BlockRef{Hash: c.Block.Header.PrevBlock, Height: c.Block.Ref.Height - 1}
		}
	}
}

func (r *Recorder) changeMempool(tx *source.Tx, sequence uint64, enters bool) {
	r.checkPrevouts(tx)
	if r.sequence++; sequence != r.sequence {
		r.t.Errorf("%s takes sequence %d, want %d", tx.ID, sequence, r.sequence)
	}
	if r.mempool[tx.ID] == enters {
		r.t.Errorf("%s enters or leaves twice (enters: %t)", tx.ID, enters)
	}
	if r.mempool[tx.ID] = true; !enters {
		delete(r.mempool, tx.ID)
	}
}

func (r *Recorder) checkPrevouts(tx *source.Tx) {
	if len(tx.Prevouts) != len(tx.Msg.TxIn) {
		r.t.Errorf("%s has %d prevouts for %d inputs", tx.ID, len(tx.Prevouts), len(tx.Msg.TxIn))
	}
}

// Take returns the steps since the last call.
func (r *Recorder) Take() []source.Step {
	r.mu.Lock()
	defer r.mu.Unlock()
	steps := r.steps
	r.steps = nil
	return steps
}

// State returns the tip and the mempool that the steps add up to.
func (r *Recorder) State() (tip chain.BlockRef, mempool []chainhash.Hash) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.tip, slices.Collect(maps.Keys(r.mempool))
}

// Held returns the Size of the blocks that the changes keep in memory.
func Held(changes source.Step) (size int) {
	for _, change := range changes {
		switch c := change.(type) {
		case source.Connected:
			size += c.Block.Size()
		case source.Disconnected:
			size += c.Block.Size()
		}
	}
	return size
}
