package ledger

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3/driver"
	"github.com/pressly/goose/v3"
)

// FileName is the SQLite database's, in a network's data folder.
const FileName = "ledgers.db"

// A commit is on disk when it returns.
const sqliteOptions = "?_txlock=immediate&_pragma=busy_timeout(60000)&_pragma=journal_mode(wal)&_pragma=synchronous(full)"

// sqlite has one writer. The others wait here, in order, and not by polling its lock.
type sqlite struct{ writer chan struct{} }

// OpenSQLite makes the file if it is missing. The caller keeps other processes out of it.
func OpenSQLite(path string, log *slog.Logger) (*Store, error) {
	db, err := driver.Open("file:" + url.PathEscape(path) + sqliteOptions)
	if err != nil {
		return nil, err
	}
	return newStore(newID(), db, &sqlite{make(chan struct{}, 1)}, log), nil
}

// BackupSQLite copies one moment of a database, which another process may be writing, to a new file. An empty log goes
// with it, so that restoring the copy replaces the log of the newer database, which SQLite would otherwise apply to it.
func BackupSQLite(ctx context.Context, path, to string) error {
	db, err := driver.Open("file:" + url.PathEscape(path) + "?mode=rw&_pragma=busy_timeout(60000)")
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, "VACUUM INTO ?", "file:"+url.PathEscape(to))
	if err = errors.Join(err, db.Close()); err != nil {
		return err
	}
	return errors.Join(os.Chmod(to, 0o600), os.WriteFile(to+"-wal", nil, 0o600))
}

func (*sqlite) migrator(db *sql.DB, files fs.FS) (*goose.Provider, error) {
	return goose.NewProvider(goose.DialectSQLite3, db, files)
}

var anyOf = regexp.MustCompile(`= ANY\((\$\d+)\)`)

func (*sqlite) rewrite(query string, args []any) (string, []any) {
	if strings.Contains(query, "ANY(") {
		query, args = anyOf.ReplaceAllString(query, "IN (SELECT value FROM json_each($1))"), slices.Clone(args)
		for i, arg := range args {
			if list, ok := arg.([]int64); ok {
				text, _ := json.Marshal(list) // numbers cannot fail
				args[i] = string(text)
			}
		}
	}
	return strings.ReplaceAll(query, "$", "?"), args
}

func (*sqlite) copyRows(ctx context.Context, t *txn, table string, columns []string, count int, row func(int) []any) error {
	insert, err := t.sql.(*sql.Tx).PrepareContext(ctx,
		"INSERT INTO "+table+" ("+strings.Join(columns, ", ")+") VALUES (?"+strings.Repeat(", ?", len(columns)-1)+")")
	if err != nil {
		return err
	}
	defer insert.Close()
	for i := range count {
		if _, err := insert.ExecContext(ctx, row(i)...); err != nil {
			return err
		}
	}
	return nil
}

func (s *sqlite) lockWriter(ctx context.Context) (func(), error) {
	select {
	case s.writer <- struct{}{}:
		return func() { <-s.writer }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (*sqlite) evict(context.Context, *txn, Lease, ID) error { return nil }

func (*sqlite) endHung(context.Context, *txn, time.Duration) (int64, error) { return 0, nil }

func (*sqlite) announce(context.Context, *txn) error { return nil }

func (*sqlite) listen(ctx context.Context, _ *hub) error {
	<-ctx.Done()
	return ctx.Err()
}
