package webhook

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satcast/satcast/internal/ledger"
	"github.com/satcast/satcast/internal/publicnet"
	"github.com/satcast/satcast/internal/testkit/bustest"
	"github.com/satcast/satcast/internal/testkit/ledgertest"
)

var (
	everything = ledger.HookSettings{}
	onlyShop   = ledger.HookSettings{LedgerName: shop.Ledger}
	start      = &ledger.Place{}
)

func TestWebhooks(t *testing.T) {
	ledgertest.OnEach(t, func(t *testing.T, open ledgertest.Open) {
		for name, test := range map[string]func(*scene){
			"in order, signed and in batches":   deliversInOrder,
			"feeds and statuses":                choosesEvents,
			"a retry is the same":               retriesTheSame,
			"a deposed leader":                  shutsOutTheDeposed,
			"a replay overtakes a delivery":     replays,
			"Retry-After and 410":               obeysTheReceiver,
			"redirects":                         followsNoRedirect,
			"private addresses":                 refusesPrivateAddresses,
			"slow receivers":                    isolatesSlowReceivers,
			"rotation":                          rotatesSecrets,
			"events that are no longer kept":    stopsAtExpiry,
			"a deleted ledger":                  stopsAtDeletion,
			"a change of feed, and of the hook": changesAndDeletes,
			"errors keep the URL to themselves": hidesTheURL,
		} {
			t.Run(name, func(t *testing.T) { test(newScene(t, open(t), newReceiver(t))) })
		}
	})
}

func deliversInOrder(s *scene) {
	s.pay(2)
	s.put(everything, nil)
	s.pay(batchEvents + 3)
	first := s.expect(span(3, batchEvents+2)...).answer(http.StatusOK)
	second := s.expect(span(batchEvents+3, batchEvents+5)...).answer(http.StatusNoContent)
	s.await(ledger.HookActive, batchEvents+5)
	m := second.message()
	if _, err := time.Parse(time.RFC3339, m.Timestamp); err != nil || m.Type != "ledger.events" || second.Header.Get("Content-Type") != "application/json" {
		s.Errorf("got %v and %s", second.Header, second.body)
	}
	if !first.signedBy(secret) || !second.signedBy(secret) || first.signedBy(secretOf("b")) || first.id() == second.id() {
		s.Errorf("the headers are %v and %v", first.Header, second.Header)
	}
}

func choosesEvents(s *scene) {
	other, strangers := ledger.Name{Tenant: shop.Tenant, Ledger: "other"}, ledger.Name{Tenant: "stranger", Ledger: shop.Ledger}
	for _, name := range []ledger.Name{other, strangers} {
		s.Ledger(name, 0)
		s.Write(name, ledgertest.Event{Status: "pending"})
	}
	s.put(ledger.HookSettings{LedgerName: shop.Ledger, Statuses: []string{"pending"}}, start)
	s.Write(shop, ledgertest.Event{Status: "confirming"})
	s.await(ledger.HookActive, 1)
	s.Write(shop, []ledgertest.Event{{Status: "pending"}, {Status: "final"}, {Status: "final", Credit: 5}, {Status: "withdrawn", Credit: -5}, {Status: "withdrawn"}}...)
	s.expect(2, 4, 5).answer(http.StatusOK)
	s.await(ledger.HookActive, 6)

	s.put(everything, start)
	s.expect(span(1, 7)...).answer(http.StatusOK)
	if err := s.try("hook", ledger.HookSettings{LedgerName: "none"}, nil); !errors.Is(err, ledger.ErrNoLedger) {
		s.Errorf("for a ledger that is not there: %v", err)
	}
	for _, after := range []ledger.Place{{Seq: 8}, {Seq: 1 << 63}, {Seq: 7, ID: "another"}} {
		if err := s.try("hook", everything, &after); !errors.Is(err, ledger.ErrGone) {
			s.Errorf("after %v: %v", after, err)
		}
	}
}

func retriesTheSame(s *scene) {
	s.put(everything, nil)
	s.pay(2)
	first := s.expect(1, 2)
	s.pay(1)
	// The leader crashes before it hears anything.
	s.stop()
	s.lead(Config{AllowPrivate: true})
	s.expect(1, 2).repeats(first).answer(http.StatusBadRequest)
	s.expect(1, 2).repeats(first).answer(http.StatusInternalServerError)
	held := s.expect(1, 2).repeats(first)
	if h := s.await(ledger.HookFailing, 0); h.Failures != 2 || h.LastError != "the receiver answered 500" || h.Newest != 3 {
		s.Errorf("the hook is %+v", h.Progress)
	}
	if count, lag := s.deliverer.metrics.in(ledger.HookFailing); count != 1 || lag <= 0 {
		s.Errorf("%d hooks are failing, and lag by %s", count, lag)
	}
	s.put(ledger.HookSettings{URL: s.url + "/moved"}, nil)
	held.answer(http.StatusNotFound)
	if moved := s.expect(1, 2).repeats(first).answer(http.StatusOK); moved.URL.Path != "/moved" {
		s.Errorf("it went to %s", moved.URL)
	}
	s.expect(3).answer(http.StatusOK)
	if h := s.await(ledger.HookActive, 3); h.LastError != "" {
		s.Errorf("the error stays: %s", h.LastError)
	}
}

func shutsOutTheDeposed(s *scene) {
	s.put(everything, nil)
	s.pay(1)
	late := s.expect(1)
	old, oldEpoch := s.deliverer, s.Epoch
	stale := s.await(ledger.HookActive, 0)
	s.lead(Config{AllowPrivate: true})
	again := s.expect(1).repeats(late)
	stale.Seq = 1
	if _, err := s.store.SaveProgress(s.Context(), oldEpoch, stale); !errors.Is(err, ledger.ErrHookChanged) {
		s.Fatalf("the old leader's write: %v", err)
	}
	again.answer(http.StatusOK)
	s.pay(1)
	s.expect(2).answer(http.StatusOK)
	s.await(ledger.HookActive, 2)

	// The old leader now hears of a failure, and goes on running.
	late.answer(http.StatusInternalServerError)
	bustest.Await(s, "the old leader's attempt to end", func() bool { return old.firstAttempts.TryAcquire(firstAttempts) })
	old.firstAttempts.Release(firstAttempts)
	s.pay(1)
	s.expect(3).answer(http.StatusOK)
	s.await(ledger.HookActive, 3)
}

func replays(s *scene) {
	s.put(everything, nil)
	s.pay(1)
	first := s.expect(1).answer(http.StatusOK)
	s.await(ledger.HookActive, 1)
	s.put(everything, start)
	if replay := s.expect(1).answer(http.StatusOK); replay.id() == first.id() {
		s.Error("a receiver would take the replay for a retry")
	}
	s.pay(1)
	overtaken := s.expect(2)
	s.put(everything, start)
	overtaken.answer(http.StatusOK)
	s.expect(1, 2).answer(http.StatusOK)
}

func obeysTheReceiver(s *scene) {
	s.put(everything, nil)
	s.pay(1)
	first := s.expect(1).answer(http.StatusTooManyRequests, "Retry-After", "7200")
	if h := s.await(ledger.HookFailing, 0); time.Until(h.RetryAt) < time.Hour {
		s.Fatalf("the retry is at %s", h.RetryAt)
	}
	// Neither news nor a new leader brings the retry forward.
	s.stop()
	s.lead(Config{AllowPrivate: true})
	s.pay(1)
	check(s, s.try("witness", ledger.HookSettings{URL: s.url + "/witness"}, &ledger.Place{Seq: 1}))
	s.expect(2).answer(http.StatusOK)

	s.put(everything, nil)
	s.expect(1).repeats(first).answer(http.StatusGone)
	s.await(ledger.HookDisabled, 0)
	s.pay(1)
	s.expect(3).answer(http.StatusOK) // the witness's
	s.put(everything, nil)
	s.expect(1).repeats(first).answer(http.StatusOK)
	s.expect(2, 3).answer(http.StatusOK)
}

func followsNoRedirect(s *scene) {
	s.put(everything, nil)
	s.pay(1)
	for _, status := range []int{http.StatusFound, http.StatusTemporaryRedirect, http.StatusOK} {
		if d := s.expect(1).answer(status, "Location", s.url+"/elsewhere"); d.URL.Path != "/" {
			s.Fatalf("it went to %s", d.URL)
		}
	}
	s.await(ledger.HookActive, 1)
}

func refusesPrivateAddresses(s *scene) {
	var connections atomic.Int32
	private := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	private.Config.ConnState = func(net.Conn, http.ConnState) { connections.Add(1) }
	private.Start()
	defer private.Close()
	named := strings.Replace(private.URL, "127.0.0.1", "receiver.test", 1)

	s.stop()
	s.lead(Config{Resolver: loopbackResolver()})
	s.pay(1)
	for _, url := range []string{private.URL, strings.Replace(private.URL, "127.0.0.1", "[::ffff:127.0.0.1]", 1), named} {
		s.put(ledger.HookSettings{URL: url}, start)
		if h := s.await(ledger.HookFailing, 0); h.LastError != publicnet.ErrPrivate.Error() || connections.Load() > 0 {
			s.Fatalf("%s: %q, after %d connections", url, h.LastError, connections.Load())
		}
	}
	s.stop()
	s.lead(Config{Resolver: loopbackResolver(), AllowPrivate: true})
	s.put(ledger.HookSettings{URL: named}, nil)
	s.await(ledger.HookActive, 1)
}

func isolatesSlowReceivers(s *scene) {
	s.pay(1)
	for i := range ledger.MaxHooks - 1 {
		check(s, s.try(fmt.Sprint("slow ", i), everything, start))
		s.expect(1) // and never answered
	}
	s.put(everything, start)
	s.expect(1).answer(http.StatusOK)
	s.pay(1)
	s.expect(2).answer(http.StatusOK)
	s.await(ledger.HookActive, 2)
	if s.log.Count("failing") > 0 {
		s.Error("it waited until others had timed out")
	}
	if err := s.try("one more", everything, nil); !errors.Is(err, ledger.ErrQuota) {
		s.Errorf("over the limit: %v", err)
	}
	s.put(everything, nil)
}

func rotatesSecrets(s *scene) {
	s.put(everything, nil)
	for i, c := range []struct {
		letter  string
		overlap time.Duration
		signers string
	}{{"b", time.Hour, "ab"}, {"b", time.Hour, "ab"}, {"c", time.Hour, "bc"}, {"d", 0, "d"}} {
		_, err := s.store.RotateSecret(s.Context(), shop.Tenant, "hook", secretOf(c.letter), c.overlap)
		check(s, err)
		s.put(everything, nil)
		s.pay(1)
		d := s.expect(uint64(i + 1)).answer(http.StatusOK)
		s.await(ledger.HookActive, uint64(i+1))
		for _, letter := range []string{"a", "b", "c", "d"} {
			if d.signedBy(secretOf(letter)) != strings.Contains(c.signers, letter) {
				s.Errorf("step %d: want only %s to verify, and %s differs", i, c.signers, letter)
			}
		}
	}
}

func stopsAtExpiry(s *scene) {
	s.put(everything, nil)
	s.pay(2)
	held := s.expect(1, 2)
	_, err := s.store.ExpireEvents(s.Context(), shop.Tenant, time.Now().Add(time.Hour), 1)
	check(s, err)
	held.answer(http.StatusInternalServerError)
	if h := s.await(ledger.HookExpired, 0); h.LastError != "event 1 was not delivered, and is no longer kept" {
		s.Errorf("the error is %q", h.LastError)
	}
	if err := s.try("hook", everything, nil); !errors.Is(err, ledger.ErrGone) {
		s.Errorf("putting it again without after: %v", err)
	}
	s.put(everything, &ledger.Place{Seq: 1})
	s.expect(2).answer(http.StatusOK)
}

func stopsAtDeletion(s *scene) {
	feed := s.Ledger(shop, 1)
	s.put(onlyShop, nil)
	check(s, s.try("idle", ledger.HookSettings{LedgerName: shop.Ledger, Statuses: []string{"withdrawn"}}, nil))
	s.Write(shop, ledgertest.Event{Status: "pending"})
	held := s.expect(1)
	s.Write(shop, ledgertest.Event{Status: "pending"})
	_, err := s.store.DeleteIdle(s.Context(), time.Now().AddDate(0, 0, 2))
	check(s, err)
	for purged := int64(1); purged > 0; {
		purged, err = s.store.Purge(s.Context(), feed.Ledger, 100)
		check(s, err)
	}
	held.answer(http.StatusOK)
	s.expect(2).answer(http.StatusOK)
	s.await(ledger.HookLedgerDeleted, 2)
	bustest.Await(s, "both to stop", func() bool { count, _ := s.deliverer.metrics.in(ledger.HookLedgerDeleted); return count == 2 })

	s.Ledger(shop, 0)
	s.pay(1)
	if err := s.try("hook", onlyShop, nil); !errors.Is(err, ledger.ErrConflict) {
		s.Errorf("for the new ledger, without after: %v", err)
	}
	s.put(onlyShop, start)
	s.expect(1).answer(http.StatusOK)
}

func changesAndDeletes(s *scene) {
	s.put(onlyShop, nil)
	s.pay(1)
	held := s.expect(1)
	if err := s.try("hook", everything, nil); !errors.Is(err, ledger.ErrConflict) {
		s.Errorf("leaving undelivered events behind: %v", err)
	}
	held.answer(http.StatusOK)
	s.await(ledger.HookActive, 1)
	s.put(everything, nil)
	other := ledger.Name{Tenant: shop.Tenant, Ledger: "other"}
	s.Ledger(other, 0)
	s.Write(other, ledgertest.Event{Status: "pending"})
	held = s.expect(2)

	if err := s.store.DeleteHook(s.Context(), "stranger", "hook"); !errors.Is(err, ledger.ErrNoHook) {
		s.Errorf("another tenant's deletion: %v", err)
	}
	check(s, s.store.DeleteHook(s.Context(), shop.Tenant, "hook"))
	bustest.Receive(s, held.Context().Done())
	bustest.Await(s, "the hook to be forgotten", func() bool { count, _ := s.deliverer.metrics.in(ledger.HookActive); return count == 0 })
}

func hidesTheURL(s *scene) {
	s.put(ledger.HookSettings{URL: strings.Replace(s.url, "//", "//user:hush@", 1) + "/hush?key=hush"}, nil)
	s.pay(1)
	d := s.expect(1)
	if user, password, _ := d.BasicAuth(); user != "user" || password != "hush" || d.URL.RawQuery != "key=hush" {
		s.Errorf("the request is to %s, with %v", d.URL, d.Header)
	}
	d.reply <- func(w http.ResponseWriter) { // an echo, which is not HTTP
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = fmt.Fprintf(conn, "%s\r\n\r\n", d.RequestURI)
			_ = conn.Close()
		}
	}
	s.expect(1)
	said := s.await(ledger.HookFailing, 0).LastError + s.log.String()
	if strings.Contains(said, "hush") || strings.Contains(said, secret) || !strings.Contains(said, "webhook=hook") {
		s.Errorf("the error and the log are:\n%s", said)
	}
}

// The backup has a batch in progress. The events after it get the same numbers in both lives.
func TestIDsDoNotRepeatAfterARestore(t *testing.T) {
	dir, backup, r := t.TempDir(), t.TempDir(), newReceiver(t)
	var ids []string
	live := func(dir string, work func(*scene)) {
		t.Run("", func(t *testing.T) {
			store, err := ledger.OpenSQLite(filepath.Join(dir, ledger.FileName), slog.New(slog.DiscardHandler))
			work(newScene(t, ledgertest.Start(t, store, err), r))
		})
	}
	live(dir, func(s *scene) {
		s.put(everything, nil)
		s.pay(1)
		ids = append(ids, s.expect(1).id())
	})
	check(t, os.CopyFS(backup, os.DirFS(dir)))
	for _, each := range []string{dir, backup} {
		live(each, func(s *scene) {
			s.pay(1)
			ids = append(ids, s.expect(1).answer(http.StatusOK).id(), s.expect(2).id())
		})
	}
	if len(ids) != 5 || ids[1] != ids[0] || ids[3] != ids[0] || ids[2] == ids[4] {
		t.Errorf("the ids are %q, want the batch's to stay and the later two to differ", ids)
	}
}

func TestWaits(t *testing.T) {
	for failures, least := range map[uint32]time.Duration{1: time.Second, 2: 2 * time.Second, 12: 2048 * time.Second, 13: 40 * time.Minute, 1 << 31: 40 * time.Minute} {
		waits := map[time.Duration]bool{}
		for range 100 {
			wait := backoff(time.Second, failures)
			if waits[wait] = true; wait < least || wait > least*3/2 {
				t.Fatalf("after %d failures it waits %s", failures, wait)
			}
		}
		if len(waits) == 1 {
			t.Errorf("after %d failures there is no jitter", failures)
		}
	}
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for header, want := range map[string]time.Duration{
		"": 0, "soon": 0, "-5": 0, "90": 90 * time.Second, strings.Repeat("9", 30): longestRetryAfter,
		"Tue, 01 Jan 2030 00:02:00 GMT": 2 * time.Minute, "Mon, 01 Jan 2001 00:00:00 GMT": 0, "Fri, 01 Jan 9999 00:00:00 GMT": longestRetryAfter,
	} {
		if got := retryAfter(header, now); got != want {
			t.Errorf("Retry-After: %s gives %s, want %s", header, got, want)
		}
	}
}
