package stream

import (
	"slices"
	"testing"
)

func TestOnlyTheNewestEndsAreRemembered(t *testing.T) {
	var e Engine
	for id := range ID(maxEnded + 5) {
		e.endings.add(&Info{ID: id})
	}
	if got := slices.Collect(e.Ended()); len(got) != maxEnded || got[0].ID != 5 {
		t.Errorf("got %d, from %s", len(got), got[0].ID)
	}
}
