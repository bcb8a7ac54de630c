package node

import (
	"math"
	"sync/atomic"
	"time"
)

// clock is the node's time, as btcd's MedianTimeSource. It takes no samples from peers.
type clock struct {
	mock atomic.Int64 // Unix seconds; zero is the system's time
	// lenient is set, under the writer lock, while btcd looks again at a block that it has accepted.
	// The time may have gone back since, and the block must not then count as from the future.
	lenient bool
}

func (c *clock) now() time.Time {
	if mock := c.mock.Load(); mock != 0 {
		return time.Unix(mock, 0)
	}
	return time.Now()
}

func (c *clock) AdjustedTime() time.Time {
	if c.lenient {
		return time.Unix(math.MaxUint32, 0)
	}
	return c.now().Truncate(time.Second)
}

func (c *clock) AddTimeSample(string, time.Time) {}
func (c *clock) Offset() time.Duration           { return 0 }

// leniently runs check with no limit on how late a block's time may be.
func (c *clock) leniently(check func() error) error {
	c.lenient = true
	defer func() { c.lenient = false }()
	return check()
}

// Now returns the node's time.
func (n *Node) Now() time.Time { return n.clock.now() }

// SetMockTime stops the node's clock at a Unix time. Zero returns it to the system's.
func (n *Node) SetMockTime(seconds int64) {
	n.clock.mock.Store(seconds)
	n.expire()
}
