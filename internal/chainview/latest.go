package chainview

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// latest is something of the publisher's that changes. Callers that overlap share one request.
type latest[T any] struct {
	calls atomic.Uint64

	turn    *semaphore.Weighted // guards the rest, and is held over a request
	covered uint64              // the last call that the value is fresh enough for
	value   T
}

func newLatest[T any]() *latest[T] { return &latest[T]{turn: semaphore.NewWeighted(1)} }

// get returns the value as it was at some moment after the call began.
func (l *latest[T]) get(ctx context.Context, refresh func(old T) (T, error)) (none T, _ error) {
	call := l.calls.Add(1)
	if err := l.turn.Acquire(ctx, 1); err != nil {
		return none, err
	}
	defer l.turn.Release(1)
	if l.covered < call {
		covers := l.calls.Load()
		value, err := refresh(l.value)
		if err != nil {
			return none, err
		}
		l.value, l.covered = value, covers
	}
	return l.value, nil
}
