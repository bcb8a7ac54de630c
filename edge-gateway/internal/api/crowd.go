package api

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// wokenAtOnce is half of the store's connections.
const wokenAtOnce = 4

// crowd has the turns of the feeds' readers, so that thousands who wake together leave connections for other calls.
// A long wait for a turn is not the database's failure, as long as it is answering those ahead.
type crowd struct {
	turns    *semaphore.Weighted
	patience time.Duration
	answers  atomic.Uint64
}

func newCrowd(patience time.Duration) *crowd {
	return &crowd{turns: semaphore.NewWeighted(wokenAtOnce), patience: patience}
}

// wait runs queue, whose context ends once no query has been answered for patience.
func (c *crowd) wait(ctx context.Context, queue func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel()
	watcher.Go(func() {
		ticker := time.NewTicker(c.patience)
		defer ticker.Stop()
		for seen := c.answers.Load(); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			if now := c.answers.Load(); now != seen {
				seen = now
			} else {
				cancel()
			}
		}
	})
	return queue(ctx)
}

// ask runs a query in its turn.
func (c *crowd) ask(ctx context.Context, query func(context.Context) error) error {
	if err := c.turns.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.turns.Release(1)
	ctx, cancel := context.WithTimeout(ctx, c.patience)
	defer cancel()
	err := query(ctx)
	if ctx.Err() == nil {
		c.answers.Add(1)
	}
	return err
}
