// Package workpool bounds how much computing of one kind runs at once, so that live delivery goes on
// however many clients ask for it.
package workpool

import (
	"context"
	"runtime"

	"golang.org/x/sync/semaphore"
)

// Pool gives out turns in the order in which they are asked for. It has no goroutines: work runs in
// its caller's, so each caller has at most one place in the line.
type Pool struct{ turns *semaphore.Weighted }

// New returns a pool with that many turns at once.
func New(size int) *Pool { return &Pool{semaphore.NewWeighted(int64(size))} }

// Half returns a pool that leaves half of the processors to other work.
func Half() *Pool { return New(max(1, runtime.GOMAXPROCS(0)/2)) }

// Do runs work when its turn comes, unless ctx ends first.
func (p *Pool) Do(ctx context.Context, work func() error) error {
	if err := p.turns.Acquire(ctx, 1); err != nil {
		return err
	}
	defer p.turns.Release(1)
	return work()
}
