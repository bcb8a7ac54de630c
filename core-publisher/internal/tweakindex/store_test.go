package tweakindex

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/satcast/satcast/core-publisher/internal/boltfile"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/testkit/bustest"
)

func TestABadFileStopsStartUp(t *testing.T) {
	t.Parallel()
	setMeta := func(key, value string) func(*bolt.Tx) error {
		return func(tx *bolt.Tx) error { return tx.Bucket([]byte(boltfile.Meta)).Put([]byte(key), []byte(value)) }
	}
	page := os.Getpagesize()
	for cause, c := range map[string]struct {
		update func(*bolt.Tx) error
		edit   func([]byte) []byte
	}{
		`format version "2"`:     {update: setMeta("format", "2")},
		"the network signet":     {update: setMeta("network", "signet")},
		"lost its rows":          {update: func(tx *bolt.Tx) error { return tx.DeleteBucket(rowBucket) }},
		"invalid database":       {edit: func(file []byte) []byte { return bytes.Repeat([]byte{7}, len(file)) }},
		"cut short":              {edit: func(file []byte) []byte { return file[:3*page] }},
		"a page is unreadable: ": {edit: func(file []byte) []byte { clear(file[2*page:]); return file }},
	} {
		t.Run(cause, func(t *testing.T) {
			cfg := Config{Dir: t.TempDir(), Network: chain.Regtest}
			path := filepath.Join(cfg.Dir, fileName)
			x, err := Open(cfg)
			bustest.Check(t, err)
			if c.update != nil {
				bustest.Check(t, x.store.db.Update(c.update))
			}
			bustest.Check(t, x.Close())
			if c.edit != nil {
				file, err := os.ReadFile(path)
				bustest.Check(t, err)
				bustest.Check(t, os.WriteFile(path, c.edit(file), 0o600))
			}
			_, err = Open(cfg)
			for _, want := range []string{cause, path, "can be deleted"} {
				if err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("got %v, want %q", err, want)
				}
			}
		})
	}
}
