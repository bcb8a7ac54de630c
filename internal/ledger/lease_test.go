package ledger_test

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/satcast/satcast/internal/ledger"
	"github.com/satcast/satcast/internal/testkit/bustest"
	"github.com/satcast/satcast/internal/testkit/ledgertest"
	"github.com/satcast/satcast/internal/testkit/pgtest"
)

// PostgreSQL has no timeout for a client that falls silent within a statement.
func TestAClaimEndsTheTransactionOfALeaderThatHangs(t *testing.T) {
	t.Parallel()
	server := pgtest.New(t)
	url := server.URL(server.NewDatabase(t))
	open := func() *ledger.Store {
		s, err := ledger.OpenPostgres(url, slog.New(slog.DiscardHandler))
		return ledgertest.Start(t, s, err)
	}
	s, standby := open(), open()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	epoch, err := s.Claim(ctx, ledger.Lease{})
	bustest.Check(t, err)

	// during runs a standby's claim while the leader hangs, and returns how the leader's transaction ends.
	during := func(claim func()) error {
		from, err := s.Checkpoint(ctx, epoch)
		bustest.Check(t, err)
		var leader errgroup.Group
		woken, wake := context.WithCancel(t.Context())
		defer wake()
		leader.Go(func() error {
			_, err := s.Lead(t.Context(), from, func(tx *ledger.LeaderTx) error {
				return tx.HangInCopy(t.Context(), func() { <-woken.Done() })
			})
			return err
		})
		for copying := int64(0); copying == 0; time.Sleep(time.Millisecond) {
			copying, err = s.Count(ctx, `SELECT count(*) FROM pg_stat_progress_copy`)
			bustest.Check(t, err)
		}
		claim()
		wake()
		return leader.Wait()
	}

	bustest.Check(t, s.Renew(ctx, epoch))
	if err := during(func() {
		if _, err := standby.Claim(ctx, ledger.Lease{Epoch: epoch}); !errors.Is(err, ledger.ErrDeposed) {
			t.Errorf("the claim of a lease that has been renewed gave %v", err)
		}
	}); err != nil {
		t.Errorf("that claim ended the leader's transaction: %v", err)
	}

	bustest.Check(t, s.Tamper(ctx, `DELETE FROM blocks`))
	if err := during(func() {
		if _, err := standby.Claim(ctx, ledger.Lease{Epoch: epoch, Beats: 1}); err != nil {
			t.Errorf("the claim of a lapsed lease gave %v", err)
		}
	}); err == nil {
		t.Error("the old leader has committed")
	}
}

func TestAGatewayThatHangsInAnAddLosesTheLedgersLock(t *testing.T) {
	t.Parallel()
	server := pgtest.New(t)
	opened, err := ledger.OpenPostgres(server.URL(server.NewDatabase(t)), slog.New(slog.DiscardHandler))
	s, name := ledgertest.Start(t, opened, err), ledger.Name{Tenant: "shop", Ledger: "till"}
	bustest.Check(t, s.Put(t.Context(), name, ledger.Settings{}))
	finds := func(query string) func() bool {
		return func() bool {
			n, err := s.Count(t.Context(), query)
			bustest.Check(t, err)
			return n > 0
		}
	}
	ends := func(patience time.Duration, want int64) {
		t.Helper()
		if ended, err := s.EndHung(t.Context(), patience); ended != want || err != nil {
			t.Fatalf("ended %d with %v, want %d", ended, err, want)
		}
	}

	var hung, waiter errgroup.Group
	woken, wake := context.WithCancel(t.Context())
	defer wake()
	hung.Go(func() error { return s.HangInAdd(t.Context(), name, func() { <-woken.Done() }) })
	bustest.Await(t, "the add", finds(`SELECT count(*) FROM pg_stat_progress_copy JOIN pg_stat_activity USING (pid) WHERE wait_event = 'ClientRead'`))
	ends(0, 0) // it holds nobody up
	waiter.Go(func() error { return s.Delete(t.Context(), name) })
	bustest.Await(t, "the waiter", finds(`SELECT count(*) FROM pg_locks WHERE NOT granted`))
	ends(time.Hour, 0)
	ends(0, 1)
	bustest.Check(t, waiter.Wait())
	if wake(); hung.Wait() == nil {
		t.Error("the add has committed")
	}
}
