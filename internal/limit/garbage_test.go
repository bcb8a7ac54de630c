package limit

import (
	"context"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"testing/synctest"
	"time"
)

func TestGarbageIsCollectedSoonerWhileTheBudgetIsCrowded(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(120))
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(1000, nil)
		ctx, stop := context.WithCancel(t.Context())
		go b.BoundGarbage(ctx)
		expect := func(want uint64) {
			t.Helper()
			time.Sleep(time.Second)
			setting := []metrics.Sample{{Name: "/gc/gogc:percent"}}
			if metrics.Read(setting); setting[0].Value.Uint64() != want {
				t.Errorf("with %d bytes used, GOGC is %d, want %d", b.Used(), setting[0].Value.Uint64(), want)
			}
		}
		account := b.Open(Owner{})
		defer account.Close()
		for _, step := range []struct {
			held int64
			want uint64
		}{{500, 120}, {501, 50}, {400, 120}, {700, 50}} {
			account.Return(b.Used())
			if err := account.Borrow(step.held); err != nil {
				t.Fatal(err)
			}
			expect(step.want)
		}
		stop()
		expect(120)
	})
}

func TestOnlyWhatHasPointersGetsTheUsualRoomForGarbage(t *testing.T) {
	const mb = 1 << 20
	for _, c := range []struct {
		usual         int
		live, scanned uint64
		crowded       bool
		want          int
	}{
		{100, 0, 0, false, 100},
		{100, 60 * mb, mb, false, 100},
		{100, 256 * mb, mb, false, 25},
		{100, 4000 * mb, mb, false, 10},
		{100, 4000 * mb, 750 * mb, false, 75},
		{100, 4000 * mb, 750 * mb, true, 50},
		{100, 4000 * mb, 1000 * mb, false, 100},
		{400, 4000 * mb, mb, false, 40},
		{-1, 4000 * mb, mb, true, -1}, // GOGC=off
	} {
		if got := gcPercent(c.usual, c.live, c.scanned, c.crowded); got != c.want {
			t.Errorf("%+v gave %d", c, got)
		}
	}
}
