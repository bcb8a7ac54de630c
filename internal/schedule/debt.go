package schedule

import (
	"context"
	"maps"
	"time"

	"github.com/satcast/satcast/internal/limit"
)

// A fair share is still too much for work that never ends: work that comes to nothing and is asked for again at
// once, or a flood of old matches. Its garbage alone would keep the collector running. So such work leaves a debt
// of time, which more of its kind waits out.
const (
	// freeDebt is forgiven, for slips and short bursts, and debt never goes further ahead than maxDebt.
	freeDebt, maxDebt = 8 * time.Second, time.Minute
	// debtorSpacing parts a debtor's clients when they may go on, so that what comes of the first counts against the next.
	debtorSpacing = 250 * time.Millisecond
)

// debts is a subject's. Each is when it will be paid. It is guarded by Scheduler.mu.
type debts struct{ waste, bulk time.Time }

func incur(until *time.Time, pause time.Duration) {
	now := time.Now()
	*until = now.Add(min(max(until.Sub(now), -freeDebt)+pause, maxDebt))
}

// debtor is the subject, whose debts outlast its clients, or reconnecting would clear them. Clients without a
// token have nothing in common.
func (c *Client) debtor() *debts {
	s := c.scheduler
	if c.owner == (limit.Owner{}) {
		return &c.debts
	}
	if s.debtors[c.owner] == nil {
		if len(s.debtors) >= s.sweepAt {
			maps.DeleteFunc(s.debtors, func(_ limit.Owner, d *debts) bool { return min(time.Since(d.waste), time.Since(d.bulk)) >= freeDebt })
			s.sweepAt = 2*len(s.debtors) + 1
		}
		s.debtors[c.owner] = &debts{}
	}
	return s.debtors[c.owner]
}

// Wasted adds to the debt that AwaitDebt waits for.
func (c *Client) Wasted(pause time.Duration) {
	c.scheduler.mu.Lock()
	defer c.scheduler.mu.Unlock()
	incur(&c.debtor().waste, pause)
}

// Pace counts bulk work as taking that long, and waits while ctx's subject is ahead of that pace, or until ctx ends.
func Pace(ctx context.Context, pause time.Duration) {
	c, _ := ctx.Value(clientKey{}).(*Client)
	if c == nil {
		return
	}
	c.scheduler.mu.Lock()
	until := &c.debtor().bulk
	incur(until, pause)
	left := time.Until(*until)
	c.scheduler.mu.Unlock()
	if left > 0 {
		select {
		case <-time.After(left):
		case <-ctx.Done():
		}
	}
}

// AwaitDebt returns once the client's subject may start large work, or ctx ends.
func (c *Client) AwaitDebt(ctx context.Context) {
	for waited := false; ctx.Err() == nil; waited = true {
		c.scheduler.mu.Lock()
		d := c.debtor()
		left := time.Until(d.waste)
		if left <= 0 && waited {
			d.waste = time.Now().Add(debtorSpacing)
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
