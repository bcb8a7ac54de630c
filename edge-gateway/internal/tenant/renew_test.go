package tenant

import (
	"errors"
	"strings"
	"testing"
	"time"
)

func (g *gateway) expireBy(after time.Duration) {
	now := time.Now().Add(after)
	g.review(func(yield func(*Session) bool) { g.takeDue(now, yield) }, now)
}

func TestARenewedSessionExpiresWithItsNewToken(t *testing.T) {
	f := newFleet(t)
	g := start(t, f.entry(canWatch))
	renewed, left := g.open(f.sign("phone", time.Hour)), g.open(f.sign("phone", time.Hour))
	check(t, renewed.Renew(t.Context(), f.sign("phone", 3*time.Hour)))
	g.expireBy(2 * time.Hour)
	left.wantEnded(ErrUnauthenticated)
	renewed.wantEnded(nil)
	if left.Renew(t.Context(), f.sign("phone", 3*time.Hour)) == nil {
		t.Error("a session was renewed after its end")
	}
	g.expireBy(4 * time.Hour)
	renewed.wantEnded(ErrUnauthenticated)
}

func TestARenewedSessionIsRevokedWithItsNewKey(t *testing.T) {
	old, next := newFleet(t), newFleet(t)
	nextKey := strings.Split(next.entry(), "'''")[1]
	g := start(t, strings.Replace(old.entry(canWatch), "'''", "'''"+nextKey, 1))
	renewed, left := g.open(old.sign("phone", time.Hour)), g.open(old.sign("phone", time.Hour))
	check(t, renewed.Renew(t.Context(), next.sign("phone", time.Hour)))
	g.replace(next.entry(canWatch))
	left.wantEnded(ErrUnauthenticated)
	renewed.wantEnded(nil)
	g.replace(old.entry(canWatch))
	renewed.wantEnded(ErrUnauthenticated)
}

func TestARefusedRenewalSaysWhyAndLeavesTheOldToken(t *testing.T) {
	f := newFleet(t)
	g := start(t, f.entry(canWatch), entry("shop", canWatch), entry("slow", canWatch, `rate_limit = "1/s"`))
	s := g.open(f.sign("phone", time.Hour))
	for text, want := range map[string]string{
		f.sign("laptop", 3*time.Hour):          "another tenant or subject",
		"shop-secret":                          "another tenant or subject",
		f.sign("phone", -time.Hour):            "expired",
		newFleet(t).sign("phone", 3*time.Hour): "not known",
	} {
		if err := s.Renew(t.Context(), text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), text) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	s.wantEnded(nil)
	g.expireBy(2 * time.Hour)
	s.wantEnded(ErrUnauthenticated)

	if g.open("shop-secret").Renew(t.Context(), "slow-secret") == nil {
		t.Error("a session took another tenant's secret")
	}
	slow := g.open("slow-secret")
	for range 100 {
		if errors.Is(slow.Renew(t.Context(), "slow-secret"), ErrRateLimited) {
			return
		}
	}
	t.Error("renewals are not rate-limited")
}
