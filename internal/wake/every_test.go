package wake

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestChoresAreInStepWheneverTheyBegan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		time.Sleep(170 * time.Millisecond)
		ctx, cancel := context.WithTimeout(t.Context(), 700*time.Millisecond)
		defer cancel()
		var got []int64
		Every(ctx, 250*time.Millisecond, func() { got = append(got, time.Since(began).Milliseconds()) })
		if want := []int64{250, 500, 750}; !slices.Equal(got, want) {
			t.Errorf("called after %v ms, want %v", got, want)
		}
	})
}

func TestAChoreThatEndsItselfIsNotCalledAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for range 64 { // A select with both ready chooses at random.
			ctx, cancel := context.WithCancel(t.Context())
			calls := 0
			Every(ctx, time.Second, func() {
				calls++
				time.Sleep(2 * time.Second)
				cancel()
			})
			if calls != 1 {
				t.Fatalf("it was called %d times", calls)
			}
		}
	})
}
