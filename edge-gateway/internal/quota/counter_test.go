package quota

import (
	"context"
	"errors"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/satcast/satcast/internal/testkit/redistest"
)

// everywhere holds each way of counting to the same rules. Where there is one gateway, a is b.
func everywhere(t *testing.T, test func(t *testing.T, a, b *gateway)) {
	t.Parallel()
	t.Run("in memory", func(t *testing.T) {
		g := startGateway(t, "")
		test(t, g, g)
	})
	t.Run("Redis down", func(t *testing.T) {
		server := redistest.New(t)
		server.Kill()
		g := startGateway(t, server.URL())
		test(t, g, g)
	})
	t.Run("two gateways", func(t *testing.T) {
		server := redistest.New(t)
		test(t, startGateway(t, server.URL()), startGateway(t, server.URL()))
	})
}

func TestQuota(t *testing.T) {
	everywhere(t, func(t *testing.T, a, b *gateway) {
		ten := quotaOf(10)
		a.wantGranted(wallet, ten, 6)
		b.wantRefused(wallet, ten, 5, ExceededError{Held: 6, Quota: 10})
		b.wantGranted(wallet, ten, 4)
		b.wantGranted(Account{Token: "other"}, ten, 10)
		b.wantRefused(wallet, ten, math.MaxUint64, ExceededError{Held: 10, Quota: 10})
		b.wantRefused(wallet, quotaOf(0), 1, ExceededError{Held: 10, Quota: 0})

		ended, cancel := context.WithCancel(t.Context())
		cancel()
		a.Release(ended, wallet, ten, 6)
		if err := b.Acquire(ended, wallet, ten, 1); !errors.Is(err, context.Canceled) {
			t.Errorf("got the error %v", err)
		}
		b.wantGranted(wallet, ten, 6)
		b.wantGranted(wallet, quotaOf(math.MaxUint64), 1<<40)
	})
}

func TestSubjectsShareTheirTenantsCeiling(t *testing.T) {
	everywhere(t, func(_ *testing.T, a, b *gateway) {
		limits := Limits{Token: quotaOf(10).Token, Subject: quotaOf(6).Token}
		first, second := Account{Token: "fleet", Subject: "x:1"}, Account{Token: "fleet", Subject: "x:2"}
		a.wantGranted(first, limits, 6)
		a.wantRefused(first, limits, 1, ExceededError{Held: 6, Quota: 6})
		b.wantRefused(second, limits, 5, ExceededError{Held: 6, Quota: 10})
		b.wantGranted(second, limits, 4)
		b.wantGranted(Account{Token: "fleet:x", Subject: "1"}, limits, 6)
		a.Release(context.Background(), first, limits, 2)
		b.wantGranted(second, limits, 2)
	})
}

func TestUnitsCountBeforeThereIsAQuota(t *testing.T) {
	everywhere(t, func(_ *testing.T, a, _ *gateway) {
		a.wantGranted(wallet, Limits{}, 7)
		a.wantRefused(wallet, quotaOf(7), 1, ExceededError{Held: 7, Quota: 7})
	})
}

func TestRacingNeverExceedsTheQuota(t *testing.T) {
	everywhere(t, func(t *testing.T, a, b *gateway) {
		const quota, racers = 100, 2 * (maxBatch + 50)
		limits := quotaOf(quota)
		var granted atomic.Int64
		var group sync.WaitGroup
		for i := range racers {
			group.Go(func() {
				err := []*gateway{a, b}[i%2].try(wallet, limits, 1)
				if err == nil {
					granted.Add(1)
				} else if got, ok := errors.AsType[*ExceededError](err); !ok || got.Held != quota {
					t.Errorf("got the error %v", err)
				}
			})
		}
		group.Wait()
		if granted.Load() != quota {
			t.Errorf("%d units were granted", granted.Load())
		}
	})
}

func TestChurnNeverExceedsTheQuotaOrLeaks(t *testing.T) {
	everywhere(t, func(t *testing.T, a, b *gateway) {
		const quota = 10
		limits := quotaOf(quota)
		var held atomic.Int64
		var group sync.WaitGroup
		for i := range 8 {
			g, units := []*gateway{a, b}[i%2], int64(1+i/2)
			group.Go(func() {
				for range 50 {
					// A caller that gives up must be charged nothing.
					ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
					if g.Acquire(ctx, wallet, limits, uint64(units)) == nil {
						if sum := held.Add(units); sum > quota {
							t.Errorf("%d units are held", sum)
						}
						time.Sleep(time.Millisecond) // So that holders overlap.
						held.Add(-units)
						g.Release(ctx, wallet, limits, uint64(units))
					}
					cancel()
				}
			})
		}
		group.Wait()
		a.wantGranted(wallet, limits, quota)
		a.wantRefused(wallet, limits, 1, ExceededError{Held: quota, Quota: quota})
	})
}

// drain spends until it is told to wait, and checks the number of grants against a bucket of rate.
func drain(t *testing.T, rate uint32, spend func(n int) time.Duration) (wait time.Duration) {
	t.Helper()
	began := time.Now()
	for granted := 0; ; granted++ {
		if wait = spend(granted); wait > 0 {
			if granted < int(rate) || wait > time.Second/time.Duration(rate)+time.Microsecond {
				t.Fatalf("told to wait %v after %d grants at %d/s", wait, granted, rate)
			}
			return wait
		}
		if elapsed := time.Since(began); float64(granted+1) > float64(rate)*(1+elapsed.Seconds()) {
			t.Fatalf("%d grants in %v at %d/s", granted+1, elapsed, rate)
		}
	}
}

func TestRate(t *testing.T) {
	everywhere(t, func(t *testing.T, a, b *gateway) {
		ctx, both := t.Context(), []*gateway{a, b}
		limits := Limits{Token: Limit{Rate: 5}}
		wait := drain(t, 5, func(n int) time.Duration { return both[n%2].Spend(ctx, wallet, limits) })
		if a.Spend(ctx, Account{Token: "other"}, limits) != 0 || a.Spend(ctx, wallet, Limits{}) != 0 {
			t.Error("an empty bucket held up a call that it does not cover")
		}
		time.Sleep(wait + time.Millisecond)
		if again := b.Spend(ctx, wallet, limits); again != 0 {
			t.Errorf("after waiting as told, told to wait %v", again)
		}
	})
}

func TestRatesOfSubjects(t *testing.T) {
	everywhere(t, func(t *testing.T, a, b *gateway) {
		ctx, both := t.Context(), []*gateway{a, b}
		limits := Limits{Token: Limit{Rate: 5}, Subject: Limit{Rate: 2}}
		drain(t, 5, func(n int) time.Duration {
			return both[n%2].Spend(ctx, Account{Token: "many", Subject: strings.Repeat("x", n+1)}, limits)
		})

		greedy := Account{Token: "fleet", Subject: "greedy"}
		drain(t, 2, func(n int) time.Duration { return both[n%2].Spend(ctx, greedy, limits) })
		for n := range 10 {
			both[n%2].Spend(ctx, greedy, limits)
		}
		if wait := a.Spend(ctx, Account{Token: "fleet", Subject: "modest"}, limits); wait != 0 {
			t.Errorf("one subject's refused calls cost another a wait of %v", wait)
		}
	})
}

func TestBucketsAgreeWithANaiveModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// Steps and rates are chosen so that the arithmetic is exact.
		const step = time.Second / 64
		rate := rapid.SampledFrom([]uint32{1, 2, 8}).Draw(t, "rate")
		levels := wallet.levels(Limits{Token: Limit{Rate: rate}})
		var b buckets
		now, tokens := time.Unix(1e9, 0), float64(rate)
		for _, steps := range rapid.SliceOfN(rapid.IntRange(0, 140), 30, 100).Draw(t, "steps") {
			pause := time.Duration(steps) * step
			now, tokens = now.Add(pause), min(float64(rate), tokens+pause.Seconds()*float64(rate))
			b.rotate(now)
			want := time.Duration(max(0, 1-tokens) / float64(rate) * float64(time.Second))
			if got := b.wait(levels, now); got != want {
				t.Fatalf("got a wait of %v, want %v", got, want)
			}
			if want == 0 {
				b.take(levels, now)
				tokens--
			}
		}
	})
}

func TestIdleAccountsTakeNoMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGateway(t, "")
		stop := g.run()
		account, limits := Account{Token: "fleet", Subject: "phone"}, Limits{Subject: Limit{Rate: 1}}
		g.Spend(t.Context(), account, limits)
		g.wantGranted(account, limits, 3)
		g.Release(t.Context(), account, limits, 3)
		time.Sleep(3 * time.Second)
		stop()
		if n := len(g.held) + len(g.unsent) + len(g.buckets.fresh) + len(g.buckets.stale); n != 0 {
			t.Errorf("%d records remain", n)
		}
	})
}

func TestBadURLsAreRefusedWithoutThePassword(t *testing.T) {
	for _, url := range []string{
		"cache:6379",
		"redis://cache/zero",
		"redis://:hunter2%zz@cache",
		"redis://:hunter2/x@cache",
		"redis://:12/hunter2@cache",
		"redis://:12?hunter2@cache",
		"redis://:12#hunter2@cache",
		"hunter2:x@cache",
		"redis+sentinel://:hunter2@a,b",
		"redis+sentinel://:hunter2@a,,b/master",
		"redis+sentinel://:hunter2@a,b/master/zero",
		"redis+sentinel://hunter2:12/x@a,b/0",
		"redis+sentinel://:x@hunter2/y@a,b",
		"redis+sentinel://:x@hunter2/y?sentinel_password=@a,b/master",
		"redis+sentinel://:x@hunter2/y#@a,b/master",
		"redis+sentinel://a,user:hunter2/master",
		"redis+sentinel://a/master?sentinel_password=x&hunter2",
		"redis+sentinel://a/master?sentinel_password=hunter2%",
		"redis+cluster://:hunter2@a,b/1",
		"redis+cluster://a,b?sentinel_password=hunter2",
		"redis+ring://:hunter2@a,b",
	} {
		_, err := New(Config{RedisURL: url})
		if err == nil || strings.Contains(err.Error(), "hunter2") || !strings.Contains(err.Error(), "must look like") {
			t.Errorf("%s: got the error %v", url, err)
		}
	}
}
