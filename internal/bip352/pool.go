package bip352

import (
	"context"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
)

// Pool does a process's curve work on at most half its processors, so that delivery always has
// the rest. It is safe for concurrent use, and has no goroutines between calls.
type Pool struct {
	size    int
	workers *semaphore.Weighted // first come, first served
	cache   *cache
}

// NewPool returns a pool.
func NewPool() *Pool { return newPool(max(1, runtime.GOMAXPROCS(0)/2), generationSize) }

func newPool(workers, generation int) *Pool {
	return &Pool{size: workers, workers: semaphore.NewWeighted(int64(workers)), cache: newCache(generation)}
}

// Costs are in units of about 10 µs: what it takes to parse or serialize a point.
const (
	pointCost    = 1
	multiplyCost = 8
	turnCost     = 128
)

// turn is a goroutine's hold on a worker.
type turn struct {
	workers *semaphore.Weighted
	left    int
	held    bool
}

// spend comes before each piece of curve work. When the turn is used up it goes to the back of the
// queue, so not even one huge transaction keeps a worker for long.
func (t *turn) spend(ctx context.Context, cost int) error {
	if t.held && t.left <= 0 {
		t.end()
		runtime.Gosched() // with one processor, delivery would otherwise wait for preemption
	}
	if !t.held {
		if err := t.workers.Acquire(ctx, 1); err != nil {
			return err
		}
		t.held, t.left = true, turnCost
	}
	t.left -= cost
	return nil
}

func (t *turn) end() {
	if t.held {
		t.held = false
		t.workers.Release(1)
	}
}

// each calls do for 0 to n-1, in parallel, until one fails.
func (p *Pool) each(ctx context.Context, n int, do func(ctx context.Context, t *turn, i int) error) error {
	var next atomic.Int64
	work := func(ctx context.Context) error {
		t := turn{workers: p.workers}
		defer t.end()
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
