// Package ledgertest runs one test on both of the ledgers' databases.
package ledgertest

import (
	"log/slog"
	"path/filepath"
	"testing"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/ledger"
	"github.com/satcast/satcast/internal/testkit/bustest"
	"github.com/satcast/satcast/internal/testkit/pgtest"
)

// Open returns a store with a new database for regtest. It is running, and ends with the test.
type Open func(*testing.T) *ledger.Store

// OnEach runs a suite on SQLite and on PostgreSQL. Starting a server takes a second, so let each of the
// suite's subtests open a database.
func OnEach(t *testing.T, suite func(*testing.T, Open)) {
	quiet := slog.New(slog.DiscardHandler)
	t.Run("SQLite", func(t *testing.T) {
		t.Parallel()
		suite(t, func(t *testing.T) *ledger.Store {
			s, err := ledger.OpenSQLite(filepath.Join(t.TempDir(), ledger.FileName), quiet)
			return Start(t, s, err)
		})
	})
	t.Run("PostgreSQL", func(t *testing.T) {
		t.Parallel()
		server := pgtest.New(t)
		suite(t, func(t *testing.T) *ledger.Store {
			s, err := ledger.OpenPostgres(server.URL(server.NewDatabase(t)), quiet)
			return Start(t, s, err)
		})
	})
}

// Start prepares and runs a store that has just been opened.
func Start(t *testing.T, s *ledger.Store, err error) *ledger.Store {
	t.Helper()
	bustest.Check(t, err)
	t.Cleanup(func() { bustest.Check(t, s.Close()) })
	bustest.Check(t, s.Prepare(t.Context(), chain.Regtest))
	bustest.Go(t, s.Run)
	return s
}
