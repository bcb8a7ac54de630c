package logwriter

import (
	"errors"
	"testing"
	"testing/synctest"

	"github.com/satcast/satcast/core-publisher/internal/source"
)

func stepOfWeight(weight int) source.Step { return make(source.Step, weight) }

func TestOverflowIsNeverAShorterQueue(t *testing.T) {
	q := newQueue()
	q.Offer(stepOfWeight(maxWeight + 1))
	if steps, err := q.take(); len(steps) != 1 || err != nil {
		t.Fatalf("one large step came out as %d: %v", len(steps), err)
	}
	q.Offer(stepOfWeight(maxWeight))
	q.Offer(stepOfWeight(1))
	q.Offer(stepOfWeight(1))
	if steps, err := q.take(); !errors.Is(err, errOverflow) {
		t.Fatalf("got %d steps and %v", len(steps), err)
	}
}

func TestPaceWaitsUntilTheQueueIsTakenOrClosed(t *testing.T) {
	for _, release := range []func(*queue){func(q *queue) { _, _ = q.take() }, (*queue).close} {
		synctest.Test(t, func(t *testing.T) {
			q := newQueue()
			q.Offer(stepOfWeight(paceWeight - 1))
			if err := q.Pace(t.Context()); err != nil {
				t.Fatal(err)
			}
			q.Offer(stepOfWeight(1))
			done := make(chan error, 1)
			go func() { done <- q.Pace(t.Context()) }()
			if synctest.Wait(); len(done) > 0 {
				t.Fatal("Pace did not wait")
			}
			release(q)
			if err := <-done; err != nil {
				t.Fatal(err)
			}
		})
	}
}
