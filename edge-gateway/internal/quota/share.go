package quota

import (
	"context"
	"maps"
	"slices"
	"time"
)

// maxBatch bounds the requests, and the unsent changes and claims of others, in one script, during
// which Redis serves nobody else. The rest go in the next.
const maxBatch = 256

const remindEvery = time.Minute

type complaint struct {
	at     time.Time
	remedy string
}

// renew keeps the lease and sends the unsent changes, or tries to get back to Redis.
func (c *Counter) renew(ctx context.Context) {
	c.turn <- struct{}{}
	defer func() { <-c.turn }()

	c.mu.Lock()
	shared, rounds := c.shared, 1+max(len(c.unsent), len(c.claims.unsent))/maxBatch
	c.mu.Unlock()
	if shared {
		for range rounds {
			c.exchange(ctx)
		}
		return
	}
	err := c.rebuild(ctx)
	if err == nil {
		// A Redis that takes the counts but refuses the script is not back.
		err = c.sendBatch(ctx)
	}
	if err != nil {
		c.metrics.errors.Inc()
		if ctx.Err() == nil {
			c.remind(ctx, err)
		}
		return
	}
	c.mu.Lock()
	c.shared = true
	c.mu.Unlock()
	c.metrics.up.Set(1)
	c.log.InfoContext(ctx, "Redis is back; quotas and rate limits are shared again", "redis", c.store.address())
}

// exchange renews the lease and answers a batch of requests. The caller holds the turn.
func (c *Counter) exchange(ctx context.Context) {
	c.mu.Lock()
	shared := c.shared
	c.mu.Unlock()
	if !shared {
		return
	}
	// Other callers depend on this round trip, so this caller's cancellation must not end it.
	ctx = context.WithoutCancel(ctx)

	if c.store.joined() {
		err := c.sendBatch(ctx)
		if err == nil {
			return
		}
		c.metrics.errors.Inc()
		c.log.WarnContext(ctx, "writing this gateway's quota counts to Redis again", "cause", err)
	}
	// A failed script may or may not have run. Writing the counts anew settles that.
	err := c.rebuild(ctx)
	if err == nil {
		err = c.sendBatch(ctx)
	}
	if err != nil {
		c.metrics.errors.Inc()
		c.countAlone()
		c.complain(ctx, "Redis is unavailable; this gateway counts quotas and rate limits alone", err, c.store.remedy(ctx, err))
		return
	}
	c.metrics.up.Set(1)
}

// remind keeps an outage in the log for as long as it lasts, since clients notice nothing. It speaks at once if there
// is something else to do, as when a Redis that was down comes back with another ACL.
func (c *Counter) remind(ctx context.Context, err error) {
	if remedy := c.store.remedy(ctx, err); remedy != c.complaint.remedy || time.Since(c.complaint.at) >= remindEvery {
		c.complain(ctx, "this gateway still counts quotas and rate limits alone", err, remedy)
	}
}

func (c *Counter) complain(ctx context.Context, message string, err error, remedy string) {
	c.complaint = complaint{time.Now(), remedy}
	c.log.ErrorContext(ctx, message, "redis", c.store.address(), "cause", err, "remedy", remedy)
}

// sendBatch leaves the requests in the queue if it fails.
func (c *Counter) sendBatch(ctx context.Context) error {
	c.mu.Lock()
	c.deferUnsettledLocked()
	batch := slices.Clone(c.queue[:min(len(c.queue), maxBatch)])
	changes, claims := c.takeUnsentLocked(batch), c.claims.takeUnsent(batch)
	c.mu.Unlock()

	answers, replaced, err := c.store.exchange(ctx, changes, claims, batch)
	if err != nil {
		return err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	c.queue = slices.Delete(c.queue, 0, len(batch))
	for _, id := range replaced {
		c.loseLocked(id)
	}
	for i, req := range batch {
		// What Redis has granted to a claim that ended here meanwhile goes back when it hears of that.
		if req.claim != nil && req.claim.ended {
			answers[i] = answer{replaced: true}
		}
		if answers[i] == (answer{}) {
			c.recordLocked(req)
		}
		req.done <- answers[i]
	}
	return nil
}

// deferUnsettledLocked puts off acquires while Redis may lack other gateways' counts, but none for
// so long that a Redis which keeps losing data could stall it.
func (c *Counter) deferUnsettledLocked() {
	now := time.Now()
	if !now.Before(c.settled) {
		return
	}
	c.queue = slices.DeleteFunc(c.queue, func(req *request) bool {
		if req.kind != acquire || now.Sub(req.began) > 2*c.settle {
			return false
		}
		req.done <- answer{undecided: true, since: req.since}
		return true
	})
}

// takeUnsentLocked takes first the changes that the batch's answers depend on.
func (c *Counter) takeUnsentLocked(batch []*request) tally {
	changes := tally{}
	take := func(k key) {
		if units, ok := c.unsent[k]; ok {
			changes[k] = units
			delete(c.unsent, k)
		}
	}
	for _, req := range batch {
		for _, l := range req.levels {
			take(l.key)
		}
	}
	for k := range c.unsent {
		if len(changes) >= maxBatch {
			break
		}
		take(k)
	}
	return changes
}

// rebuild replaces Redis's copy of this gateway's counts. The caller holds the turn.
func (c *Counter) rebuild(ctx context.Context) error {
	first := !c.store.joined()
	if err := c.store.connect(ctx); err != nil {
		return err
	}
	c.mu.Lock()
	first = first && c.shared
	held, claims := maps.Clone(c.held), c.claims.takeAll()
	c.unsent = tally{}
	c.mu.Unlock()

	if err := c.store.join(ctx, held, claims); err != nil {
		return err
	}
	if !first {
		c.metrics.rebuilds.Inc()
		c.mu.Lock()
		c.settled = time.Now().Add(c.settle)
		c.mu.Unlock()
	}
	// A stream that was replaced meanwhile counts again until its claim is sent. The caller sends the last batch.
	for range len(claims) / maxBatch {
		if err := c.sendBatch(ctx); err != nil {
			return err
		}
	}
	return nil
}

// countAlone stops asking Redis, and answers those who were waiting for it.
func (c *Counter) countAlone() {
	c.metrics.up.Set(0)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.shared = false
	for _, req := range c.queue {
		req.done <- c.decideLocked(req, true)
	}
	c.queue = nil
}

func (c *Counter) leave(ctx context.Context) {
	c.turn <- struct{}{}
	defer func() { <-c.turn }()

	c.mu.Lock()
	shared := c.shared
	c.mu.Unlock()
	c.countAlone()
	if shared && c.store.joined() {
		if err := c.store.leave(context.WithoutCancel(ctx)); err != nil {
			c.log.WarnContext(ctx, "could not give up the quota lease; it will run out", "cause", err)
		}
	}
	c.store.disconnect()
}
