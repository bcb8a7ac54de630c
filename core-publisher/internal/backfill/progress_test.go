package backfill

import (
	"strings"
	"testing"
	"time"

	"github.com/satcast/satcast/internal/testkit/logtest"
)

func TestProgressEstimatesFromTheRecentPace(t *testing.T) {
	var log logtest.Log
	p := New("the index", log.Logger())
	for i, height := range []uint32{950, 0, 300, 500, 510, 600, 1000, 999} {
		p.At(height, 1000, time.Unix(int64(5*i), 0))
		if want, checked := map[uint32]time.Duration{0: 0, 600: 40 * time.Second, 1000: 0}[height]; checked && p.Left() != want {
			t.Errorf("at height %d, %v are left, want %v", height, p.Left(), want)
		}
	}
	lines := strings.Split(strings.TrimSpace(log.String()), "\n")
	want := []string{"height=0 tip=1000", "height=500 tip=1000 time_left=10s", "height=600 tip=1000 time_left=40s", "height=1000 took=25s"}
	for i := range want {
		if len(lines) != len(want) || !strings.HasSuffix(lines[i], want[i]) {
			t.Fatalf("got\n%swant lines that end %q", log.String(), want)
		}
	}
}
