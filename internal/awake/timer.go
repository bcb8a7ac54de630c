package awake

import (
	"context"
	"sync"
	"time"
)

// Timer calls a function once enough time has counted on a Clock.
type Timer struct {
	clock *Clock
	limit time.Duration

	mu    sync.Mutex
	began Time
	real  *time.Timer // nil once it has been stopped, or has fired
}

// AfterFunc calls f, in a goroutine of its own, once limit has counted.
func (c *Clock) AfterFunc(limit time.Duration, f func()) *Timer {
	t := &Timer{clock: c, limit: limit, began: c.Now()}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.real = time.AfterFunc(limit, func() {
		if t.due() {
			f()
		}
	})
	return t
}

// due sets the real timer again if some of the wait is left.
func (t *Timer) due() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.real == nil {
		return false
	}
	if left := t.limit - t.clock.Since(t.began); left > 0 {
		t.real.Reset(max(left, TickInterval)) // the clock may be standing still
		return false
	}
	t.real = nil
	return true
}

// Restart begins the wait anew, unless it is over.
func (t *Timer) Restart() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.began = t.clock.Now()
}

// Stop keeps the function from being called, unless it already has been.
func (t *Timer) Stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.real != nil {
		t.real.Stop()
		t.real = nil
	}
}

// WithTimeout returns a context that ends, with the cause context.DeadlineExceeded, once limit has counted.
func (c *Clock) WithTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := c.AfterFunc(limit, func() { cancel(context.DeadlineExceeded) })
	return ctx, func() { timer.Stop(); cancel(nil) }
}
