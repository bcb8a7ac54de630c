package boltfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"os"
	"slices"
	"strings"

	bolt "go.etcd.io/bbolt"

	"github.com/satcast/satcast/internal/disk"
)

// bbolt makes a file with one write of firstPages. The first two pages are headers, which commits
// replace in turn. These are the offsets in one.
const (
	firstPages = 4

	pageIDEnd   = 8
	headerStart = 16
	commitAt    = 64 // the number of its commit
	checksumAt  = 72 // FNV-1a, from headerStart
	headerEnd   = 80
)

// inspect finds what bbolt would crash on or pass over.
func (db *DB) inspect() error {
	switch empty, err := db.clearIfUnborn(); {
	case empty && db.opts.ReadOnly:
		return fs.ErrNotExist
	case empty || err != nil:
		return err
	}
	// Opened for reading, bbolt touches no page but the headers.
	reader, err := bolt.Open(db.path, 0, &bolt.Options{Timeout: disk.LockWait, ReadOnly: true, OpenFile: db.openFile})
	if err != nil && strings.Contains(err.Error(), "file size too small") { // bbolt has no value for it
		return db.damage(err)
	} else if err != nil {
		return err
	}
	defer reader.Close()
	return reader.View(func(tx *bolt.Tx) error {
		info, err := db.file.Stat()
		switch {
		case err != nil:
			return err
		case info.Size() < tx.Size():
			err = fmt.Errorf("it is cut short, at %d of %d bytes", info.Size(), tx.Size())
		case db.opts.Check:
			err = errors.Join(checkHeaders(db.file, reader.Info().PageSize), tx.ForEach(checkBucket))
		}
		if err != nil {
			return db.damage(err)
		}
		return nil
	})
}

// clearIfUnborn empties a file whose first write a full disk or a crash cut short, and which bbolt
// would never open. It holds nothing: a commit both grows the file and numbers its first header.
func (db *DB) clearIfUnborn() (empty bool, err error) {
	path := db.path
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		return true, nil
	}
	made := int64(firstPages * os.Getpagesize())
	if err != nil || info.Size() > made {
		return false, err
	}
	lock, err := disk.Lock(path, disk.LockWait) // another process may be making it
	if err != nil {
		return false, err
	}
	defer lock.Close()
	data, err := os.ReadFile(path)
	var header [headerEnd]byte
	copy(header[:], data)
	if err != nil || int64(len(data)) > made || slices.Max(header[:pageIDEnd]) > 0 || slices.Max(header[commitAt:checksumAt]) > 0 {
		return false, err
	}
	if db.opts.ReadOnly {
		return true, nil
	}
	return true, os.Truncate(path, 0)
}

// checkHeaders wants both. With one, bbolt may go back a commit and say nothing.
func checkHeaders(file *os.File, pageSize int) error {
	for page := range 2 {
		var header [headerEnd]byte
		if _, err := file.ReadAt(header[:], int64(page*pageSize)); err != nil {
			return err
		}
		sum := fnv.New64a()
		sum.Write(header[headerStart:checksumAt])
		if sum.Sum64() != binary.NativeEndian.Uint64(header[checksumAt:]) {
			return fmt.Errorf("page %d does not match its checksum", page)
		}
	}
	return nil
}

// checkBucket visits every page that holds keys. bbolt's own Check reads on another goroutine,
// where a fault cannot be caught.
func checkBucket(name []byte, bucket *bolt.Bucket) error {
	var last []byte
	return bucket.ForEach(func(key, _ []byte) error {
		if bytes.Compare(key, last) <= 0 {
			return fmt.Errorf("the keys of %q are out of order", name)
		}
		if last = key; bucket.Bucket(key) != nil {
			return checkBucket(key, bucket.Bucket(key))
		}
		return nil
	})
}
