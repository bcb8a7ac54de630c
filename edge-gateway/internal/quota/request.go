package quota

import (
	"context"
	"time"
)

// kind is also how exchange.lua names a request.
type kind string

const (
	spend   kind = "spend"
	acquire kind = "acquire"
	release kind = "release"
	// announce changes nothing. It is answered once Redis has heard of its claim.
	announce kind = "announce"
)

type request struct {
	kind   kind
	claim  *Claim // Nil for a spend, and for a stream without a name.
	levels []level
	units  int64     // The change in units held.
	began  time.Time // When an acquire began.
	since  redisTime // When Redis first saw an acquire; 0 until it has.
	done   chan answer
}

// answer grants the request if it is the zero value.
type answer struct {
	retryAfter time.Duration
	refusal    *ExceededError
	replaced   bool // The request's claim has ended.
	undecided  bool // Ask again, passing since.
	since      redisTime
}

// submit has a request decided. One without a limit is decided in memory, and Redis hears of it
// with the next renewal, so the counts are there if a reload brings a limit.
//
// Whichever caller gets the turn sends everyone's requests in one round trip. That keeps the
// changes to Redis in one order, and a burst of clients needs no more connections. The wait is
// bounded by the store's timeout, and ignores ctx so that no grant goes unreported.
func (c *Counter) submit(ctx context.Context, req *request, limited bool) answer {
	c.mu.Lock()
	if !c.shared || !limited {
		defer c.mu.Unlock()
		return c.decideLocked(req, limited)
	}
	req.done = make(chan answer, 1)
	c.queue = append(c.queue, req)
	c.mu.Unlock()

	for len(req.done) == 0 {
		select {
		case a := <-req.done:
			return a
		case c.turn <- struct{}{}:
			if len(req.done) == 0 {
				c.exchange(ctx)
			}
			<-c.turn
		}
	}
	return <-req.done
}

// decideLocked answers from this gateway's counts alone.
func (c *Counter) decideLocked(req *request, limited bool) answer {
	if limited && c.store != nil && req.kind != release {
		c.metrics.alone.WithLabelValues(string(req.kind)).Inc()
	}
	if req.claim != nil && req.claim.ended {
		return answer{replaced: true}
	}
	var a answer
	switch req.kind {
	case spend:
		a.retryAfter = c.buckets.wait(req.levels, time.Now())
	case acquire:
		a.refusal = c.held.refusal(req.levels, req.units)
	case release, announce:
	}
	if a == (answer{}) {
		c.recordLocked(req)
		if req.claim != nil {
			c.changedLocked(req.claim)
		} else if c.store != nil {
			c.unsent.add(req.levels, req.units)
		}
	}
	return a
}

// recordLocked applies a granted request to this gateway's counts.
func (c *Counter) recordLocked(req *request) {
	if req.kind == spend {
		c.buckets.take(req.levels, time.Now())
	} else {
		c.held.add(req.levels, req.units)
	}
	if req.claim != nil {
		req.claim.units += req.units
	}
}
