package rescan

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestARescanGivesUpOnlyOnAClientThatHasStoppedReading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := New(Config{Found: func() {}})
		time.AfterFunc(patience-time.Second, func() { j.Next() })
		for i := range backlog + 1 {
			if err := j.handOver(t.Context(), Result{}); err != nil {
				t.Fatalf("result %d: %v", i, err)
			}
		}
		began := time.Now()
		if err := j.handOver(t.Context(), Result{}); err == nil || time.Since(began) != patience {
			t.Errorf("got %v after %v, want an error after %v", err, time.Since(began), patience)
		}
	})
}
