// Package backfill keeps an index level with a source's tip, in the background. The log never waits for it.
package backfill

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/disk"
	"github.com/satcast/satcast/internal/wake"
)

const firstRetry, lastRetry = 100 * time.Millisecond, 30 * time.Second

// Loop drives one index. It is safe for concurrent use.
type Loop struct {
	Progress

	tip  atomic.Pointer[chain.BlockRef]
	wake chan struct{}
}

// New returns the loop of an index, with the name that the log gives it.
func New(name string, log *slog.Logger) *Loop {
	return &Loop{Progress: Progress{name: name, log: log}, wake: make(chan struct{}, 1)}
}

// Tip returns the watched source's, or nil until that is attached.
func (l *Loop) Tip() *chain.BlockRef { return l.tip.Load() }

// Behind returns how many blocks the tip is above a height.
func (l *Loop) Behind(height uint32) uint32 {
	if tip := l.Tip(); tip != nil && tip.Height > height {
		return tip.Height - height
	}
	return 0
}

// Watch returns a source that tells the loop of its tip, from its first Attach on.
func (l *Loop) Watch(s source.Source) source.Source { return watched{source.Observe(s, l.step), l} }

type watched struct {
	source.Source
	loop *Loop
}

func (w watched) Attach(sink source.Sink) source.Snapshot {
	snapshot := w.Source.Attach(sink)
	w.loop.tip.CompareAndSwap(nil, new(snapshot.Tip)) // or a step has already told of a newer one
	wake.Up(w.loop.wake)
	return snapshot
}

// step is a source.Observer. It keeps only the tip, so an index that lags holds no blocks in memory.
func (l *Loop) step(step source.Step) {
	var tip *chain.BlockRef
	for _, change := range step {
		switch c := change.(type) {
		case source.Connected:
			tip = new(c.Block.Ref)
		case source.Disconnected:
			tip = new(c.Block.Parent())
		}
	}
	if tip != nil {
		l.tip.Store(tip)
		wake.Up(l.wake)
	}
}

// Run calls advance whenever there is work, until ctx ends, and retries whatever fails. Advance writes
// the next batch of tip's chain, and reports whether none is left.
func (l *Loop) Run(ctx context.Context, failures prometheus.Counter, advance func(ctx context.Context, tip chain.BlockRef) (done bool, _ error)) {
	pauses := backoff.ExponentialBackOff{InitialInterval: firstRetry, Multiplier: 2, MaxInterval: lastRetry}
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.wake:
		}
		tip := l.tip.Load()
		done, err := advance(ctx, *tip)
		switch {
		case ctx.Err() != nil:
			return
		case err == nil:
			pauses.Reset()
		case errors.Is(err, source.ErrNotFound) && l.tip.Load() != tip:
			// A reorg took the block, and with it the prevouts.
		default:
			pause := pauses.NextBackOff()
			failures.Inc()
			l.log.Error(l.name+" is held up", "error", disk.WithRemedy(err.Error()), "retry_in", pause)
			select {
			case <-ctx.Done():
			case <-time.After(pause):
			}
		}
		if !done {
			wake.Up(l.wake)
		}
	}
}
