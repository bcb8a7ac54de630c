// Package boltfile opens the publisher's bbolt files, and turns damage to them into errors.
package boltfile

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"sync"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/disk"
)

// Options says how a file is cared for.
type Options struct {
	// Remedy tells the operator what to do if the file is damaged.
	Remedy string
	// Check reads the whole file at Open. It suits one that is small and cannot be rebuilt.
	Check bool
	// ReadOnly changes nothing, and gives fs.ErrNotExist for a file that would be made. Its lock keeps a writer out.
	ReadOnly bool
}

// DB is an open file. Where bbolt would end the process, its methods return a *disk.Damage.
type DB struct {
	Unguarded *bolt.DB

	file *os.File
	path string
	opts Options

	mu sync.Mutex // held through an Update
	// broken is the damage that an Update met, which may have left bbolt holding its own lock.
	broken error
}

// Open opens or makes a file, and locks it. It changes nothing in one that is damaged.
func Open(path string, opts Options) (*DB, error) {
	db := &DB{path: path, opts: opts}
	err := db.guarded(db.inspect)
	if err == nil {
		err = db.guarded(func() (err error) {
			db.Unguarded, err = bolt.Open(path, 0o600, &bolt.Options{Timeout: disk.LockWait, ReadOnly: opts.ReadOnly, OpenFile: db.openFile})
			return err
		})
	}
	if err != nil {
		_ = db.file.Close() // bbolt has done it, unless it panicked
		return nil, err
	}
	return db, nil
}

func (db *DB) openFile(path string, flag int, mode os.FileMode) (_ *os.File, err error) {
	db.file, err = os.OpenFile(path, flag, mode)
	return db.file, err
}

// View is bbolt's.
func (db *DB) View(fn func(*bolt.Tx) error) error {
	return db.guarded(func() error { return db.Unguarded.View(fn) })
}

// Update is bbolt's. Once one has met damage, they all fail.
func (db *DB) Update(fn func(*bolt.Tx) error) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.broken != nil {
		return db.broken
	}
	err := db.guarded(func() error { return db.Unguarded.Update(fn) })
	if errors.Is(err, errUnreadable) {
		db.broken = err
	}
	return err
}

// Close releases the file. After damage, its lock may last until the process ends.
func (db *DB) Close() error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.broken != nil {
		return db.file.Close()
	}
	return db.Unguarded.Close()
}

var errUnreadable = errors.New("a page is unreadable")

// guarded recovers since bbolt panics on a damaged page, and a mapped page that the disk cannot
// read is a fault. Values have no checksum, so their damage shows only when they are decoded.
func (db *DB) guarded(fn func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = db.damage(fmt.Errorf("%w: %v", errUnreadable, cause))
		}
	}()
	switch err = fn(); {
	case errors.Is(err, bolterrors.ErrTimeout):
		return disk.ErrLocked
	case errors.Is(err, bolterrors.ErrInvalid), errors.Is(err, bolterrors.ErrChecksum),
		errors.Is(err, bolterrors.ErrVersionMismatch), errors.Is(err, proto.Error):
		return db.damage(err)
	case err != nil && disk.IsFull(err.Error()):
		return errors.New(disk.WithRemedy(err.Error()))
	}
	return err
}

func (db *DB) damage(cause error) error {
	return &disk.Damage{Path: db.path, Cause: cause, Remedy: db.opts.Remedy}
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
