package main

import (
	"errors"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/satcast/satcast/client"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestManyOpenANewDatabaseTogether(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new.db")
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			db, err := open(path)
			if err == nil {
				_, err = bank{db: db}.place()
				err = errors.Join(err, db.Close())
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
}

func TestACreditAndItsPlaceAreStoredTogetherAndOnce(t *testing.T) {
	db, err := open(filepath.Join(t.TempDir(), "new.db"))
	check(t, err)
	defer db.Close()
	b, first, second := bank{db: db}, client.FeedPlace{Seq: 1, ID: "A"}, client.FeedPlace{Seq: 2, ID: "B"}
	credit := entry{deposit{"alice", "p", "o"}, 1000}
	check(t, b.commit(client.FeedPlace{}, first, credit))

	for _, stale := range []client.FeedPlace{{}, {Seq: 1, ID: "from before a restore"}} {
		if err := b.commit(stale, second, credit); !errors.Is(err, errOvertaken) {
			t.Errorf("a commit that follows %v gave %v", stale, err)
		}
	}
	_, err = db.Exec(`CREATE TRIGGER full BEFORE INSERT ON journal WHEN new.account = 'bob' BEGIN SELECT raise(ABORT, 'no room'); END`)
	check(t, err)
	if b.commit(first, second, credit, entry{deposit{"bob", "q", "o"}, 1}) == nil {
		t.Error("a commit succeeded without one of its entries")
	}

	at, err := b.place()
	check(t, err)
	entries, err := collect(db, `SELECT account, payment_id, outpoint, amount FROM journal`, (*entry).columns)
	if err != nil || at != first || !slices.Equal(entries, []entry{credit}) {
		t.Errorf("the journal is at %v with %v: %v", at, entries, err)
	}
}
