package tenant

import (
	"math"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satcast/satcast/internal/testkit/redistest"
)

func TestWithoutATokenFileEverythingIsAllowed(t *testing.T) {
	g := startWith(t, Config{})
	for _, text := range []string{"", "anything"} {
		s := g.open(text)
		s.hold(math.MaxUint64)
		g.Reload()
		if !s.CanWatch() || !s.CanReadStatus() || s.Spend(t.Context()) != 0 {
			t.Error("the session is restricted")
		}
		s.wantEnded(nil)
		s.Close()
	}
}

func TestOpenNamesWhatIsWrong(t *testing.T) {
	bad, missing := newFile(t, entry("a", "watch_quota = -1")), newFile(t)
	check(t, os.Remove(missing))
	for cause, cfg := range map[string]Config{
		bad + `: token 1 (id "a"): watch_quota`: {AuthFile: bad},
		missing:                                 {AuthFile: missing},
		"Redis URL":                             {RedisURL: "nonsense"},
	} {
		if _, err := Open(cfg); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got the error %v, want one that says %q", err, cause)
		}
	}
}

func TestAdmission(t *testing.T) {
	g := start(t,
		entry("reader", canSubscribe),
		entry("admin", `capabilities = ["stream:subscribe", "stream:watch", "rpc:read"]`),
		entry("watch-only", `capabilities = ["stream:watch"]`),
		entry("old", canWatch, "expires = 2001-01-01"))
	for _, text := range []string{"", "wrong-secret", "old-secret"} {
		g.wantRefused(text, ErrUnauthenticated)
	}
	g.wantRefused("watch-only-secret", ErrPermissionDenied)
	g.wantMetric("refused_streams_total", "unauthenticated", 3)
	g.wantMetric("refused_streams_total", "permission_denied", 1)

	reader, admin := g.open("reader-secret"), g.open("admin-secret")
	if reader.CanWatch() || reader.CanReadStatus() || !admin.CanWatch() || !admin.CanReadStatus() {
		t.Error("the sessions' capabilities are not their tokens'")
	}
	reader.wantOverQuota(1, QuotaError{})
	reader.wantEnded(nil)
	if g.logs.Count("-secret") > 0 {
		t.Error("a token was logged")
	}
}

func TestOpeningAndSpendingShareOneBucket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := start(t, entry("a", canWatch, "rate_limit = '2/s'"))
		first, second := g.open("a-secret"), g.open("a-secret")
		g.wantRefused("a-secret", ErrRateLimited)
		g.wantMetric("refused_streams_total", "rate_limited", 1)
		wait := first.Spend(t.Context())
		time.Sleep(wait)
		if again := second.Spend(t.Context()); wait != time.Second/2 || again != 0 {
			t.Errorf("told to wait %v, and then %v", wait, again)
		}
		g.wantRefused("a-secret", ErrRateLimited)
		g.replace(entry("a", canWatch))
		if wait := first.Spend(t.Context()); wait != 0 {
			t.Errorf("with the limit lifted, told to wait %v", wait)
		}
	})
}

// everywhere runs a test on one gateway as both a and b, and on two that share a Redis.
func everywhere(t *testing.T, entries string, test func(t *testing.T, a, b *gateway)) {
	t.Parallel()
	t.Run("in memory", func(t *testing.T) {
		g := start(t, entries)
		test(t, g, g)
	})
	t.Run("two gateways", func(t *testing.T) {
		cfg := Config{AuthFile: newFile(t, entries), RedisURL: redistest.New(t).URL()}
		test(t, startWith(t, cfg), startWith(t, cfg))
	})
}

func TestStreamsShareTheirTokensQuota(t *testing.T) {
	everywhere(t, entry("a", canWatch, "watch_quota = 10"), func(t *testing.T, a, b *gateway) {
		first, second := a.open("a-secret"), b.open("a-secret")
		first.hold(4)
		first.hold(7)
		second.wantOverQuota(4, QuotaError{Held: 7, Quota: 10})
		second.hold(3)
		second.hold(3)
		first.hold(5)
		second.hold(5)

		first.Close()
		first.Close()
		if err := first.Hold(t.Context(), 1); err == nil {
			t.Error("a closed session took a unit")
		}
		second.wantOverQuota(11, QuotaError{Held: 5, Quota: 10})
		second.hold(10)
	})
}

func TestSubjectsHaveTheirOwnQuotas(t *testing.T) {
	f := newFleet(t)
	everywhere(t, f.entry(canWatch, "watch_quota = 5", "subject_watch_quota = 3"), func(_ *testing.T, a, b *gateway) {
		a.open(f.sign("phone", time.Hour)).hold(3)
		b.open(f.sign("phone", 2*time.Hour)).wantOverQuota(1, QuotaError{Held: 3, Quota: 3})
		laptop := b.open(f.sign("laptop", time.Hour))
		laptop.hold(2)
		laptop.wantOverQuota(3, QuotaError{Held: 5, Quota: 5})
	})
}

func TestStreamsGoOnWhileRedisIsDown(t *testing.T) {
	t.Parallel()
	server := redistest.New(t)
	path := newFile(t, entry("a", canWatch, "watch_quota = 10", "rate_limit = '100/s'"))
	g := startWith(t, Config{AuthFile: path, RedisURL: server.URL()})
	before := g.open("a-secret")
	before.hold(6)
	server.Kill()
	during := g.open("a-secret")
	during.hold(4)
	during.wantOverQuota(5, QuotaError{Held: 10, Quota: 10})
	before.wantEnded(nil)
	if g.logs.Count("Redis is unavailable") != 1 {
		t.Error("the outage was not logged")
	}
}
