package addressindex

import (
	"context"
	"iter"
	"sync"
)

// readers is how many blocks a build or a search reads at once.
const readers = 4

// inOrder yields read's results for 0 to n-1, while it works on the next few. No call outlives the loop.
func inOrder[T any](ctx context.Context, n int, read func(ctx context.Context, i int) (T, error)) iter.Seq2[T, error] {
	type result struct {
		value T
		err   error
	}
	return func(yield func(T, error) bool) {
		var workers sync.WaitGroup
		defer workers.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		lanes := make([]chan result, min(n, readers))
		for lane := range lanes {
			lanes[lane] = make(chan result)
			workers.Go(func() {
				for i := lane; i < n && ctx.Err() == nil; i += len(lanes) {
					value, err := read(ctx, i)
					select {
					case lanes[lane] <- result{value, err}:
					case <-ctx.Done():
					}
				}
			})
		}
		for i := range n {
			var r result
			select {
			case r = <-lanes[i%len(lanes)]:
			case <-ctx.Done():
				r.err = ctx.Err()
			}
			if !yield(r.value, r.err) {
				return
			}
		}
	}
}
