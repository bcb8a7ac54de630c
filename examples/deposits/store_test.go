package main

import (
	"context"
	"database/sql"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// openAndClose also checks that the database is ready for use.
func openAndClose(ctx context.Context, t *testing.T, path string) {
	db, err := open(ctx, path)
	if err != nil {
		t.Error(err)
		return
	}
	defer db.Close()
	var mode string
	if err := db.QueryRow(`SELECT journal_mode FROM follower, pragma_journal_mode`).Scan(&mode); err != nil || mode != "wal" {
		t.Errorf("the journal's mode is %q: %v", mode, err)
	}
}

func TestOpeningWaitsForAnotherProcessThatIsCreatingTheDatabase(t *testing.T) {
	// The other has the write lock of a file that is not yet in WAL mode, as it does in its own switch.
	path := filepath.Join(t.TempDir(), "new.db")
	other, err := sql.Open("sqlite3", "file:"+path+"?_txlock=immediate")
	check(t, err)
	defer other.Close()
	creating, err := other.Begin()
	check(t, err)

	opened := make(chan struct{})
	go func() {
		defer close(opened)
		openAndClose(t.Context(), t, path)
	}()
	select {
	case <-opened:
		t.Error("opening did not wait for the lock")
	case <-time.After(2 * pollInterval): // Nothing shows that it is waiting. Too short a time cannot fail the test.
	}
	check(t, creating.Rollback())
	<-opened
}

func TestManyOpenANewDatabaseTogether(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new.db")
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() { openAndClose(t.Context(), t, path) })
	}
	all.Wait()
}
