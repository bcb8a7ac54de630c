// Package boltfile opens the publisher's bbolt files.
package boltfile

import (
	"errors"
	"fmt"
	"os"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/satcast/satcast/internal/chain"
)

// lockWait outlasts a process that has just been killed.
const lockWait = 500 * time.Millisecond

// Open refuses a file that was only partly copied, whose missing pages bbolt would map and
// crash on. Opened for reading, it touches no page but the header.
func Open(path string) (*bolt.DB, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > 0 {
		db, err := bolt.Open(path, 0, &bolt.Options{Timeout: lockWait, ReadOnly: true})
		if err != nil {
			return nil, err
		}
		err = db.View(func(tx *bolt.Tx) error {
			info, err := os.Stat(path) // it may have grown until the lock was had
			if err == nil && info.Size() < tx.Size() {
				err = fmt.Errorf("the file is cut short, at %d of %d bytes", info.Size(), tx.Size())
			}
			return err
		})
		if err := errors.Join(err, db.Close()); err != nil {
			return nil, err
		}
	}
	return bolt.Open(path, 0o600, &bolt.Options{Timeout: lockWait})
}

// Meta names the bucket that holds a file's format and network. Its owner may keep more there.
const Meta = "meta"

var formatKey, networkKey = []byte("format"), []byte("network")

// Claim marks a new file as this format's and network's and makes its bucket of data, or checks
// that an old one is.
func Claim(tx *bolt.Tx, format string, network chain.Network, data []byte) error {
	if meta := tx.Bucket([]byte(Meta)); meta != nil {
		if got := string(meta.Get(formatKey)); got != format {
			return fmt.Errorf("it has format version %q, and this release reads version %s", got, format)
		}
		if got := chain.Network(meta.Get(networkKey)); got != network {
			return fmt.Errorf("it belongs to the network %s, not %s", got, network)
		}
		if tx.Bucket(data) == nil {
			return fmt.Errorf("it has lost its %s", data)
		}
		return nil
	}
	meta, err := tx.CreateBucket([]byte(Meta))
	if err != nil {
		return err
	}
	_, err = tx.CreateBucket(data)
	return errors.Join(err, meta.Put(formatKey, []byte(format)), meta.Put(networkKey, []byte(network)))
}
