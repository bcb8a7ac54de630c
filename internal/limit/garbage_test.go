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
