package main

import (
	"context"
	"crypto/sha256"
	"database/sql"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/ncruces/go-sqlite3"
	_ "github.com/ncruces/go-sqlite3/driver"

	"github.com/satcast/satcast/client"
)

//go:embed schema.sql
var schema string

// Transactions take the write lock as they begin, and are on disk once they are committed.
const options = "?_txlock=immediate&_pragma=busy_timeout(%d)&_pragma=synchronous(full)&_pragma=foreign_keys(on)"

// lockWait is how long another process may keep the database to itself.
const lockWait = time.Minute

var errTakenOver = errors.New("another follower has taken over the database")

func open(ctx context.Context, path string) (*sql.DB, error) {
	db, err := sql.Open("sqlite3", "file:"+url.PathEscape(path)+fmt.Sprintf(options, lockWait.Milliseconds()))
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1) // SQLite has one writer, and waiting here is cheaper than waiting for its lock.
	if err = useWAL(ctx, db); err == nil {
		_, err = db.Exec(schema)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), db.Close())
	}
	return db, nil
}

// useWAL sets the mode in which readers do not hold up the writer. The file keeps it.
//
// The busy timeout does not cover this. On a new file, the switch asks for the write lock while it
// holds a read lock. Two processes that waited so would deadlock, so SQLite fails one at once.
func useWAL(ctx context.Context, db *sql.DB) error {
	ctx, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	for {
		_, err := db.Exec(`PRAGMA journal_mode = wal`)
		if !errors.Is(err, sqlite3.BUSY) || !pause(ctx) {
			return err
		}
	}
}

// store is the database, for the one follower that may write to it.
type store struct {
	db  *sql.DB
	run int64
}

// claim shuts out every earlier follower, which could otherwise move the checkpoint past a payment
// to an address that only this one watches. The checkpoint is nil in a new database.
func claim(db *sql.DB) (s store, last *client.Checkpoint, err error) {
	s.db = db
	var text []byte
	if err = db.QueryRow(`UPDATE follower SET run = run + 1 RETURNING run, checkpoint`).Scan(&s.run, &text); err == nil {
		err = json.Unmarshal(text, &last)
	}
	return s, last, err
}

// sessionName is the same for every follower of a database, so that a new one has the quota at once,
// even if the last is frozen. The path keeps the follower of a copy from ending this one.
func sessionName(db *sql.DB) (string, error) {
	var seed, file string
	err := db.QueryRow(`SELECT seed, file FROM session, pragma_database_list WHERE name = 'main'`).Scan(&seed, &file)
	return fmt.Sprintf("deposits-%.16x", sha256.Sum256([]byte(seed+file))), err
}

// transact commits all that change does, or nothing.
func (s store) transact(change func(*sql.Tx) error) error {
	tx, err := s.db.Begin()
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It fails only after a commit, or beside an earlier error.
	var latest int64
	if err := tx.QueryRow(`SELECT run FROM follower`).Scan(&latest); err != nil {
		return err
	}
	if latest != s.run {
		return errTakenOver
	}
	if err := change(tx); err != nil {
		return err
	}
	return tx.Commit()
}

func saveCheckpoint(tx *sql.Tx, checkpoint client.Checkpoint) error {
	text, err := json.Marshal(checkpoint)
	if err == nil {
		_, err = tx.Exec(`UPDATE follower SET checkpoint = ?`, string(text))
	}
	return err
}

type querier interface {
	Query(query string, args ...any) (*sql.Rows, error)
}

// collect returns a query's rows. fields says where each column goes.
func collect[Row any](q querier, query string, fields func(*Row) []any) (all []Row, err error) {
	rows, err := q.Query(query)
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
