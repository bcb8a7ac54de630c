package journal

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/btcsuite/btcd/wire/v2"
	bolt "go.etcd.io/bbolt"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/record"
)

func TestEndIsNeverLaterThanWhatTheJournalKnows(t *testing.T) {
	t.Parallel()
	at := func(seq record.Seq) record.Position { return record.Position{Instance: 7, Seq: seq} }
	dir := t.TempDir()
	read := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join(dir, name))
		check(t, err)
		return data
	}
	j := open(t, dir)
	check(t, errors.Join(j.Commit(record.Point{Position: at(10), Tip: block(1)}, nil), j.Advance(15)))
	early, earlyMark := read(fileName), read(markName)
	check(t, errors.Join(j.Commit(record.Point{Position: at(20), Tip: block(2)}, nil), j.Advance(25), j.Close()))
	late, lateMark := read(fileName), read(markName)
	torn := read(markName)
	torn[len(torn)-6]++

	for name, c := range map[string]struct {
		journal, mark []byte
		want          record.Seq
	}{
		"whole": {late, lateMark, 25}, "a snapshot": {early, earlyMark, 15},
		"the mark was copied later": {early, lateMark, 10}, "or earlier": {late, earlyMark, 20},
		"torn": {late, torn, 20}, "empty": {late, nil, 20},
	} {
		dir := t.TempDir()
		check(t, errors.Join(os.WriteFile(filepath.Join(dir, fileName), c.journal, 0o600), os.WriteFile(filepath.Join(dir, markName), c.mark, 0o600)))
		j := open(t, dir)
		if j.End() != at(c.want) {
			t.Errorf("%s: the end is %v, want seq %d", name, j.End(), c.want)
		}
		check(t, j.Close())
	}
}

func TestAJournalWithoutBlocksOrAPositionOpens(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	j, entries := open(t, dir), []record.JournalEntry{entry(1, 0), entry(1, 2)}
	check(t, j.Commit(record.Point{Position: record.Position{Instance: 1, Seq: 2}, Tip: block(3)}, entries))
	check(t, j.db.Update(func(tx *bolt.Tx) error {
		return errors.Join(tx.DeleteBucket(parentBucket), tx.DeleteBucket(txidBucket), tx.Bucket(metaBucket).Delete(positionKey))
	}))
	check(t, errors.Join(j.Close(), os.Remove(filepath.Join(dir, markName))))

	j = open(t, dir)
	defer j.Close()
	wantEntries(t, j, entries, 0)
	if tip, _, err := j.Tip(); tip != block(3) || err != nil || j.End() != (record.Position{}) {
		t.Errorf("the tip is %s and the end %v: %v", tip, j.End(), err)
	}
}

func TestOldBlocksAreForgottenInTwoStages(t *testing.T) {
	t.Parallel()
	j := open(t, t.TempDir())
	defer j.Close()
	b := &source.Block{Ref: block(5), Header: wire.BlockHeader{PrevBlock: block(4).Hash}, Txs: []*source.Tx{{ID: block(9).Hash}}}
	check(t, j.Commit(record.Point{Tip: b.Ref}, nil, b))
	for _, c := range []struct{ depth, txs uint32 }{{txidDepth, 1}, {txidDepth + 1, 0}, {parentDepth, 0}} {
		check(t, j.Commit(record.Point{Tip: block(5 + c.depth)}, nil))
		if got, err := j.StaleBlock(b.Ref); err != nil || got.Parent() != block(4) || len(got.Txs) != int(c.txs) {
			t.Errorf("at depth %d: %+v, %v", c.depth, got, err)
		}
	}
	check(t, j.Commit(record.Point{Tip: block(5 + parentDepth + 1)}, nil))
	if _, err := j.StaleBlock(b.Ref); !errors.Is(err, source.ErrNotFound) {
		t.Errorf("past the depth: %v", err)
	}
}
