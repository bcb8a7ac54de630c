package client

import (
	"time"

	"github.com/cenkalti/backoff/v7"
)

// newBackoff returns the waits that Config describes. The library's jitter goes both ways, so a
// wait of half to all of d is three quarters of d, give or take a third.
func (c *Client) newBackoff() backoff.ExponentialBackOff {
	least, most := c.cfg.MinBackoff, c.cfg.MaxBackoff
	return backoff.ExponentialBackOff{InitialInterval: least - least/4, MaxInterval: most - most/4, Multiplier: 2, RandomizationFactor: 1.0 / 3}
}

// redials paces one stream's connections.
type redials struct {
	servers int
	waits   backoff.ExponentialBackOff
}

// wait is due after each connection, with how many in a row have brought no event.
func (r *redials) wait(failures int) time.Duration {
	if failures == 0 {
		r.waits.Reset()
	}
	if failures > 0 && failures%r.servers == 0 {
		return r.waits.NextBackOff()
	}
	sameRound := r.waits // a copy, so that the wait grows only once every server has failed
	return sameRound.NextBackOff()
}
