package main

import (
	"database/sql"
	_ "embed"
	"errors"
	"fmt"
	"net/url"

	_ "github.com/ncruces/go-sqlite3/driver"

	"github.com/satcast/satcast/client"
)

//go:embed schema.sql
var schema string

// Transactions take the write lock as they begin, wait a minute for it, and are on disk once they are committed.
const options = "?_txlock=immediate&_pragma=busy_timeout(60000)&_pragma=synchronous(extra)"

// bank is our own database, and the ledger that it is credited from.
type bank struct {
	db     *sql.DB
	ledger *client.Ledger
}

func open(path string) (*sql.DB, error) {
	db, err := sql.Open("sqlite3", "file:"+url.PathEscape(path)+options)
	if err != nil {
		return nil, err
	}
	err = transact(db, func(tx *sql.Tx) error {
		_, err := tx.Exec(schema)
		return err
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	return db, nil
}

// transact commits all that change does, or nothing.
func transact(db *sql.DB, change func(*sql.Tx) error) error {
	tx, err := db.Begin()
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It fails only after a commit, or beside an earlier error.
	if err := change(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// collect returns a query's rows. fields says where each column goes.
func collect[Row any](db *sql.DB, query string, fields func(*Row) []any) (all []Row, err error) {
	rows, err := db.Query(query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var row Row
		if err := rows.Scan(fields(&row)...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}
