package node

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/btcsuite/btcd/database"
	_ "github.com/btcsuite/btcd/database/ffldb" // registers the driver
	"github.com/btcsuite/btcd/wire/v2"
)

const driver = "ffldb"

// store is the database that btcd is given. It adds two things to ffldb, which keeps commits in
// memory for minutes and writes them out at any transaction's end.
//
// One is atomically. btcd spreads a block or a reorg over many transactions, and cannot finish
// one that a crash has cut in two. The other is flush.
//
// All methods but read and size need the node's writer lock.
type store struct {
	path string
	net  wire.BitcoinNet

	// mu keeps readers out while db is replaced, and during a commit: ffldb's first write to a
	// block file races with its reads. So each read must be one short look-up.
	mu sync.RWMutex
	db database.DB

	tx    database.Tx // set within atomically
	txErr error       // of the updates in tx; btcd only logs some

	viewErr error // while set, View fails with it; see appendUnspent
}

func openStore(path string, net wire.BitcoinNet) (*store, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := createDatabase(path, net); err != nil {
			return nil, err
		}
	}
	db, err := database.Open(driver, path, net)
	if err != nil {
		return nil, err
	}
	return &store{path: path, net: net, db: db}, nil
}

// createDatabase works under another name, since ffldb cannot open one that is half made.
func createDatabase(path string, net wire.BitcoinNet) error {
	draft := path + ".new"
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	db, err := database.Create(driver, draft, net)
	if err != nil {
		return err
	}
	if err := db.Close(); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

// atomically makes one transaction of all the views and updates in fn.
func (s *store) atomically(fn func() error) error {
	tx, err := s.db.Begin(true)
	if err != nil {
		return err
	}
	s.tx, s.txErr = tx, nil
	defer func() {
		s.tx = nil
		_ = tx.Rollback() // it fails only after Commit
	}()
	if err := fn(); err != nil {
		return err
	}
	if s.txErr != nil {
		return s.txErr
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return tx.Commit()
}

// flush puts every commit on disk. Closing is the only way to make ffldb do that.
func (s *store) flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.db.Close(); err != nil {
		return err
	}
	db, err := database.Open(driver, s.path, s.net)
	if err == nil {
		s.db = db
	}
	return err
}

// read views what has been committed.
func (s *store) read(fn func(database.Tx) error) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.db.View(fn)
}

// size returns the bytes in the block files.
func (s *store) size() (total int64, err error) {
	entries, err := os.ReadDir(s.path)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && filepath.Ext(entry.Name()) == ".fdb" {
			total += info.Size()
		}
	}
	return total, err
}

func (s *store) Type() string { return driver }

func (s *store) Begin(bool) (database.Tx, error) {
	return nil, errors.New("the node's store has only managed transactions")
}

func (s *store) View(fn func(database.Tx) error) error {
	if s.viewErr != nil {
		return s.viewErr
	}
	if s.tx == nil {
		return s.db.View(fn)
	}
	return fn(s.tx)
}

func (s *store) Update(fn func(database.Tx) error) error {
	if s.tx == nil {
		return s.db.Update(fn)
	}
	err := fn(s.tx)
	s.txErr = errors.Join(s.txErr, err)
	return err
}

func (s *store) Close() error {
	if err := s.db.Close(); !hasCode(err, database.ErrDbNotOpen) {
		return err
	}
	return nil
}

func hasCode(err error, code database.ErrorCode) bool {
	dbErr, ok := errors.AsType[database.Error](err)
	return ok && dbErr.ErrorCode == code
}
