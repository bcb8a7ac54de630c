package tweakindex

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/btcsuite/btcd/chainhash/v2"
	bolt "go.etcd.io/bbolt"

	"github.com/satcast/satcast/core-publisher/internal/boltfile"
	"github.com/satcast/satcast/internal/chain"
)

const (
	fileName = "tweaks.db"
	format   = "1"

	keySize = 4 + chainhash.HashSize
)

// rowBucket maps a block's big-endian height and hash to: that key again, the entries, and a
// CRC-32 of both.
var rowBucket = []byte("rows")

// Row is one block's part of the index.
type Row struct {
	Block chain.BlockRef
	// Entries is in the form of bip352.AppendEntries.
	Entries []byte
}

func rowKey(block chain.BlockRef) []byte {
	return append(binary.BigEndian.AppendUint32(make([]byte, 0, keySize), block.Height), block.Hash[:]...)
}

func (r Row) encode() []byte {
	value := append(rowKey(r.Block), r.Entries...)
	return binary.BigEndian.AppendUint32(value, crc32.ChecksumIEEE(value))
}

func decodeRow(block chain.BlockRef, value []byte) (Row, error) {
	end := len(value) - crc32.Size
	switch {
	case value == nil:
		return Row{}, errors.New("it is missing")
	case end < keySize || crc32.ChecksumIEEE(value[:end]) != binary.BigEndian.Uint32(value[end:]):
		return Row{}, errors.New("it fails its checksum")
	case !bytes.Equal(value[:keySize], rowKey(block)):
		return Row{}, errors.New("it describes another block")
	}
	return Row{block, bytes.Clone(value[keySize:end])}, nil
}

// store is the index's file. Rows are never deleted: a stale block may return, and a reader may
// still be on its branch.
type store struct{ db *boltfile.DB }

func openStore(path string, network chain.Network) (store, error) {
	db, err := boltfile.Open(path, boltfile.Options{Remedy: remedy})
	if err != nil {
		return store{}, err
	}
	err = db.Update(func(tx *bolt.Tx) error {
		if err := boltfile.Claim(tx, format, network, rowBucket); err != nil {
			return fmt.Errorf("%s: %w; %s", path, err, remedy)
		}
		// Every new row goes through these pages. The rest are too many to read at each start.
		tx.Bucket(rowBucket).Cursor().Last()
		return nil
	})
	if err != nil {
		return store{}, errors.Join(err, db.Close())
	}
	return store{db}, nil
}

func (s store) view(fn func(*bolt.Bucket) error) error {
	return s.db.View(func(tx *bolt.Tx) error { return fn(tx.Bucket(rowBucket)) })
}

// has reports whether a block's row was written, without checking it.
func (s store) has(block chain.BlockRef) (found bool, err error) {
	err = s.view(func(rows *bolt.Bucket) error {
		found = rows.Get(rowKey(block)) != nil
		return nil
	})
	return found, err
}

// get returns a row that should be there.
func (s store) get(block chain.BlockRef) (row Row, err error) {
	err = s.view(func(rows *bolt.Bucket) (err error) {
		row, err = decodeRow(block, rows.Get(rowKey(block)))
		return err
	})
	return row, err
}

// put writes all the rows or none.
func (s store) put(rows []Row) error {
	return s.db.Update(func(tx *bolt.Tx) error {
		bucket := tx.Bucket(rowBucket)
		bucket.FillPercent = 1 // keys rise, so room left in a page would stay empty
		for _, row := range rows {
			if err := bucket.Put(rowKey(row.Block), row.encode()); err != nil {
				return err
			}
		}
		return nil
	})
}
