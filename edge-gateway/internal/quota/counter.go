// Package quota counts watch units and rate tokens, in one gateway or across all that share a Redis.
//
// A gateway's own memory is the truth about what it holds. Redis has a copy of each gateway's
// counts under a lease, and decides every charge that has a limit against the sum of those copies.
// Whenever the copy is in doubt the gateway writes it anew, and while Redis cannot be reached the
// gateway applies the same rules to its own counts alone.
//
// A stream may have a name, by which a later one ends it and frees its units. See Claim.
package quota

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/satcast/satcast/internal/wake"
)

const (
	// renewEvery is also about how long a refusal takes when other gateways hold units.
	renewEvery = 250 * time.Millisecond
	// leaseTime and the longest pause of a waiting Hold must add up to well under 10 s.
	leaseTime = 6 * time.Second
	// settleTime is how long the other gateways get to restore their counts after Redis lost them.
	settleTime = 2 * time.Second

	firstPause   = renewEvery / 2
	longestPause = time.Second
)

// Config configures a Counter.
type Config struct {
	RedisURL string // Empty counts in memory only.
	RedisTLS TLSFiles
	Log      *slog.Logger          // Nil discards.
	Metrics  prometheus.Registerer // Nil registers nothing.
}

// Counter is one gateway's counts. It is safe for concurrent use.
type Counter struct {
	log     *slog.Logger
	metrics *metrics // Nil without Redis.
	store   store    // Nil without Redis.
	settle  time.Duration

	// turn is held by the one goroutine that is using store. It is taken before mu, and mu is
	// never held while Redis is asked.
	turn chan struct{}
	// complaint is the last that was logged of an outage. It is under the turn.
	complaint complaint

	mu      sync.Mutex
	held    tally
	buckets buckets
	claims  claims
	shared  bool       // Whether Redis decides.
	unsent  tally      // The changes to held that Redis has yet to be told, but for those of claims.
	queue   []*request // Empty unless shared. Each caller blocks, so it has at most one request here.
	settled time.Time  // Until then, Redis may lack other gateways' counts.
}

// New returns a Counter. It does not contact Redis, so only a bad URL or TLS file is an error.
func New(cfg Config) (*Counter, error) {
	c := &Counter{log: cfg.Log, settle: settleTime, turn: make(chan struct{}, 1), held: tally{}, unsent: tally{}, claims: newClaims()}
	if c.log == nil {
		c.log = slog.New(slog.DiscardHandler)
	}
	var err error
	if c.store, err = newStore(cfg.RedisURL, cfg.RedisTLS); err != nil {
		return nil, err
	}
	if c.store != nil {
		c.metrics = newMetrics(cfg.Metrics)
		c.shared = true
	}
	return c, nil
}

// Run renews the lease, and reconnects to Redis when needed, until ctx ends. Then it gives up the
// lease, which frees this gateway's units at once, and the Counter goes on in memory.
func (c *Counter) Run(ctx context.Context) {
	upkeep := func() {
		c.mu.Lock()
		c.buckets.rotate(time.Now())
		c.mu.Unlock()
		if c.store != nil && ctx.Err() == nil {
			c.renew(ctx)
		}
	}
	upkeep()
	wake.Every(ctx, renewEvery, upkeep)
	if c.store != nil {
		c.leave(ctx)
	}
}

// Spend takes one token from each of the account's buckets and returns 0, or takes none and
// returns how long it is until it could.
func (c *Counter) Spend(ctx context.Context, account Account, limits Limits) (retryAfter time.Duration) {
	if !limits.hasRate() {
		return 0
	}
	req := &request{kind: spend, levels: account.levels(limits)}
	// This gateway's buckets are never emptier than the shared ones, so a flood stops here.
	c.mu.Lock()
	retryAfter = c.buckets.wait(req.levels, time.Now())
	c.mu.Unlock()
	if retryAfter > 0 {
		return retryAfter
	}
	return c.submit(ctx, req, true).retryAfter
}

// Acquire charges the account for more units, all or none. It returns an *ExceededError if they
// do not fit, ErrReplaced if the account's claim has ended, or ctx's error.
//
// Units that another gateway holds count towards a refusal only once that gateway has shown itself
// alive since the call began. Until it has, or its lease has run out, Acquire waits: the caller
// may be that gateway's own client, moving its watches here after a crash.
func (c *Counter) Acquire(ctx context.Context, account Account, limits Limits, units uint64) error {
	req := &request{kind: acquire, claim: account.Claim, levels: account.levels(limits), units: capped(units, maxUnits+1), began: time.Now()}
	pauses := backoff.ExponentialBackOff{InitialInterval: firstPause, Multiplier: 2, MaxInterval: longestPause}
	for ctx.Err() == nil {
		answer := c.submit(ctx, req, limits.hasQuota())
		switch {
		case answer.replaced:
			return ErrReplaced
		case answer.refusal != nil:
			return answer.refusal
		case !answer.undecided:
			return nil
		}
		req.since = answer.since
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// Release gives back units that Acquire granted. If the account has a quota, other gateways can
// use them once it returns. It finishes even if ctx has ended. A claim that has ended has none left to give.
func (c *Counter) Release(ctx context.Context, account Account, limits Limits, units uint64) {
	req := &request{kind: release, claim: account.Claim, levels: account.levels(limits), units: -capped(units, maxUnits)}
	c.submit(ctx, req, limits.hasQuota())
}
