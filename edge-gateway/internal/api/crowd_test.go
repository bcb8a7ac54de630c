package api

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestReadersWaitInLineOnlyWhileTheDatabaseAnswers(t *testing.T) {
	for takes, want := range map[time.Duration]struct {
		served int32
		within time.Duration
	}{time.Second: {200, time.Minute}, time.Hour: {0, queryTimeout}} {
		synctest.Test(t, func(t *testing.T) { // Its clock is not real.
			c, began := newCrowd(queryTimeout), time.Now()
			query := func(ctx context.Context) error {
				select {
				case <-time.After(takes):
					return nil
				case <-ctx.Done():
					return ctx.Err()
				}
			}
			var served atomic.Int32
			var readers sync.WaitGroup
			for range 200 {
				readers.Go(func() {
					if c.wait(t.Context(), func(ctx context.Context) error { return c.ask(ctx, query) }) == nil {
						served.Add(1)
					}
				})
			}
			if readers.Wait(); served.Load() != want.served || time.Since(began) > want.within {
				t.Errorf("with queries of %s, %d were served in %s", takes, served.Load(), time.Since(began))
			}
		})
	}
}
