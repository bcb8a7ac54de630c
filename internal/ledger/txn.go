package ledger

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// maxParameters is for one statement. SQLite's time to prepare one grows with their square.
const maxParameters = 1_000

// txn is a transaction, or for Store.direct none.
type txn struct {
	dialect dialect
	conn    *sql.Conn // nil outside a transaction
	sql     interface {
		ExecContext(context.Context, string, ...any) (sql.Result, error)
		QueryContext(context.Context, string, ...any) (*sql.Rows, error)
		QueryRowContext(context.Context, string, ...any) *sql.Row
	}
	// topics are woken once it has committed.
	topics []Topic
}

// direct is for single statements that only read.
func (s *Store) direct() *txn { return &txn{dialect: s.dialect, sql: s.db} }

// read runs work on one snapshot.
func (s *Store) read(ctx context.Context, work func(*txn) error) error {
	options := &sql.TxOptions{ReadOnly: true}
	if s.Shared() {
		options.Isolation = sql.LevelRepeatableRead
	}
	return s.transact(ctx, options, work)
}

// write commits work unless it fails. Each statement sees what others have committed by then, so
// work must first lock a row, by updating it, if it decides anything by what it reads.
func (s *Store) write(ctx context.Context, work func(*txn) error) error {
	unlock, err := s.dialect.lockWriter(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	return s.transact(ctx, nil, work)
}

func (s *Store) transact(ctx context.Context, options *sql.TxOptions, work func(*txn) error) error {
	conn, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	tx, err := conn.BeginTx(ctx, options)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // after a commit it does nothing
	t := &txn{dialect: s.dialect, conn: conn, sql: tx}
	if err := work(t); err != nil {
		return err
	}
	if len(t.topics) > 0 {
		t.topics = slices.Compact(slices.Sorted(slices.Values(t.topics)))
		if err := s.dialect.announce(ctx, t); err != nil {
			return err
		}
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	if !s.Shared() {
		s.hub.wake(t.topics...)
	}
	return nil
}

func (t *txn) wake(topics ...Topic) { t.topics = append(t.topics, topics...) }

// exec returns how many rows it changed.
func (t *txn) exec(ctx context.Context, query string, args ...any) (int64, error) {
	query, args = t.dialect.rewrite(query, args)
	result, err := t.sql.ExecContext(ctx, query, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (t *txn) row(ctx context.Context, query string, args ...any) *sql.Row {
	query, args = t.dialect.rewrite(query, args)
	return t.sql.QueryRowContext(ctx, query, args...)
}

// collect returns a query's rows, each as scan has filled it in.
func collect[T any](ctx context.Context, t *txn, scan func(*sql.Rows, *T) error, query string, args ...any) (all []T, err error) {
	query, args = t.dialect.rewrite(query, args)
	rows, err := t.sql.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, rows.Err(), rows.Close()) }()
	for rows.Next() {
		var each T
		if err := scan(rows, &each); err != nil {
			return nil, err
		}
		all = append(all, each)
	}
	return all, nil
}

// column is collect's scan for a query of one column.
func column[T any](rows *sql.Rows, value *T) error { return rows.Scan(value) }

// insert writes rows in as few statements as it can. Each ends with the clause, which may be empty.
func (t *txn) insert(ctx context.Context, table string, columns []string, rows [][]any, clause string) error {
	for some := range slices.Chunk(rows, maxParameters/len(columns)) {
		var query strings.Builder
		fmt.Fprintf(&query, "INSERT INTO %s (%s) VALUES ", table, strings.Join(columns, ", "))
		for i := range len(some) * len(columns) {
			before := ", "
			if i == 0 {
				before = "("
			} else if i%len(columns) == 0 {
				before = "), ("
			}
			fmt.Fprintf(&query, "%s$%d", before, i+1)
		}
		if _, err := t.exec(ctx, query.String()+") "+clause, slices.Concat(some...)...); err != nil {
			return err
		}
	}
	return nil
}

// numbers is a list for `= ANY($1)`.
func numbers[T ~int64 | ~uint64](values []T) []int64 {
	list := make([]int64, len(values))
	for i, v := range values {
		list[i] = int64(v)
	}
	return list
}
