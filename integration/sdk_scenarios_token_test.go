package integration

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satcast/satcast/internal/regtest"
)

func (s scenarios) refusedAdd(t *testing.T) {
	tip := s.settle(t)
	for _, d := range s.sdkDrivers {
		d.send(watchOf(s.fleet.sign(t, d.name, time.Hour), regtest.NewAddress()), s.gateway.Endpoint)
	}
	s.expect(tip, sdkBooks{})
	s.send(addOf(newAddresses(2)...))
	s.fail("refused", "quota_exceeded")

	c := watchOf(s.free, regtest.NewAddress())
	c.Addresses = append(c.Addresses, "bc1qw508d6qejxtdg4y5r3zarvary0c5xw7kv8f3t4") // of another network
	s.send(c, s.gateway.Endpoint)
	s.fail("refused", "malformed")
}

// Opening spends a subject's whole rate, so the add and the assure after it each have to wait.
func (s scenarios) rateLimitedAdd(t *testing.T) {
	shop, want, tip := regtest.NewAddress(), sdkBooks{}, s.settle(t)
	for _, d := range s.sdkDrivers {
		d.send(watchOf(s.slowFleet.sign(t, d.name, time.Hour), shop), s.gateway.Endpoint)
	}
	s.expect(tip, want)
	s.expect(s.confirm(t, shop, want), want)
	// An SDK that heeds retry_after_secs is refused once at most.
	if refused := s.gateway.Metric(t, `satcast_gateway_refused_controls_total{control="add",reason="rate_limited"}`); refused > float64(len(s.sdkDrivers)) {
		t.Errorf("%v adds were refused", refused)
	}
}

// watchBriefly has each program watch with a token that soon expires. Later tokens last, but are to be had only while
// issuing is true. It returns once the first tokens have expired.
func (s scenarios) watchBriefly(t *testing.T, shop regtest.Address, life time.Duration, issuing *atomic.Bool) {
	tip := s.settle(t)
	for _, d := range s.sdkDrivers {
		var asked atomic.Bool
		backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			switch {
			case !asked.Swap(true):
				_, _ = io.WriteString(w, s.fleet.sign(t, d.name, life).secret)
			case issuing.Load():
				_, _ = io.WriteString(w, s.fleet.sign(t, d.name, time.Hour).secret)
			default:
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		}))
		t.Cleanup(backend.Close)
		c := watchOf(token{}, shop)
		c.TokenURL = backend.URL
		d.send(c, s.gateway.Endpoint)
	}
	s.expect(tip, sdkBooks{})
	expectRevoked(t, s.fleet.sign(t, "clock", life).open(t, s.gateway.Endpoint, watch))
}

func (s scenarios) renewedToken(t *testing.T) {
	shop, want := regtest.NewAddress(), sdkBooks{}
	var issuing atomic.Bool
	issuing.Store(true)
	s.watchBriefly(t, shop, 8*time.Second, &issuing)
	s.expect(s.confirm(t, shop, want), want)
	for _, d := range s.sdkDrivers {
		connections := slices.DeleteFunc(d.events, func(e sdkEvent) bool { return e.Type != "rewound" })
		d.same(len(connections), 1)
	}
}

func (s scenarios) expiredToken(t *testing.T) {
	shop, want := regtest.NewAddress(), sdkBooks{}
	var issuing atomic.Bool
	s.watchBriefly(t, shop, 6*time.Second, &issuing)
	tip := s.confirm(t, shop, want)
	issuing.Store(true)
	s.expect(tip, want)

	// With no way to another token, its end is final.
	s.stop()
	stale := s.fleet.sign(t, "stale", -time.Hour)
	s.send(watchOf(stale, shop), s.gateway.Endpoint)
	s.fail("unauthenticated", "")
	s.send(sdkCommand{Do: "follow", Token: stale.secret, Ledger: "stale"}, s.gateway.Endpoint)
	s.fail("unauthenticated", "")
}
