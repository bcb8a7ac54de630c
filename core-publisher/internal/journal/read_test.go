package journal

import (
	"errors"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"
	bolt "go.etcd.io/bbolt"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
)

func TestReadingAJournalThatRemembersNoBlocks(t *testing.T) {
	dir := t.TempDir()
	j, err := Open(dir, chain.Regtest)
	if err == nil {
		err = errors.Join(j.db.Update(func(tx *bolt.Tx) error { return tx.DeleteBucket(parentBucket) }), j.Close())
	}
	if err == nil {
		j, err = OpenToRead(dir, chain.Regtest)
	}
	if err != nil {
		t.Fatal(err)
	}
	defer j.Close()
	if _, err := j.find(chainhash.Hash{1}); !errors.Is(err, source.ErrNotFound) {
		t.Errorf("got the error %v, which would pass for damage", err)
	}
}
