package bus

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestConnectionsFillALinkAndKeepItsQueueShort(t *testing.T) {
	const duration = time.Minute
	for name, link := range map[string]struct {
		connections, partsPerSecond int
		latency                     time.Duration
	}{
		"10 Mbit/s":              {3, 10, 20 * time.Millisecond},
		"100 Mbit/s, many":       {12, 100, 20 * time.Millisecond},
		"100 Mbit/s, far, alone": {1, 100, 250 * time.Millisecond},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), duration)
				defer cancel()
				var mu sync.Mutex
				var longest time.Duration
				carried, free := 0, time.Now()
				// send returns how long a part takes to come.
				send := func() time.Duration {
					mu.Lock()
					defer mu.Unlock()
					wait := max(time.Until(free), 0) + time.Second/time.Duration(link.partsPerSecond)
					free, longest, carried = time.Now().Add(wait), max(longest, wait), carried+1
					return wait + link.latency
				}
				var calls sync.WaitGroup
				for range link.connections {
					var p pace
					for range 2 * maxParts {
						calls.Go(func() {
							for ctx.Err() == nil {
								if f, err := p.start(ctx); err == nil {
									time.Sleep(send())
									p.land(f)
								}
							}
						})
					}
				}
				calls.Wait()
				if capacity := link.partsPerSecond * int(duration.Seconds()); carried < capacity*9/10 || longest > 2*paceDelay {
					t.Errorf("the link carried %d parts of %d, and had a queue of up to %s", carried, capacity, longest)
				}
			})
		})
	}
}
