package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/ncruces/go-sqlite3/driver"
	"github.com/pressly/goose/v3"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/checkup"
)

const (
	checkSubject = "database"
	// unsuitable is the remedy for an ErrIncompatible.
	unsuitable = "use the release and the network that it was made with, or another database"
)

// CheckPostgres looks whether Prepare would succeed, and only reads. The network is empty if it is not known.
func CheckPostgres(ctx context.Context, report checkup.Report, url string, network chain.Network) {
	s, err := OpenPostgres(url, nil)
	if err != nil {
		report.Options(fmt.Errorf("--database: %w", err))
		return
	}
	defer s.Close()
	ctx, cancel := context.WithTimeout(ctx, checkup.Patience)
	defer cancel()
	var made, readOnly, mayCreate, mayWrite bool
	err = s.db.QueryRowContext(ctx, `
		SELECT to_regclass($1) IS NOT NULL, current_setting('transaction_read_only')::bool,
			coalesce(has_schema_privilege(current_schema(), 'CREATE'), false), coalesce(has_table_privilege(to_regclass('chain'), 'UPDATE'), true)`,
		goose.DefaultTablename).Scan(&made, &readOnly, &mayCreate, &mayWrite)
	var found schema
	if err == nil {
		found, err = s.inspect(ctx, made, network)
	}
	const own = "make the user the owner of the database and of its tables"
	var code string // https://www.postgresql.org/docs/current/errcodes-appendix.html
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		code = refusal.Code
	}
	switch {
	case errors.Is(err, ErrIncompatible):
		report.Fail(checkSubject, err, unsuitable)
	case code == "28000" || code == "28P01":
		report.Fail(checkSubject, err, "give the right user and password in --database, percent-encoded, and admit them in pg_hba.conf")
	case code == "3D000":
		report.Fail(checkSubject, err, "make it with CREATE DATABASE NAME OWNER USER, or correct its name in --database")
	case code == "42501":
		report.Fail(checkSubject, err, own)
	case err != nil:
		report.Fail(checkSubject, err, "start PostgreSQL, or correct the address and the sslmode in --database")
	case readOnly:
		report.Fail(checkSubject, errors.New("it is read-only, as a standby is"), "give --database the primary's address")
	case !mayWrite || !mayCreate && found.stored < found.known:
		report.Fail(checkSubject, errors.New("the user may not make its tables, or write to them"), own)
	default:
		report.OK(checkSubject, "PostgreSQL answers, and %s", found)
	}
}

// CheckSQLite is CheckPostgres for a file, which need not exist.
func CheckSQLite(ctx context.Context, report checkup.Report, path string, network chain.Network) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		report.OK(checkSubject, "%s will be made", path)
		return
	}
	// An ordinary reader would make files beside it. An immutable one does not see a writer's log.
	if _, err := os.Stat(path + "-wal"); err == nil {
		report.OK(checkSubject, "%s is in use, or was not closed, so it was not read", path)
		return
	}
	switch found, err := inspectSQLite(ctx, path, network); {
	case errors.Is(err, ErrIncompatible):
		report.Fail(checkSubject, fmt.Errorf("%s: %w", path, err), unsuitable)
	case err != nil:
		report.Fail(checkSubject, fmt.Errorf("%s: %w", path, err), "let this user own the file; if it is damaged, restore a backup")
	default:
		report.OK(checkSubject, "%s opens, and %s", path, found)
	}
}

func inspectSQLite(ctx context.Context, path string, network chain.Network) (schema, error) {
	db, err := driver.Open("file:" + url.PathEscape(path) + "?mode=ro&immutable=1")
	if err != nil {
		return schema{}, err
	}
	s := newStore(newID(), db, &sqlite{}, nil)
	defer s.Close()
	var made bool
	if err := db.QueryRowContext(ctx, `SELECT count(*) > 0 FROM sqlite_schema WHERE name = ?`, goose.DefaultTablename).Scan(&made); err != nil {
		return schema{}, err
	}
	return s.inspect(ctx, made, network)
}

// inspect reads the migrator's table itself, if that has been made, because the migrator would make it.
func (s *Store) inspect(ctx context.Context, made bool, network chain.Network) (found schema, _ error) {
	migrator, err := s.migrator()
	if err != nil {
		return found, err
	}
	sources := migrator.ListSources()
	found.known = sources[len(sources)-1].Version
	if made {
		err = s.db.QueryRowContext(ctx, `SELECT coalesce(max(version_id), 0) FROM `+goose.DefaultTablename).Scan(&found.stored)
	}
	if err = errors.Join(err, found.usable()); err != nil || found.stored == 0 {
		return found, err
	}
	var stored sql.Null[chain.Network]
	if err = s.db.QueryRowContext(ctx, `SELECT network FROM chain`).Scan(&stored); err != nil || !stored.Valid || network == "" {
		return found, err
	}
	return found, sameNetwork(stored.V, network)
}

func (s schema) String() string {
	switch s.stored {
	case 0:
		return "its tables will be made"
	case s.known:
		return "its tables are up to date"
	}
	return fmt.Sprintf("its tables will go from version %d to %d", s.stored, s.known)
}
