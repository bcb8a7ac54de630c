package limit

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// crowdedGCPercent makes the collector cost about twice as much as Go's default does.
	crowdedGCPercent = 50
	garbagePoll      = 100 * time.Millisecond
)

// BoundGarbage has Go collect more often while the budget is over half used, until ctx ends. Left alone, the
// heap grows to twice what is live, so a full budget would take twice its size.
func (b *Budget) BoundGarbage(ctx context.Context) {
	setting := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	metrics.Read(setting)
	usual := int(setting[0].Value.Uint64())
	current := usual
	set := func(percent int) {
		if percent != current {
			debug.SetGCPercent(percent)
			current = percent
		}
	}
	defer set(usual)
	ticker := time.NewTicker(garbagePoll)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if 2*b.Used() > b.size {
			set(min(usual, crowdedGCPercent))
		} else {
			set(usual)
		}
	}
}
