package sample

import (
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satcast/satcast/internal/testkit/logtest"
)

func TestAFloodIsCountedAndHidesNoOtherLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var lines logtest.Log
		sampled := New(lines.Logger())
		ended := func(reason string) {
			sampled.Log(slog.LevelInfo, "ended", reason, func() []any { return []any{"reason", reason} })
		}
		for range Burst + 900 {
			ended("client")
		}
		ended("operator")
		time.Sleep(time.Second)
		ended("client")
		ended("client")
		for text, want := range map[string]int{"reason=client\n": Burst + 1, "reason=operator\n": 1, "reason=client skipped=900\n": 1} {
			if got := lines.Count(text); got != want {
				t.Errorf("%q was logged %d times, want %d", text, got, want)
			}
		}
	})
}
