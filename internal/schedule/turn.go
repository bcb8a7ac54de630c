package schedule

import (
	"context"
	"runtime"
	"time"

	"github.com/satcast/satcast/internal/limit"
)

// slight is how much work Spend allows without a processor.
const slight = quantum / 4

type clientKey struct{}

// Context returns a ctx in which turns are the client's. Under a ctx that has no client, they never wait.
func (c *Client) Context(ctx context.Context) context.Context {
	return context.WithValue(ctx, clientKey{}, c)
}

// Shared returns a ctx for work that other tenants will wait for, so that it does not queue behind its
// own tenant's. All such work is one tenant. The caller must call done.
func Shared(ctx context.Context) (_ context.Context, done func()) {
	c, _ := ctx.Value(clientKey{}).(*Client)
	if c == nil {
		return ctx, func() {}
	}
	shared := c.scheduler.Join(limit.Owner{Tenant: "shared work", Subject: c.owner.Tenant})
	return shared.Context(ctx), shared.Close
}

// Turn is a goroutine's hold on a processor, for work that only computes. The zero Turn holds none.
// A goroutine must End it before it blocks, and before it calls anything that takes a turn of its own.
type Turn struct {
	client *Client // nil unless it is held
	start  time.Time
	// spent adds up the estimates since the turn was taken, or while it is not held, since it was ended.
	spent time.Duration
}

// Take comes before each small piece of work, with an estimate of its time. It waits for a processor if
// the turn has none, or has had its quantum.
func (t *Turn) Take(ctx context.Context, cost time.Duration) error {
	if t.client != nil && t.spent < quantum {
		t.spent += cost
		return nil
	}
	if t.client != nil {
		t.End()
		runtime.Gosched() // with one processor, jobs would otherwise wait for preemption
	}
	c, _ := ctx.Value(clientKey{}).(*Client)
	if c == nil {
		t.spent = 0
		return ctx.Err()
	}
	if err := c.scheduler.await(ctx, &c.scheduler.turns, &c.turns); err != nil {
		return err
	}
	t.client, t.start, t.spent = c, time.Now(), cost
	return nil
}

// Spend is Take for work within a job that is usually slight, and cannot be broken off. It needs no
// processor until the estimates add up, and it waits even if ctx has ended.
func (t *Turn) Spend(ctx context.Context, cost time.Duration) {
	if t.spent+cost < slight || t.client != nil && t.spent < quantum {
		t.spent += cost
		return
	}
	_ = t.Take(context.WithoutCancel(ctx), cost) // only ctx could fail it
}

// End gives the processor back, if the turn has one. It can be taken again.
func (t *Turn) End() {
	if c := t.client; c != nil {
		c.scheduler.mu.Lock()
		defer c.scheduler.mu.Unlock()
		c.turns.charge(max(t.spent, time.Since(t.start)))
		c.scheduler.turns.release()
	}
	*t = Turn{}
}
