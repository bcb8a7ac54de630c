//go:build unix

package quota

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satcast/satcast/internal/testkit/redistest"
)

var till = Name{Text: "till"}

// named is a stream that has claimed a name.
type named struct {
	Account
	replaced *atomic.Int32
}

func (g *gateway) tryClaim(account Account, name Name) (s named, err error) {
	s = named{account, &atomic.Int32{}}
	s.Claim, err = g.Claim(g.t.Context(), account, name, func() { s.replaced.Add(1) })
	return s, err
}

func (g *gateway) claim(account Account, name Name) named {
	g.t.Helper()
	s, err := g.tryClaim(account, name)
	check(g.t, err)
	return s
}

func (g *gateway) wantTooLate(account Account, name Name) {
	g.t.Helper()
	if _, err := g.tryClaim(account, name); !errors.Is(err, ErrReplaced) {
		g.t.Fatalf("%+v: got the error %v", name, err)
	}
}

// wantReplaced checks how often a stream has been told so, once the gateway has heard from Redis.
func (g *gateway) wantReplaced(s named, want int32) {
	g.t.Helper()
	if g.store != nil {
		g.renew(g.t.Context())
	}
	if got := s.replaced.Load(); got != want {
		g.t.Fatalf("the stream was replaced %d times, want %d", got, want)
	}
}

// wantHeld checks an account's units on all gateways.
func (g *gateway) wantHeld(account Account, units uint64) {
	g.t.Helper()
	g.wantRefused(account, quotaOf(0), 1, ExceededError{Held: units})
}

// frozenGateway returns one that does nothing unless it is called, and whose lease outlasts the test.
func frozenGateway(t *testing.T, url string) *gateway {
	g := newGateway(t, url)
	g.settle, g.store.(*redisStore).lease = 0, time.Hour
	g.renew(t.Context())
	return g
}

// eachLayout runs a test with the old stream on one gateway, and the new on the same or another.
func eachLayout(t *testing.T, test func(t *testing.T, first, second *gateway)) {
	t.Parallel()
	t.Run("without Redis", func(t *testing.T) {
		g := newGateway(t, "")
		test(t, g, g)
	})
	t.Run("one gateway", func(t *testing.T) {
		g := frozenGateway(t, redistest.New(t).URL())
		test(t, g, g)
	})
	t.Run("two gateways", func(t *testing.T) {
		url := redistest.New(t).URL()
		test(t, frozenGateway(t, url), frozenGateway(t, url))
	})
}

func TestANameFreesItsUnitsAtOnceAndOnlyOnce(t *testing.T) {
	eachLayout(t, func(t *testing.T, first, second *gateway) {
		phone := Account{Token: "wallet", Subject: "phone"}
		limits := Limits{Token: quotaOf(10).Token, Subject: quotaOf(7).Token}
		first.wantGranted(wallet, limits, 3)
		old := first.claim(phone, till)
		first.wantGranted(old.Account, limits, 7)
		first.Release(t.Context(), old.Account, limits, 2)

		heir := second.claim(phone, till)
		second.wantGranted(heir.Account, limits, 7)
		first.Release(t.Context(), old.Account, limits, 1)
		second.wantHeld(wallet, 10)
		if err := first.try(old.Account, Limits{}, 1); !errors.Is(err, ErrReplaced) {
			t.Errorf("the old stream's add got the error %v", err)
		}
		first.Release(t.Context(), old.Account, limits, 4)
		first.Drop(old.Claim)
		first.wantReplaced(old, 1)
		second.wantReplaced(heir, 0)
		second.wantHeld(wallet, 10)
		second.wantRefused(phone, limits, 1, ExceededError{Held: 7, Quota: 7})

		second.Drop(heir.Claim)
		second.wantReplaced(heir, 0)
		first.wantHeld(wallet, 3)
	})
}

func TestNamesBelongToOneAccount(t *testing.T) {
	eachLayout(t, func(_ *testing.T, first, second *gateway) {
		s := first.claim(Account{Token: "a", Subject: "b"}, Name{Text: "c:d"})
		for name, accounts := range map[string][]Account{
			"c:d":   {{Token: "a"}, {Token: "a", Subject: "x"}, {Token: "x", Subject: "b"}, {}},
			"d":     {{Token: "a", Subject: "b"}, {Token: "a", Subject: "b:c"}, {Token: "a:b", Subject: "c"}},
			"b:c:d": {{Token: "a"}},
		} {
			for _, account := range accounts {
				second.claim(account, Name{Text: name})
			}
		}
		first.wantReplaced(s, 0)
	})
}

func TestAttemptsCountInTheOrderThatTheyWereMade(t *testing.T) {
	eachLayout(t, func(_ *testing.T, first, second *gateway) {
		attempt := func(client string, age time.Duration) Name { return Name{Text: "till", Client: client, Age: age} }
		live := first.claim(wallet, attempt("a", time.Hour))
		first.wantGranted(live.Account, quotaOf(5), 5)
		second.wantTooLate(wallet, attempt("a", 0))
		second.wantTooLate(wallet, attempt("a", time.Minute))
		second.wantTooLate(wallet, attempt("older", 2*time.Hour))
		first.wantReplaced(live, 0)
		second.wantHeld(wallet, 5)

		again := second.claim(wallet, attempt("a", 3*time.Hour))
		first.wantReplaced(live, 1)
		newer := first.claim(wallet, attempt("newer", time.Minute))
		second.wantReplaced(again, 1)
		second.wantTooLate(wallet, attempt("a", 4*time.Hour))
		first.wantReplaced(newer, 0)
	})
}

func TestAFirstAttemptWinsWhateverTheClocksSay(t *testing.T) {
	eachLayout(t, func(_ *testing.T, first, second *gateway) {
		ahead := first.claim(wallet, Name{Text: "till", Age: -time.Hour})
		second.claim(wallet, till)
		first.wantReplaced(ahead, 1)
	})
}

// The old gateway has yet to hear that its stream was replaced when the client comes back to it.
func TestANameThatGoesThereAndBack(t *testing.T) {
	t.Parallel()
	url := redistest.New(t).URL()
	a, b, ten := frozenGateway(t, url), frozenGateway(t, url), quotaOf(10)
	a.wantGranted(wallet, ten, 4)
	var streams []named
	for _, g := range []*gateway{a, b, a} {
		s := g.claim(wallet, till)
		g.wantGranted(s.Account, ten, 6)
		streams = append(streams, s)
	}
	b.wantHeld(wallet, 10)
	a.wantReplaced(streams[0], 1)
	b.wantReplaced(streams[1], 1)
	a.wantReplaced(streams[2], 0)
}

func TestAReplacedStreamStaysSoAfterItsHeirHasLeft(t *testing.T) {
	t.Parallel()
	url := redistest.New(t).URL()
	a, b := frozenGateway(t, url), frozenGateway(t, url)
	old := a.claim(wallet, till)
	a.wantGranted(old.Account, Limits{}, 5) // Without a quota, Redis hears of it later.
	b.Drop(b.claim(wallet, till).Claim)
	b.renew(t.Context())
	a.wantReplaced(old, 1)
	b.wantHeld(wallet, 0)
}

func TestAGatewayThatOutsleptItsLeaseGivesWay(t *testing.T) {
	t.Parallel()
	const streams = 2*maxBatch + 1
	server := redistest.New(t)
	a, b, client := frozenGateway(t, server.URL()), frozenGateway(t, server.URL()), inspect(t, server)
	open := func(g *gateway, name string) named {
		s := g.claim(wallet, Name{Text: name})
		g.wantGranted(s.Account, quotaOf(streams+1), 1)
		return s
	}
	kept := open(a, "kept")
	var old []named
	for i := range streams {
		old = append(old, open(a, fmt.Sprint(i)))
	}
	check(t, client.ZRem(t.Context(), keyPrefix+leasesKey, a.store.(*redisStore).gateway).Err())
	for i := range streams {
		open(b, fmt.Sprint(i))
	}

	a.renew(t.Context())
	b.wantHeld(wallet, streams+1)
	for _, s := range old {
		a.wantReplaced(s, 1)
	}
	a.wantReplaced(kept, 0)
	open(b, "kept")
	a.wantReplaced(kept, 1)
}

func TestTheNewerStreamKeepsANameAfterAnOutage(t *testing.T) {
	t.Parallel()
	for _, newerIsBackFirst := range []bool{false, true} {
		server := redistest.New(t)
		a, b := frozenGateway(t, server.URL()), frozenGateway(t, server.URL())
		server.Kill()
		old, newer := a.claim(wallet, till), b.claim(wallet, till)
		a.wantGranted(old.Account, quotaOf(5), 5)
		b.wantGranted(newer.Account, quotaOf(5), 4)
		for range 100 {
			a.Drop(a.claim(wallet, Name{Text: "brief"}).Claim)
		}
		if n := len(a.claims.unsent); n != 1 {
			t.Errorf("%d claims wait for Redis", n)
		}

		server.Start()
		if !newerIsBackFirst {
			a.wantReplaced(old, 0)
		}
		b.wantReplaced(newer, 0)
		a.wantReplaced(old, 1)
		b.wantReplaced(newer, 0)
		a.wantHeld(wallet, 4)
	}
}

func TestANameTakenWhileRedisReturnsIsNotTheNewest(t *testing.T) {
	t.Parallel()
	url := redistest.New(t).URL()
	a, b := frozenGateway(t, url), frozenGateway(t, url)
	a.countAlone()
	check(t, a.rebuild(t.Context()))
	old, newer := a.claim(wallet, till), b.claim(wallet, till)
	check(t, a.sendBatch(t.Context()))
	b.wantReplaced(newer, 0)
	a.wantReplaced(old, 1)
}

func TestRacingTakeoversKeepTheCountExact(t *testing.T) {
	t.Parallel()
	const names, each, bystander = 3, 5, 7
	server := redistest.New(t)
	gateways := []*gateway{startGateway(t, server.URL()), startGateway(t, server.URL()), startGateway(t, server.URL())}
	limits := quotaOf(names*each + bystander)
	gateways[0].wantGranted(wallet, limits, bystander)
	var racers sync.WaitGroup
	for range 9 {
		racers.Go(func() {
			for range 100 {
				g := gateways[rand.N(len(gateways))]
				s, err := g.tryClaim(wallet, Name{Text: fmt.Sprint(rand.N(names))})
				if err == nil {
					err = g.try(s.Account, limits, each)
				}
				if err == nil {
					g.Release(t.Context(), s.Account, limits, rand.N[uint64](each))
				} else if !errors.Is(err, ErrReplaced) {
					t.Error(err)
				}
			}
		})
	}
	racers.Wait()

	for i := range names {
		gateways[0].Drop(gateways[0].claim(wallet, Name{Text: fmt.Sprint(i)}).Claim)
	}
	client := inspect(t, server)
	for i, g := range gateways {
		g.renew(t.Context())
		g.mu.Lock()
		own, claims := g.held["t:wallet"], len(g.claims.byID)+len(g.claims.byKey)
		g.mu.Unlock()
		fields := client.HKeys(t.Context(), g.heldKey()).Val()
		if want := []int{bystander, 0, 0}[i]; int(own) != want || g.copied(client, "wallet") != want || claims != 0 ||
			strings.Contains(fmt.Sprint(fields), "6:wallet") {
			t.Errorf("gateway %d has %d units and %d claims, and Redis %d units and the fields %q", i, own, claims, g.copied(client, "wallet"), fields)
		}
	}
}
