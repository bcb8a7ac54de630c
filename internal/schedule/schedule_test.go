package schedule

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satcast/satcast/internal/limit"
)

// These tests run in a bubble, whose clock stands still. So only the estimates count, and the order is exact.

// race has one processor for turns. It lines workers up behind a turn of its own, and notes whose turn each is.
type race struct {
	t       *testing.T
	s       *Scheduler
	gate    Turn
	workers sync.WaitGroup
	order   []string
}

func newRace(t *testing.T) *race {
	r := &race{t: t, s: New(2)}
	_ = r.gate.Take(r.s.Join(limit.Owner{Tenant: "gate"}).Context(t.Context()), 0)
	return r
}

func (r *race) work(name string, owner limit.Owner, turns int) {
	r.workIn(r.s.Join(owner).Context(r.t.Context()), name, turns)
}

func (r *race) workIn(ctx context.Context, name string, turns int) {
	r.workers.Go(func() {
		for range turns {
			var turn Turn
			if err := turn.Take(ctx, quantum); err != nil {
				r.t.Error(err)
			}
			r.order = append(r.order, name)
			time.Sleep(time.Nanosecond) // until the last worker is back in line
			turn.End()
		}
	})
	synctest.Wait()
}

func (r *race) run() string {
	r.gate.End()
	r.workers.Wait()
	return strings.Join(r.order, "")
}

func TestTurnsAreSharedByTenantThenSubjectThenClient(t *testing.T) {
	for name, owners := range map[string]struct{ many, lone limit.Owner }{
		"tenants":  {limit.Owner{Tenant: "a"}, limit.Owner{Tenant: "b"}},
		"subjects": {limit.Owner{Tenant: "a", Subject: "x"}, limit.Owner{Tenant: "a", Subject: "y"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRace(t)
			for range 250 {
				r.work("m", owners.many, 2)
			}
			r.work("L", owners.lone, 10)
			if order := r.run(); strings.LastIndex(order, "L") > 20 {
				t.Errorf("%s: the order was %.60s…", name, order)
			}
		})
	}
}

func TestAClientThatSeldomWorksGoesAheadOfThoseThatNeverStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRace(t)
		for range 100 {
			r.work("m", limit.Owner{}, 5)
		}
		r.workers.Go(func() {
			time.Sleep(250 * time.Nanosecond)
			r.work("L", limit.Owner{}, 1)
		})
		if at := strings.Index(r.run(), "L"); at < 249 || at > 252 {
			t.Errorf("it came in at turn 250, and was served at turn %d", at)
		}
	})
}

func TestTimeThatWasNotUsedIsNotSavedUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRace(t)
		r.work("a", limit.Owner{Tenant: "a"}, 100)
		r.work("a", limit.Owner{Tenant: "a"}, 100)
		r.workers.Go(func() {
			time.Sleep(100 * time.Nanosecond)
			r.work("b", limit.Owner{Tenant: "b"}, 20)
			r.work("b", limit.Owner{Tenant: "b"}, 20)
		})
		if order := r.run(); strings.Contains(order, "bbbb") {
			t.Errorf("the order was %s", order)
		}
	})
}

func TestSharedWorkDoesNotWaitForItsOwnTenant(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, owner := newRace(t), limit.Owner{Tenant: "a"}
		for range 100 {
			r.work("m", owner, 1)
		}
		ctx, done := Shared(r.s.Join(owner).Context(t.Context()))
		defer done()
		r.workIn(ctx, "S", 1)
		if at := strings.Index(r.run(), "S"); at > 1 {
			t.Errorf("it was served at turn %d", at)
		}
	})
}

func TestHalfOfTheProcessorsCompute(t *testing.T) {
	for processors, want := range map[int]int{1: 1, 3: 1, 8: 4} {
		synctest.Test(t, func(t *testing.T) {
			s, turns := New(processors), make([]Turn, 10)
			ctx, cancel := context.WithCancel(s.Join(limit.Owner{}).Context(t.Context()))
			var taken, cancelled atomic.Int32
			for i := range turns {
				go func() {
					if err := turns[i].Take(ctx, 0); err == nil {
						taken.Add(1)
					} else if errors.Is(err, context.Canceled) {
						cancelled.Add(1)
					}
				}()
			}
			synctest.Wait()
			cancel()
			synctest.Wait()
			if _, waiting := s.Waiting(); int(taken.Load()) != want || int(cancelled.Load()) != len(turns)-want || waiting != 0 {
				t.Errorf("%d processors gave %d turns; %d were cancelled and %d wait", processors, taken.Load(), cancelled.Load(), waiting)
			}
		})
	}
}

func TestSlightWorkNeedsNoTurnAndMoreDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRace(t)
		ctx, cancel := context.WithCancel(r.s.Join(limit.Owner{}).Context(t.Context()))
		cancel() // a client that hangs up must not get its work done outside the line
		var steps atomic.Int32
		r.workers.Go(func() {
			var turn Turn
			defer turn.End()
			for range 100 {
				turn.Spend(ctx, slight/10)
				steps.Add(1)
			}
		})
		synctest.Wait()
		if steps.Load() != 9 {
			t.Errorf("%d steps were taken without a turn", steps.Load())
		}
		r.run()
	})
}

func TestJobsThatBlockHoldNobodyUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, stuck := New(1), make(chan struct{})
		var started atomic.Int32
		for range 50 {
			c := s.Join(limit.Owner{})
			c.Go(func() {
				started.Add(1)
				<-stuck
				c.EndJob()
				c.Close()
			})
		}
		synctest.Wait()
		close(stuck)
		synctest.Wait()
		if started.Load() != 50 || len(s.groups) != 0 {
			t.Errorf("%d jobs started, and %d groups are left", started.Load(), len(s.groups))
		}
	})
}

type granted func()

func (g granted) grant() { g() }

// A goroutine runs one short job after another, and any of them may block.
func TestJobsThatBlockHoldUpNoOthers(t *testing.T) {
	const jobs = 1000
	s, release := New(1), make(chan struct{})
	var started, ended sync.WaitGroup
	started.Add(jobs)
	ended.Add(jobs)
	for i := range jobs {
		c := s.Join(limit.Owner{})
		c.Go(func() {
			if started.Done(); i%7 == 0 {
				<-release
			}
			c.EndJob()
			ended.Done()
		})
	}
	started.Wait()
	close(release)
	ended.Wait()
	if waiting, _ := s.Waiting(); waiting != 0 || s.jobs.free != 1 {
		t.Errorf("%d jobs wait, and %d places are free", waiting, s.jobs.free)
	}
}

func TestJobsWaitInLineAndTheLeastServedGoesFirst(t *testing.T) {
	s := New(1)
	s.jobs.free = 0
	var order []string
	queue := func(name string, c *Client) {
		s.jobs.push(&node{parent: &c.jobs, waiter: granted(func() { order = append(order, name) })})
	}
	greedy := limit.Owner{Tenant: "greedy"}
	for i := range 3 {
		c := s.Join(greedy)
		c.jobStart = time.Now().Add(-time.Hour)
		c.EndJob()
		queue(fmt.Sprint("greedy ", i), c)
	}
	queue("wallet", s.Join(limit.Owner{Tenant: "wallets"}))
	if jobs, _ := s.Waiting(); jobs != 4 {
		t.Errorf("%d jobs wait", jobs)
	}
	if used := s.groups[groupsOf(greedy)[0]].jobs.used; used != 3*maxJobCharge {
		t.Errorf("three jobs that were blocked for an hour count for %s", used)
	}
	s.jobs.release()
	s.jobs.release()
	if !slices.Equal(order, []string{"wallet", "greedy 0"}) {
		t.Errorf("two places went to %q", order)
	}
}

func TestWorkThatIsWastedAgainAndAgainIsSpacedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, greedy := New(2), limit.Owner{Tenant: "a", Subject: "x"}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var tries atomic.Int32
		var clients sync.WaitGroup
		for range 5 {
			c := s.Join(greedy)
			clients.Go(func() {
				for c.AwaitDebt(ctx); ctx.Err() == nil; c.AwaitDebt(ctx) {
					tries.Add(1)
					time.Sleep(time.Millisecond)
					c.Wasted(time.Second)
				}
			})
		}
		time.Sleep(10 * time.Second)
		s.Join(limit.Owner{}).Wasted(time.Hour)
		start := time.Now()
		for _, other := range []limit.Owner{{Tenant: "a", Subject: "y"}, {}} {
			s.Join(other).AwaitDebt(t.Context())
		}
		waited := time.Since(start)
		clients.Wait()
		if n := tries.Load(); n < 45 || n > 75 || waited > 0 {
			t.Errorf("there were %d tries in a minute, and others waited for %s", n, waited)
		}
	})
}
