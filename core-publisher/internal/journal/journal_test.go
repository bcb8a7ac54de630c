package journal

import (
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"
	bolt "go.etcd.io/bbolt"
	"pgregory.net/rapid"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
)

func check(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t rapid.TB, dir string) *Journal {
	t.Helper()
	j, err := Open(dir, chain.Regtest)
	check(t, err)
	return j
}

func block(n uint32) chain.BlockRef { return chain.BlockRef{Hash: chainhash.Hash{byte(n)}, Height: n} }

// entry returns a reorg of that depth, or for 0 a run.
func entry(run record.Instance, depth uint32) record.JournalEntry {
	e := record.JournalEntry{Position: record.Position{Instance: run, Seq: record.Seq(depth)}}
	if depth > 0 {
		e.Reorg = &record.Reorg{Fork: block(0), NewTip: block(depth + 1)}
		for ; depth > 0; depth-- {
			e.Reorg.Disconnected = append(e.Reorg.Disconnected, block(depth))
		}
	}
	return e
}

// wantEntries pages through what follows the first skip entries, and returns the number of pages.
func wantEntries(t rapid.TB, j *Journal, all []record.JournalEntry, skip int) (pages int) {
	t.Helper()
	for more := true; more; pages++ {
		page, err := j.Page(uint64(skip))
		check(t, err)
		for _, m := range page.Entries {
			got, err := record.DecodeJournalEntry(m)
			if err != nil || skip >= len(all) || !reflect.DeepEqual(got, all[skip]) {
				t.Fatalf("entry %d of %d is %+v: %v", skip, len(all), got, err)
			}
			skip++
		}
		more = page.More
	}
	if skip < len(all) {
		t.Fatalf("the pages end after %d of %d entries", skip, len(all))
	}
	return pages
}

func TestJournalAgreesWithAListAcrossRestarts(t *testing.T) {
	t.Parallel()
	anyEntry := rapid.Custom(func(t *rapid.T) record.JournalEntry {
		return entry(record.Instance(rapid.Uint64Min(1).Draw(t, "run")), rapid.Uint32Max(3).Draw(t, "depth"))
	})
	path := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(path, "")
		check(t, err)
		j := open(t, dir)
		defer func() { check(t, j.Close()) }()
		if _, found, err := j.Tip(); found || err != nil {
			t.Fatalf("a new journal has a tip: %v", err)
		}
		var all []record.JournalEntry
		for _, entries := range rapid.SliceOfN(rapid.SliceOfN(anyEntry, 0, 3), 1, 4).Draw(t, "commits") {
			tip := block(rapid.Uint32().Draw(t, "tip"))
			check(t, j.Commit(record.Point{Tip: tip}, entries))
			all = append(all, entries...)
			if rapid.Bool().Draw(t, "restart") {
				check(t, j.Close())
				j = open(t, dir)
			}
			if got, found, err := j.Tip(); got != tip || !found || err != nil {
				t.Fatalf("the tip is %s, want %s: %v", got, tip, err)
			}
			wantEntries(t, j, all, rapid.IntRange(0, len(all)+1).Draw(t, "skip"))
		}
	})
}

func TestLongJournalComesInPages(t *testing.T) {
	t.Parallel()
	j := open(t, t.TempDir())
	defer j.Close()
	// The first entry alone is larger than a page, and the rest take numbers past one byte.
	all := []record.JournalEntry{entry(1, 30_000)}
	for run := range record.Instance(300) {
		all = append(all, entry(run+2, 0))
	}
	check(t, j.Commit(record.Point{Tip: block(1)}, all))
	if pages := wantEntries(t, j, all, 0); pages != 2 {
		t.Errorf("%d pages", pages)
	}
	if page, err := j.Page(math.MaxUint64); err != nil || len(page.Entries) > 0 {
		t.Errorf("%d entries past the end: %v", len(page.Entries), err)
	}
}

func TestOpenNamesWhatIsWrongWithAFolder(t *testing.T) {
	t.Parallel()
	for cause, spoil := range map[string]func(t *testing.T, dir string){
		"is locked": func(t *testing.T, dir string) {
			j := open(t, dir)
			t.Cleanup(func() { check(t, j.Close()) })
		},
		"network mainnet, not regtest": func(t *testing.T, dir string) {
			j, err := Open(dir, chain.Mainnet)
			check(t, err)
			check(t, j.Close())
		},
		`format version "2"`: func(t *testing.T, dir string) {
			j := open(t, dir)
			check(t, j.db.Update(func(tx *bolt.Tx) error { return tx.Bucket(metaBucket).Put([]byte("format"), []byte("2")) }))
			check(t, j.Close())
		},
		"journal.db is damaged: invalid database": func(t *testing.T, dir string) {
			check(t, os.WriteFile(filepath.Join(dir, fileName), []byte(strings.Repeat("text\n", 10_000)), 0o600))
		},
		"cut short": func(t *testing.T, dir string) {
			j := open(t, dir)
			check(t, j.Commit(record.Point{Tip: block(1)}, []record.JournalEntry{entry(1, 3000)}))
			check(t, j.Close())
			check(t, os.Truncate(filepath.Join(dir, fileName), int64(5*os.Getpagesize())))
		},
		"not a directory": func(t *testing.T, dir string) {
			check(t, os.Remove(dir))
			check(t, os.WriteFile(dir, nil, 0o600))
		},
	} {
		dir := t.TempDir()
		spoil(t, dir)
		if _, err := Open(dir, chain.Regtest); err == nil || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), dir) {
			t.Errorf("got %v, want %q", err, cause)
		}
	}
}
