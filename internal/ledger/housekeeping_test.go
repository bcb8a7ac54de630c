package ledger_test

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/btcsuite/btcd/chaincfg/v2"

	"github.com/satcast/satcast/internal/ledger"
	"github.com/satcast/satcast/internal/testkit/bustest"
	"github.com/satcast/satcast/internal/testkit/ledgertest"
)

func TestHousekeeping(t *testing.T) {
	ledgertest.OnEach(t, func(t *testing.T, open ledgertest.Open) {
		t.Run("a clock that went back makes no hole", func(t *testing.T) { expiresOnlyAPrefix(t, open(t)) })
		t.Run("a purge leaves only events and webhooks", func(t *testing.T) { purgesEveryTable(t, open(t)) })
		t.Run("revoked subjects are kept until they are restored", func(t *testing.T) { revokedSubjects(t, open(t)) })
	})
}

func numbersOf(t *testing.T, s *ledger.Store, query string) []int64 {
	t.Helper()
	numbers, err := s.Numbers(t.Context(), query)
	bustest.Check(t, err)
	return numbers
}

func expiresOnlyAPrefix(t *testing.T, s *ledger.Store) {
	scribe := ledgertest.NewScribe(t, s)
	for _, name := range []ledger.Name{{Tenant: "a", Ledger: "x"}, {Tenant: "a", Ledger: "y"}, {Tenant: "b", Ledger: "x"}} {
		scribe.Ledger(name, 0)
		scribe.Write(name, make([]ledgertest.Event, 3)...)
	}
	numbersOf(t, s, `UPDATE events SET created = 1 WHERE tenant_seq <> 4`)
	places := map[ledger.Feed][]ledger.Place{}
	for _, name := range []string{"", "x"} {
		feed, _ := s.FeedOf(t.Context(), ledger.Name{Tenant: "a", Ledger: name})
		all, err := s.Events(t.Context(), feed, 0, "", 10)
		bustest.Check(t, err)
		for _, e := range all.Events {
			places[feed] = append(places[feed], ledger.Place{Seq: e.GetSeq(), ID: e.GetId()})
		}
	}
	for _, want := range []int64{2, 1, 0} {
		if deleted, err := s.ExpireEvents(t.Context(), "a", time.Unix(2, 0), 2); err != nil || deleted != want {
			t.Fatalf("it deleted %d, want %d: %v", deleted, want, err)
		}
	}
	if left := numbersOf(t, s, `SELECT tenant_seq FROM events ORDER BY tenant, tenant_seq`); !slices.Equal(left, []int64{4, 5, 6, 1, 2, 3}) {
		t.Errorf("the events %v are left", left)
	}
	for feed, all := range places {
		last := all[2] // of those that have gone
		if _, err := s.Events(t.Context(), feed, last.Seq, last.ID, 10); err != nil {
			t.Errorf("%v cannot go on from its last expired event: %v", feed, err)
		}
		if _, err := s.Events(t.Context(), feed, last.Seq, all[0].ID, 10); !errors.Is(err, ledger.ErrGone) {
			t.Errorf("%v took another id for its last expired event: %v", feed, err)
		}
	}
}

func purgesEveryTable(t *testing.T, s *ledger.Store) {
	const wallet = "wpkh(tpubD6NzVbkrYhZ4XgiXtGrdW5XDAPFCL9h7we1vwNCpn8tGbBcgfVYjXyhWo4E1xkh56hjod1RhGjxbaTLV3X4FyWuejifB9jusQ46QzG87VKp/0/*)"
	ctx, scribe, params := t.Context(), ledgertest.NewScribe(t, s), &chaincfg.RegressionNetParams
	var ids []ledger.ID // of one that stays, and one that goes
	for idleDays, name := range []ledger.Name{{Tenant: "a", Ledger: "x"}, {Tenant: "a", Ledger: "y"}} {
		ids = append(ids, scribe.Ledger(name, uint32(idleDays)).Ledger)
		_, err := s.Add(ctx, name, ledger.Add{Items: []ledger.Given{{Item: wallet}}, Params: params})
		bustest.Check(t, err)
		numbersOf(t, s, `UPDATE wallets SET scanned = TRUE`)
		_, err = s.HandOut(ctx, name, "label", "", params)
		bustest.Check(t, err)
		_, err = s.PutHook(ctx, name.Tenant, name.Ledger, ledger.HookSettings{LedgerName: name.Ledger}, nil, "")
		bustest.Check(t, err)
		scribe.Write(name, make([]ledgertest.Event, 3)...)
	}
	_, err := s.DeleteIdle(ctx, time.Now().AddDate(0, 0, 3))
	bustest.Check(t, err)
	for _, id := range ids {
		for deleted := int64(1); deleted > 0; {
			if deleted, err = s.Purge(ctx, id, 2); err != nil || deleted > 2 {
				t.Fatalf("it deleted %d rows: %v", deleted, err)
			}
		}
	}

	schema, err := os.ReadFile("migrations/00001_ledgers.sql")
	bustest.Check(t, err)
	for _, table := range regexp.MustCompile(`CREATE TABLE (\w+) \([^()]*\n  ledger_id `).FindAllStringSubmatch(string(schema), -1) {
		want := ids[:1]
		if table[1] == "events" || table[1] == "webhooks" {
			want = slices.Sorted(slices.Values(ids))
		}
		got := numbersOf(t, s, `SELECT DISTINCT ledger_id FROM `+table[1]+` ORDER BY 1`)
		if !slices.EqualFunc(got, want, func(a int64, b ledger.ID) bool { return a == int64(b) }) {
			t.Errorf("%s has rows of %v, want %v", table[1], got, want)
		}
	}
	if left := numbersOf(t, s, `SELECT id FROM ledgers`); !slices.Equal(left, []int64{int64(ids[0])}) {
		t.Errorf("the ledgers %v are left", left)
	}
}
