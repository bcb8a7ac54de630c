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
