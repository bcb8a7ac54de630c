// Package ledger is the database of stored ledgers: PostgreSQL for a cluster, and SQLite for one process.
// Gateways write what users ask for, and one keeper, the leader, writes what the chain does. All SQL is
// here, and is the same for both databases. migrations/ describes the tables.
package ledger

import (
	"context"
	"crypto/rand"
	"database/sql"
	"embed"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"time"

	"github.com/pressly/goose/v3"

	"github.com/satcast/satcast/internal/chain"
)

//go:embed migrations/*.sql
var migrations embed.FS

// Errors that a caller can act on. Any other means that the database is away.
var (
	// ErrNoLedger is also the answer about another tenant's.
	ErrNoLedger = errors.New("there is no such ledger")
	// ErrConflict is wrapped by a request that does not fit what is stored.
	ErrConflict = errors.New("conflict")
	// ErrInvalid is wrapped by a request that could never work.
	ErrInvalid = errors.New("invalid")
	// ErrQuota is wrapped by an add that would store too many scripts.
	ErrQuota = errors.New("over the quota")
	// ErrIncompatible is wrapped if the database is of another network or a newer release. Waiting will not help.
	ErrIncompatible = errors.New("the database cannot be used")
)

// refusal is one of those errors, in its own words.
type refusal struct {
	kind error
	text string
}

func (r refusal) Error() string { return r.text }
func (r refusal) Unwrap() error { return r.kind }

func refuse(kind error, format string, args ...any) error {
	return refusal{kind, fmt.Sprintf(format, args...)}
}

// ID names a ledger, a wallet, an add or a backfill. It is random, and above 0.
type ID int64

func newID() ID {
	var b [8]byte
	_, _ = rand.Read(b[:]) // it cannot fail
	return ID(binary.BigEndian.Uint64(b[:])>>1 | 1)
}

// maxConnections is for each process. Further calls wait for one.
const maxConnections = 8

// Store is safe for concurrent use.
type Store struct {
	id       ID // tells its sessions from other processes'
	db       *sql.DB
	dialect  dialect
	log      *slog.Logger
	hub      hub
	prepared chan struct{} // closed by Prepare
}

// dialect is what the two databases do differently.
type dialect interface {
	// migrator makes sure that processes which start together take turns.
	migrator(db *sql.DB, files fs.FS) (*goose.Provider, error)
	// rewrite is given SQL with PostgreSQL's parameters, in which `= ANY($1)` takes a []int64.
	rewrite(query string, args []any) (string, []any)
	// copyRows is the quickest way to insert many. It makes each row only as it sends it, while the database stores the earlier ones.
	copyRows(ctx context.Context, t *txn, table string, columns []string, count int, row func(int) []any) error
	// lockWriter comes before a transaction that writes.
	lockWriter(ctx context.Context) (unlock func(), _ error)
	// evict ends the transactions of another process that holds the lease, unless that has changed.
	evict(ctx context.Context, t *txn, seen Lease, self ID) error
	// endHung ends the sessions of ours that hold others up, and have waited for their client within one statement for that long.
	endHung(ctx context.Context, t *txn, patience time.Duration) (ended int64, _ error)
	// announce comes before a commit, and tells other processes of it.
	announce(ctx context.Context, t *txn) error
	// listen passes on what they announce, until it fails.
	listen(ctx context.Context, h *hub) error
}

func newStore(id ID, db *sql.DB, d dialect, log *slog.Logger) *Store {
	db.SetMaxOpenConns(maxConnections)
	db.SetMaxIdleConns(maxConnections)
	return &Store{id: id, db: db, dialect: d, log: log, prepared: make(chan struct{})}
}

// Close ends the connections. Run and every call must have returned.
func (s *Store) Close() error { return s.db.Close() }

// Shared reports whether other processes may use the database.
func (s *Store) Shared() bool {
	_, shared := s.dialect.(*postgres)
	return shared
}

// Prepare brings the schema up to date, and gives a new database its network. It must succeed, once, before
// any other call but Run and Subscribe.
func (s *Store) Prepare(ctx context.Context, network chain.Network) error {
	if err := s.migrate(ctx); err != nil {
		return err
	}
	if err := s.bind(ctx, network); err != nil {
		return err
	}
	close(s.prepared)
	return nil
}

// Prepared is closed once Prepare has succeeded.
func (s *Store) Prepared() <-chan struct{} { return s.prepared }

// Ready says whether it has.
func (s *Store) Ready() error {
	select {
	case <-s.prepared:
		return nil
	default:
		return errors.New("the database has not been reached")
	}
}

func (s *Store) migrator() (*goose.Provider, error) {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return nil, err
	}
	return s.dialect.migrator(s.db, files)
}

func (s *Store) migrate(ctx context.Context) error {
	migrator, err := s.migrator()
	if err != nil {
		return err
	}
	if _, err := migrator.Up(ctx); err != nil {
		return err
	}
	stored, known, err := migrator.GetVersions(ctx)
	if err != nil {
		return err
	}
	return schema{stored, known}.usable()
}

// schema is the version of a database's tables, and the latest that this release has.
type schema struct{ stored, known int64 }

func (s schema) usable() error {
	if s.stored > s.known {
		return fmt.Errorf("%w: its schema is version %d, and this release knows only %d: run the newer release", ErrIncompatible, s.stored, s.known)
	}
	return nil
}

func (s *Store) bind(ctx context.Context, network chain.Network) error {
	return s.write(ctx, func(t *txn) error {
		var stored chain.Network
		if _, err := t.exec(ctx, `UPDATE chain SET network = $1 WHERE network IS NULL`, string(network)); err != nil {
			return err
		}
		if err := t.row(ctx, `SELECT network FROM chain`).Scan(&stored); err != nil {
			return err
		}
		return sameNetwork(stored, network)
	})
}

func sameNetwork(stored, network chain.Network) error {
	if stored != network {
		return fmt.Errorf("%w: it is of %s, and the publisher is on %s", ErrIncompatible, stored, network)
	}
	return nil
}
