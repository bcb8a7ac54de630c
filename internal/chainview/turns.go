package chainview

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"
)

// noHeight is for a read that is not of a block.
const noHeight = math.MaxUint32

// turns bounds the reads in flight. Every other turn goes to the one that has waited longest, so none
// starves, and the rest to the lowest block. Clients that are far behind thus catch up with those ahead of
// them, and share their reads from there on. In plain order of arrival they would stay apart, and a fleet
// spread over more blocks than the cache holds would read each block once for each client.
type turns struct {
	mu      sync.Mutex
	free    int
	waiting []*waiter // in order of arrival; at most one for each reading goroutine
	lowest  bool      // whether the last turn went by height
}

type waiter struct {
	height uint32
	given  chan struct{}
}

// take waits for a turn, which the caller must release unless there is an error.
func (t *turns) take(ctx context.Context, height uint32) error {
	w := &waiter{height, make(chan struct{})}
	t.mu.Lock()
	t.waiting = append(t.waiting, w)
	t.give()
	t.mu.Unlock()
	select {
	case <-w.given:
		return nil
	case <-ctx.Done():
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.Index(t.waiting, w); i >= 0 {
		t.waiting = slices.Delete(t.waiting, i, i+1)
		return ctx.Err()
	}
	return nil // it was given meanwhile
}

// spare reports whether a read could start at once.
func (t *turns) spare() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.free > 0
}

func (t *turns) release() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.free++
	t.give()
}

// give hands out a turn, if one is free and wanted. The caller holds mu.
func (t *turns) give() {
	if t.free == 0 || len(t.waiting) == 0 {
		return
	}
	next := t.waiting[0]
	if t.lowest = !t.lowest; t.lowest {
		next = slices.MinFunc(t.waiting, func(a, b *waiter) int { return cmp.Compare(a.height, b.height) })
	}
	t.waiting = slices.DeleteFunc(t.waiting, func(w *waiter) bool { return w == next })
	t.free--
	close(next.given)
}
