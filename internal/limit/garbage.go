package limit

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/satcast/satcast/internal/wake"
)

const (
	// crowdedGCPercent makes the collector cost about twice as much as Go's default does.
	crowdedGCPercent = 50
	// The room for garbage is never cut to less than minRoom, nor to less than one part in maxRoomDivisor.
	minRoom, maxRoomDivisor = 64 << 20, 10
	// scannedFactor keeps the usual room for a heap of which a quarter has pointers. Collections delay events.
	scannedFactor = 4
	garbagePoll   = 125 * time.Millisecond
)

// gcPercent returns the GOGC for a heap. A collection's cost is in following pointers, and watches have none. So
// the room for garbage goes by the part of the heap that has some.
func gcPercent(usual int, live, scanned uint64, crowded bool) int {
	percent := usual
	if room := max(scannedFactor*scanned, live/maxRoomDivisor, minRoom); usual > 0 && room < live {
		percent = max(1, int(uint64(usual)*room/live))
	}
	if crowded {
		return min(percent, crowdedGCPercent)
	}
	return percent
}

// BoundGarbage has Go collect more often while that is cheap, and while the budget is over half used, until ctx ends.
// Left alone, the heap grows to twice what is live, so a full budget would take twice its size.
func (b *Budget) BoundGarbage(ctx context.Context) {
	heap := []metrics.Sample{{Name: "/gc/gogc:percent"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}}
	metrics.Read(heap)
	usual := int(heap[0].Value.Uint64())
	current := usual
	set := func(percent int) {
		if percent != current {
			debug.SetGCPercent(percent)
			current = percent
		}
	}
	defer set(usual)
	wake.Every(ctx, garbagePoll, func() {
		metrics.Read(heap)
		set(gcPercent(usual, heap[1].Value.Uint64(), heap[2].Value.Uint64(), 2*b.Used() > b.size))
	})
}
