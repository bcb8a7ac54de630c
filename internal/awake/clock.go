// Package awake measures silence without counting the listener's own delays. A process that was
// stopped, starved of CPU or behind with its reading has heard nothing, however healthy its peers are.
package awake

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/satcast/satcast/internal/wake"
)

const (
	// TickInterval is how often a clock must tick to keep up with real time.
	TickInterval = 250 * time.Millisecond
	// maxStep is the most that a clock counts from one tick to the next.
	maxStep = 2 * TickInterval
)

// Time is a reading of a Clock. It means nothing to another one.
type Time time.Duration

// Sub returns the time that counted from u to t.
func (t Time) Sub(u Time) time.Duration { return time.Duration(t - u) }

// Clock keeps real time for as long as it ticks, and stands still when the ticks stop. A tick is
// its owner's proof of being able to hear. The zero Clock waits for its first. It is safe for concurrent use.
type Clock struct {
	mu      sync.Mutex
	counted Time      // up to the last tick
	ticked  time.Time // zero before the first
}

// Now never goes back.
func (c *Clock) Now() Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.at(time.Now())
}

// Since returns the time that has counted since t.
func (c *Clock) Since(t Time) time.Duration { return c.Now().Sub(t) }

func (c *Clock) at(now time.Time) Time {
	if c.ticked.IsZero() {
		return 0
	}
	return c.counted + Time(min(now.Sub(c.ticked), maxStep))
}

// Tick lets the clock go on for another step. Ticks that come in a burst count no more than one.
func (c *Clock) Tick() {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	c.counted, c.ticked = c.at(now), now
}

// Run ticks until ctx ends, which makes this a clock of the time that the process has been running.
func (c *Clock) Run(ctx context.Context) {
	c.Tick()
	wake.Every(ctx, TickInterval, func() {
		// A timer wakes its goroutine ahead of all others. One that reads the network has to queue.
		runtime.Gosched()
		c.Tick()
	})
}
