package limit

import (
	"errors"
	"flag"
	"log/slog"
	"os"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/prometheus/client_golang/prometheus"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, can choose another
	os.Exit(m.Run())
}

var quiet = Reporter{Log: slog.New(slog.DiscardHandler)}

func TestACapNamesItsOptionToTheClientTheLogAndTheMetrics(t *testing.T) {
	var log strings.Builder
	metrics := prometheus.NewRegistry()
	c := Reporter{Log: slog.New(slog.NewTextHandler(&log, nil)), Metrics: metrics}.Complaint("--things", "3 things")
	for range 100 {
		if err := c.Raise(); !errors.Is(err, ErrFull) || !strings.Contains(err.Error(), "3 things (--things)") {
			t.Fatalf("the client is told %v", err)
		}
	}
	families, _ := metrics.Gather()
	if m := families[0].Metric[0]; m.Label[0].GetValue() != "--things" || m.Counter.GetValue() != 100 || strings.Count(log.String(), "--things") != 1 {
		t.Errorf("the metric is %v, and the log has %s", m, &log)
	}
}

var someOwners = []Owner{{"a", ""}, {"b", "x"}, {"b", "y"}, {"c", ""}}

func TestPlacesGoFromThoseWithMoreToThoseWithFewer(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(1, 8).Draw(t, "size")
		p, held := NewPlaces(size, quiet.Complaint("", "")), map[*Place]bool{}
		var all []*Place
		count := func(in func(Owner) bool) (n int) {
			for place := range held {
				if in(place.owner) {
					n++
				}
			}
			return n
		}
		// richer says whether one may lose a place to another.
		richer := func(one, another Owner) bool {
			if one.Tenant != another.Tenant {
				return count(func(o Owner) bool { return o.Tenant == one.Tenant }) > 1+count(func(o Owner) bool { return o.Tenant == another.Tenant })
			}
			return count(func(o Owner) bool { return o == one }) > 1+count(func(o Owner) bool { return o == another })
		}
		t.Repeat(map[string]func(*rapid.T){
			"take": func(t *rapid.T) {
				owner, due := rapid.SampledFrom(someOwners).Draw(t, "owner"), len(held) < size
				for _, other := range someOwners {
					due = due || richer(other, owner)
				}
				var place *Place
				place, err := p.Take(owner, func(error) { delete(held, place) })
				if (err == nil) != due {
					t.Fatalf("%v got %v", owner, err)
				}
				if err == nil {
					held[place], all = true, append(all, place)
				}
			},
			"release": func(t *rapid.T) {
				if len(all) > 0 { // also one that has been released, or evicted
					place := rapid.SampledFrom(all).Draw(t, "place")
					place.Release()
					delete(held, place)
				}
			},
			"": func(t *rapid.T) {
				if p.taken != len(held) || len(held) > size || (p.Check() != nil) != (len(held) == size) {
					t.Fatalf("%d are counted, and %d held", p.taken, len(held))
				}
			},
		})
	})
}

func TestNoNumberOfGreedyClientsTakesTheWholeBudget(t *testing.T) {
	const size, step = 1 << 30, 1 << 16
	for name, ownerOf := range map[string]func(int) Owner{
		"one token":     func(int) Owner { return Owner{Tenant: "a"} },
		"many subjects": func(i int) Owner { return Owner{"a", string(rune(i))} },
		"many tokens":   func(i int) Owner { return Owner{Tenant: string(rune(i))} },
		"no token":      func(int) Owner { return Owner{} },
	} {
		b := NewBudget(size, quiet.Complaint("", ""))
		var accounts []*Account
		for i := range 250 {
			accounts = append(accounts, b.Open(ownerOf(i)))
		}
		for took := true; took; {
			took = false
			for _, a := range accounts {
				took = a.Keep(step) == nil || took
			}
		}
		if b.Used() < size*7/10 || b.Used() >= size {
			t.Errorf("%s: %d of %d bytes are used", name, b.Used(), size)
		}
		wallet := b.Open(Owner{Tenant: "wallets"})
		if err := errors.Join(wallet.Keep(4*step), accounts[0].Borrow(step)); err != nil {
			t.Errorf("%s: a wallet, or a message that would free memory, gets %v", name, err)
		}
		for _, a := range append(accounts, wallet) {
			a.Close()
			a.Return(step) // late, from work that is ending
		}
		if b.Used() != 0 || len(b.tenants)+len(b.subjects) != 0 {
			t.Errorf("%s: %d bytes and %d holders are left", name, b.Used(), len(b.tenants)+len(b.subjects))
		}
	}
}

func TestClientsThatComeOneByOneLeaveRoomForSmallOnes(t *testing.T) {
	b := NewBudget(1<<30, quiet.Complaint("", ""))
	for range 20 {
		a := b.Open(Owner{})
		for size := int64(1 << 30); size > 0; size /= 2 {
			_ = a.Borrow(size) // as much as it can
		}
	}
	if err := b.Open(Owner{}).Keep(smallHolding); err != nil {
		t.Error(err)
	}
}

func TestAClientsOwnMessagesDoNotKeepItsWatchesOut(t *testing.T) {
	a := NewBudget(100<<20, quiet.Complaint("", "")).Open(Owner{Tenant: "a"})
	for a.Borrow(3<<20) == nil {
		continue
	}
	if err := a.Keep(1 << 20); err != nil {
		t.Errorf("the first message's watches get %v", err)
	}
	if passing, lasting := a.Keep(50<<20), a.Keep(80<<20); !errors.Is(passing, ErrBorrowed) || lasting == nil || errors.Is(lasting, ErrBorrowed) {
		t.Errorf("what would fit later gets %v, and what would not gets %v", passing, lasting)
	}
}

func TestAMessageWaitsForMemoryButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, owner := NewBudget(1000, quiet.Complaint("", "")), Owner{Tenant: "a"}
		first, second, done := b.Open(owner), b.Open(owner), make(chan error, 1)
		go func() { done <- first.Wait(t.Context(), 900) }()
		if synctest.Wait(); len(done) == 0 || !errors.Is(<-done, ErrFull) {
			t.Fatal("one that could never fit was not refused at once")
		}
		if err := first.Wait(t.Context(), 600); err != nil {
			t.Fatal(err)
		}
		go func() { done <- second.Wait(t.Context(), 600) }()
		if synctest.Wait(); len(done) > 0 {
			t.Fatal("the second did not wait")
		}
		first.Return(600)
		if err := <-done; err != nil {
			t.Fatal(err)
		}
		if err := first.Wait(t.Context(), 600); !errors.Is(err, ErrFull) {
			t.Errorf("the third got %v", err)
		}
	})
}
