package janitor

import (
	"errors"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/internal/ledger"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/testkit/bustest"
	"github.com/satcast/satcast/internal/testkit/ledgertest"
)

const day = 24 * time.Hour

var (
	check      = bustest.Check
	shop, kept = ledger.Name{Tenant: "acme", Ledger: "shop"}, ledger.Name{Tenant: "acme", Ledger: "kept"}
)

type scene struct {
	*testing.T
	*ledgertest.Scribe
	store   *ledger.Store
	janitor *Janitor
}

// tidy sweeps as it would some time from now, until nothing is left.
func (s scene) tidy(later time.Duration) {
	s.Helper()
	for more := true; more; {
		var err error
		more, err = s.janitor.sweep(s.Context(), time.Now().Add(later))
		check(s, err)
	}
}

// attend keeps the database without a gap, between two times from now.
func (s scene) attend(from, to time.Duration) {
	s.Helper()
	for now := time.Now(); from <= to; from += ledger.ReadGrain / 2 {
		check(s, s.store.Attend(s.Context(), now.Add(from)))
	}
}

// txids returns n items, and their keys.
func txids(n int) (items []ledger.Given, keys []record.Fingerprint) {
	for i := range n {
		txid := chainhash.HashH([]byte{byte(i)})
		items, keys = append(items, ledger.Given{Item: txid.String()}), append(keys, ledger.TxKey(txid).Fingerprint())
	}
	return items, keys
}

func (s scene) add(name ledger.Name, items []ledger.Given, quota *uint64) error {
	_, err := s.store.Add(s.Context(), name, ledger.Add{Items: items, Params: &chaincfg.RegressionNetParams, TenantQuota: quota})
	return err
}

func TestJanitor(t *testing.T) {
	ledgertest.OnEach(t, func(t *testing.T, open ledgertest.Open) {
		for name, test := range map[string]func(scene){
			"old events": expiresEvents, "idle ledgers": deletesIdleLedgers, "an outage": outlastsAnOutage, "removed watches": settlesWatches,
		} {
			t.Run(name, func(t *testing.T) {
				store := open(t)
				j := New(Config{Store: store, Retention: 90 * day, Log: slog.New(slog.DiscardHandler)})
				j.batchRows = 2
				test(scene{t, ledgertest.NewScribe(t, store), store, j})
			})
		}
	})
}

func expiresEvents(s scene) {
	const n = 3 * turnBatches
	feed := s.Ledger(shop, 0)
	s.Write(shop, slices.Repeat([]ledgertest.Event{{Status: "final"}}, n)...)
	s.tidy(89 * day)
	s.janitor.cfg.Retention = 0
	s.tidy(1000 * day)
	if e, err := s.store.Events(s.Context(), feed, 0, "", n); err != nil || len(e.Events) != n {
		s.Fatalf("%d events are left: %v", len(e.Events), err)
	}
	s.janitor.cfg.Retention = 90 * day
	s.tidy(91 * day)
	if _, err := s.store.Events(s.Context(), feed, n-1, "", n); !errors.Is(err, ledger.ErrGone) {
		s.Errorf("the last event: %v", err)
	}
	s.Write(shop, ledgertest.Event{Status: "final"})
	if e, err := s.store.Events(s.Context(), feed, n, "", n); err != nil || e.End.Seq != n+1 {
		s.Errorf("the feed goes on to %d: %v", e.End.Seq, err)
	}
}

func deletesIdleLedgers(s scene) {
	items, _ := txids(5)
	feed, quota := s.Ledger(shop, 2), new(uint64(len(items)))
	s.Ledger(kept, 0)
	check(s, s.add(shop, items, quota))
	s.Write(shop, ledgertest.Event{Status: "final"})
	s.attend(0, day)
	s.tidy(day)
	if err := s.add(kept, items, quota); !errors.Is(err, ledger.ErrQuota) {
		s.Fatalf("while the ledger is there: %v", err)
	}
	s.attend(day, 3*day)
	s.tidy(3 * day)
	if _, err := s.store.FeedOf(s.Context(), shop); !errors.Is(err, ledger.ErrNoLedger) {
		s.Fatalf("the idle ledger: %v", err)
	}
	check(s, s.add(kept, items, quota))
	for i, want := range [][]ledger.ID{{feed.Ledger}, nil} {
		s.tidy(3*day + time.Duration(i)*interval)
		if left, err := s.store.Deleted(s.Context()); err != nil || !slices.Equal(left, want) {
			s.Fatalf("after %d intervals, %v are not purged: %v", i, left, err)
		}
	}
	if e, err := s.store.Events(s.Context(), ledger.Feed{Tenant: shop.Tenant}, 0, "", 1); err != nil || len(e.Events) != 1 {
		s.Errorf("the tenant's feed has %v: %v", e.Events, err)
	}
}

func outlastsAnOutage(s scene) {
	s.Ledger(shop, 1)
	s.tidy(0)
	s.tidy(30 * day)
	s.attend(30*day, 31*day)
	s.tidy(31 * day)
	if _, err := s.store.FeedOf(s.Context(), shop); err != nil {
		s.Fatalf("a day after the outage: %v", err)
	}
	s.attend(31*day, 31*day+2*ledger.ReadGrain)
	s.tidy(31*day + 2*ledger.ReadGrain)
	if _, err := s.store.FeedOf(s.Context(), shop); !errors.Is(err, ledger.ErrNoLedger) {
		s.Fatalf("once it has been idle for its day: %v", err)
	}
}

func settlesWatches(s scene) {
	items, keys := txids(9)
	s.Ledger(shop, 0)
	s.Ledger(kept, 0)
	check(s, s.add(shop, items, nil))
	for _, key := range keys[:3] {
		s.Write(shop, ledgertest.Event{Status: "final", Key: key})
	}
	s.Write(kept, ledgertest.Event{Status: "final", Key: keys[3]})
	_, err := s.store.Remove(s.Context(), shop, items[:8], &chaincfg.RegressionNetParams)
	check(s, err)
	for _, c := range []struct {
		later time.Duration
		want  []record.Fingerprint
	}{{23 * time.Hour, keys}, {25 * time.Hour, append(keys[:3:3], keys[8])}} {
		s.tidy(c.later)
		watches, err := s.store.Watches(s.Context(), keys)
		check(s, err)
		for key := range watches {
			if !slices.Contains(c.want, key.Fingerprint()) {
				s.Errorf("after %s, watch %d is left", c.later, slices.Index(keys, key.Fingerprint()))
			}
		}
		if len(watches) != len(c.want) {
			s.Errorf("after %s there are %d watches, want %d", c.later, len(watches), len(c.want))
		}
	}
}
