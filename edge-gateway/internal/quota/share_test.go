//go:build unix

package quota

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/satcast/satcast/internal/testkit/redistest"
)

func TestAnAddWaitsForADeadGatewaysUnits(t *testing.T) {
	t.Parallel()
	if longest := leaseTime + longestPause + timeout; longest >= 10*time.Second {
		t.Errorf("a dead gateway's units may take %v to come back", longest)
	}
	server := redistest.New(t)
	dead, live, ten := newGateway(t, server.URL()), startGateway(t, server.URL()), quotaOf(10)
	live.wantGranted(wallet, ten, 2)
	began := time.Now()
	dead.wantGranted(wallet, ten, 8)

	// What cannot fit even without the dead gateway's units does not wait for them.
	live.wantRefused(wallet, ten, 9, ExceededError{Held: 10, Quota: 10})
	brief, cancel := context.WithTimeout(t.Context(), renewEvery)
	defer cancel()
	if err := live.Acquire(brief, wallet, ten, 8); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("while the lease stands, got the error %v", err)
	}
	live.wantGranted(wallet, ten, 8)
	if waited := time.Since(began); waited < leaseTime {
		t.Errorf("the units were taken after %v, before the lease ran out", waited)
	}
	t.Logf("the units came back after %v", time.Since(began))

	// If it was only stalled, its watches still stand and must count again.
	dead.renew(t.Context())
	live.wantRefused(wallet, ten, 1, ExceededError{Held: 18, Quota: 10})
}

func TestStoppingFreesUnitsAtOnce(t *testing.T) {
	t.Parallel()
	server := redistest.New(t)
	g := newGateway(t, server.URL())
	stop := g.run()
	g.wantGranted(wallet, quotaOf(10), 10)
	stop()
	// Streams that are still closing must not bring the lease back.
	g.Release(t.Context(), wallet, quotaOf(10), 4)
	if keys, err := inspect(t, server).Keys(t.Context(), "*").Result(); err != nil || len(keys) > 0 {
		t.Errorf("got the keys %q and the error %v", keys, err)
	}
}

func TestEveryKeyExpires(t *testing.T) {
	t.Parallel()
	server := redistest.New(t)
	g, client := newGateway(t, server.URL()), inspect(t, server)
	g.wantGranted(wallet, quotaOf(1), 1)
	g.Spend(t.Context(), wallet, Limits{Token: Limit{Rate: 1}})
	keys := client.Keys(t.Context(), "*").Val()
	if len(keys) < 2 {
		t.Fatalf("got the keys %q", keys)
	}
	for _, k := range keys {
		if ttl := client.PTTL(t.Context(), k).Val(); ttl == -1 || ttl > leaseTime || !strings.HasPrefix(k, keyPrefix) {
			t.Errorf("%s lasts %v", k, ttl)
		}
	}
}

func TestRedisDownAndBack(t *testing.T) {
	t.Parallel()
	server := redistest.New(t)
	a, b, ten := startGateway(t, server.URL()), startGateway(t, server.URL()), quotaOf(10)
	a.wantGranted(wallet, ten, 6)
	b.wantGranted(wallet, ten, 4)

	server.Kill()
	a.Release(t.Context(), wallet, ten, 1)
	b.wantGranted(wallet, ten, 3)
	b.wantRefused(wallet, ten, 4, ExceededError{Held: 7, Quota: 10})
	if b.sharing() || b.logs.Count("Redis is unavailable") != 1 ||
		b.metric("unshared_decisions_total") != 2 || b.metric("redis_errors_total") == 0 {
		t.Error("the outage was not logged once and measured")
	}

	server.Start()
	await(t, "Redis to be used again", func() bool { return a.logs.Count("Redis is back") == 1 && b.logs.Count("Redis is back") == 1 })
	a.wantRefused(wallet, ten, 1, ExceededError{Held: 12, Quota: 10})
	b.Release(t.Context(), wallet, ten, 7)
	a.wantGranted(wallet, ten, 5)
	if !a.sharing() || a.metric("rebuilds_total") == 0 {
		t.Error("the recovery was not measured")
	}
}

func TestRedisThatStopsAnswering(t *testing.T) {
	t.Parallel()
	server := redistest.New(t)
	g, ten := newGateway(t, server.URL()), quotaOf(10)
	g.wantGranted(wallet, ten, 1)

	// Redis runs the unanswered script when it wakes, and that must not charge twice.
	server.Signal(syscall.SIGSTOP)
	await(t, "the gateway to count alone", func() bool {
		g.wantGranted(wallet, quotaOf(1<<20), 3)
		return !g.sharing()
	})
	want := int(g.held["t:wallet"])
	server.Signal(syscall.SIGCONT)
	g.run()
	await(t, "Redis to be used again", g.sharing)
	if got := g.copied(inspect(t, server), "wallet"); got != want {
		t.Errorf("Redis counts %d units, want %d", got, want)
	}
}

func TestTheFirstGatewayBackWaitsForTheOthersCounts(t *testing.T) {
	t.Parallel()
	server := redistest.New(t)
	slow, quick, ten := newGateway(t, server.URL()), newGateway(t, server.URL()), quotaOf(10)
	quick.settle = time.Hour
	slow.wantGranted(wallet, ten, 9)
	quick.wantGranted(wallet, ten, 1)

	check(t, inspect(t, server).FlushAll(t.Context()).Err())
	brief, cancel := context.WithTimeout(t.Context(), renewEvery)
	defer cancel()
	if err := quick.Acquire(brief, wallet, ten, 9); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("got the error %v", err)
	}
	slow.renew(t.Context())
	quick.settle = 0
	quick.wantRefused(wallet, ten, 10, ExceededError{Held: 10, Quota: 10})
}

func TestARolledBackCopyIsWrittenAnew(t *testing.T) {
	t.Parallel()
	server := redistest.New(t)
	g, client, ten := newGateway(t, server.URL()), inspect(t, server), quotaOf(10)
	g.settle = 0
	g.wantGranted(wallet, ten, 2)
	// As when a replica that lags takes over.
	name := g.heldKey()
	old := client.Dump(t.Context(), name).Val()
	g.wantGranted(wallet, ten, 8)
	check(t, client.RestoreReplace(t.Context(), name, leaseTime, old).Err())
	g.wantRefused(wallet, ten, 1, ExceededError{Held: 10, Quota: 10})
}

func TestMoreAccountsThanOneRoundTripCarries(t *testing.T) {
	t.Parallel()
	const accounts = joinChunk + 1
	server := redistest.New(t)
	g, client := newGateway(t, server.URL()), inspect(t, server)
	g.renew(t.Context())
	for i := range accounts {
		g.wantGranted(Account{Token: fmt.Sprint(i)}, Limits{}, 1)
	}
	for _, how := range []string{"as changes", "by a rebuild"} {
		g.renew(t.Context())
		if got := client.HLen(t.Context(), g.heldKey()).Val() - 1; got != accounts {
			t.Errorf("%d counts were sent %s", got, how)
		}
		check(t, client.FlushAll(t.Context()).Err())
	}
}

func TestANewQuotaSeesUnitsThatWereYetToBeSent(t *testing.T) {
	t.Parallel()
	g := newGateway(t, redistest.New(t).URL())
	g.renew(t.Context())
	for i := range 16 * maxBatch {
		g.wantGranted(Account{Token: fmt.Sprint(i)}, Limits{}, 1)
	}
	for i := range 8 {
		g.wantRefused(Account{Token: fmt.Sprint(i)}, quotaOf(1), 1, ExceededError{Held: 1, Quota: 1})
	}
}

func TestRedisThatRefusesTheWorkIsOneOutage(t *testing.T) {
	t.Parallel()
	server := redistest.New(t)
	g, client := newGateway(t, server.URL()), inspect(t, server)
	check(t, client.Do(t.Context(), "ACL", "SETUSER", "default", "-evalsha").Err())
	for range 6 {
		g.renew(t.Context())
	}
	if g.sharing() || g.logs.Count("Redis is unavailable") != 1 || g.logs.Count("Redis is back") != 0 || g.logs.Count("NOPERM") == 0 {
		t.Errorf("got the log\n%s", &g.logs)
	}
	check(t, client.Do(t.Context(), "ACL", "SETUSER", "default", "+evalsha").Err())
	g.renew(t.Context())
	if !g.sharing() {
		t.Error("Redis is not used again")
	}
}
