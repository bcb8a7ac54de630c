package wake

import (
	"context"
	"time"
)

// Every calls f at each multiple of the interval, until ctx ends. That keeps a process's chores in step. Most of them
// cost less than waking the process for them does.
func Every(ctx context.Context, interval time.Duration, f func()) {
	ticker := time.NewTicker(interval - time.Duration(time.Now().UnixNano()).Abs()%interval)
	defer ticker.Stop()
	for inStep := false; ; inStep = true {
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
		if ctx.Err() != nil { // even if a tick is due too
			return
		}
		if !inStep {
			ticker.Reset(interval)
		}
		f()
	}
}
