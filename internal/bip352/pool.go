package bip352

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/satcast/satcast/internal/schedule"
)

// Pool does a process's curve work, in turns of the scheduler's client in each call's context, and
// remembers tweaks. It is safe for concurrent use, and has no goroutines between calls.
type Pool struct {
	size  int // how many goroutines one call may use
	cache *cache
}

// NewPool returns a pool.
func NewPool() *Pool { return newPool(schedule.TurnsAtOnce(runtime.GOMAXPROCS(0)), generationSize) }

func newPool(size, generation int) *Pool { return &Pool{size: size, cache: newCache(generation)} }

// Costs are in units of what it takes to parse or serialize a point.
const (
	pointCost    = 1
	multiplyCost = 8
	costUnit     = 10 * time.Microsecond
)

// turn is a goroutine's hold on a processor.
type turn struct{ schedule.Turn }

// spend comes before each piece of curve work, so not even one huge transaction keeps a processor for long.
func (t *turn) spend(ctx context.Context, cost int) error {
	return t.Take(ctx, time.Duration(cost)*costUnit)
}

// each calls do for 0 to n-1, in parallel, until one fails.
func (p *Pool) each(ctx context.Context, n int, do func(ctx context.Context, t *turn, i int) error) error {
	var next atomic.Int64
	work := func(ctx context.Context) error {
		var t turn
		defer t.End()
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			if err := do(ctx, &t, i); err != nil {
				return err
			}
		}
		return nil
	}
	if min(n, p.size) <= 1 {
		return work(ctx)
	}
	group, ctx := errgroup.WithContext(ctx)
	for range min(n, p.size) {
		group.Go(func() error { return work(ctx) })
	}
	return group.Wait()
}
