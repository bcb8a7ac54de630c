package chainview

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
)

func TestTurnsGoToTheLowestBlockAndTheLongestWaitInTurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			gate    turns
			readers sync.WaitGroup
			order   []uint32
		)
		for _, height := range []uint32{noHeight, 50, 40, 10, 30, 20} {
			readers.Go(func() {
				if err := gate.take(t.Context(), height); err != nil {
					t.Error(err)
				}
				order = append(order, height)
				gate.release()
			})
			synctest.Wait()
		}
		gate.release()
		readers.Wait()
		if want := []uint32{10, noHeight, 20, 50, 30, 40}; !slices.Equal(order, want) {
			t.Errorf("the turns went to %v, want %v", order, want)
		}
	})
}

func TestAReaderThatLeavesLosesNoTurn(t *testing.T) {
	gate := turns{free: 1}
	gone, leave := context.WithCancel(t.Context())
	leave()
	for range 100 { // with a turn free, take may see either that or the cancellation first
		if gate.take(gone, 1) == nil {
			if err := gate.take(gone, 2); !errors.Is(err, context.Canceled) {
				t.Fatalf("a second turn of one gave %v", err)
			}
			gate.release()
		}
		if gate.free != 1 || len(gate.waiting) > 0 {
			t.Fatalf("%d turns are free, and %d readers wait", gate.free, len(gate.waiting))
		}
	}
}
