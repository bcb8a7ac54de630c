// Package limit caps how many of something a gateway has at once, and refuses the rest.
package limit

import "sync/atomic"

// Counter counts slots in use. A Max of 0 is no limit.
type Counter struct {
	Max  uint32
	used atomic.Uint32
}

// Take claims a slot if one is free. The caller must Release it.
func (c *Counter) Take() bool {
	for {
		used := c.used.Load()
		if c.Max != 0 && used >= c.Max {
			return false
		}
		if c.used.CompareAndSwap(used, used+1) {
			return true
		}
	}
}

// Release frees a slot.
func (c *Counter) Release() { c.used.Add(^uint32(0)) }
