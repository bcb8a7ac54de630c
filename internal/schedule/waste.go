package schedule

import (
	"context"
	"time"

	"github.com/satcast/satcast/internal/limit"
)

// A fair share is still too much for work that comes to nothing, and is asked for again at once. So such
// work leaves a debt of time, which further large work waits out.
const (
	// freeDebt is forgiven, for slips, and debt never goes further ahead than maxDebt.
	freeDebt, maxDebt = 8 * time.Second, 30 * time.Second
	// debtorSpacing parts a debtor's clients when they may go on, so that what comes of the first counts against the next.
	debtorSpacing = 250 * time.Millisecond
)

// debt is guarded by Scheduler.mu.
type debt struct{ until time.Time }

// debtor is the subject. Clients without a token have nothing in common.
func (c *Client) debtor() *debt {
	if c.owner == (limit.Owner{}) {
		return &c.debt
	}
	return &c.scheduler.groups[groupKey{Owner: c.owner}].debt
}

// Wasted adds to the debt of the client's subject. It comes before Close, as AwaitDebt does.
func (c *Client) Wasted(pause time.Duration) {
	c.scheduler.mu.Lock()
	defer c.scheduler.mu.Unlock()
	d, now := c.debtor(), time.Now()
	d.until = now.Add(min(max(d.until.Sub(now), -freeDebt)+pause, maxDebt))
}

// AwaitDebt returns once the client's subject may start large work, or ctx ends.
func (c *Client) AwaitDebt(ctx context.Context) {
	for waited := false; ctx.Err() == nil; waited = true {
		c.scheduler.mu.Lock()
		d := c.debtor()
		left := time.Until(d.until)
		if left <= 0 && waited {
			d.until = time.Now().Add(debtorSpacing)
		}
		c.scheduler.mu.Unlock()
		if left <= 0 {
			return
		}
		select {
		case <-time.After(left):
		case <-ctx.Done():
		}
	}
}
