// Package journal is the publisher's own store: its runs and reorgs, in order, how far it has
// published, and the last blocks. Runs and reorgs are never pruned, so a cursor of any age learns
// of every later reorg.
package journal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"sync"

	bolt "go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/core-publisher/internal/boltfile"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/disk"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

const (
	fileName = "journal.db"
	// format covers this file and the layout of the data folder.
	format = "1"
	remedy = "restore the data folder from a backup, or move this file out of it: clients must then rescan from a safe depth"

	pageBytes = 1 << 20
)

var (
	metaBucket  = []byte(boltfile.Meta)
	tipKey      = []byte("tip")      // a BlockRef
	positionKey = []byte("position") // the Position of the last Commit

	entryBucket = []byte("entries") // big-endian number, from 1, to JournalEntry
)

// Journal is an open store. Its file lock also guards the rest of the data folder.
// One goroutine writes its own entries, and any may Copy.
type Journal struct {
	db   *boltfile.DB
	mark *mark
	// peerEnds has the runs that are further than peerEndBucket says: record.Instance to record.Point.
	peerEnds sync.Map
}

// Open locks a network's data folder, creating it if need be.
func Open(dir string, network chain.Network) (*Journal, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("data folder: %w", err)
	}
	db, err := boltfile.Open(filepath.Join(dir, fileName), boltfile.Options{Remedy: remedy, Check: true})
	if errors.Is(err, disk.ErrLocked) {
		return nil, fmt.Errorf("data folder %s is locked: another satcast is using it", dir)
	}
	if err != nil {
		return nil, fmt.Errorf("the journal: %w", err)
	}
	j := &Journal{db: db}
	var committed clusterv1.Position
	err = db.Update(func(tx *bolt.Tx) error {
		if err := boltfile.Claim(tx, format, network, entryBucket); err != nil {
			return err
		}
		for _, name := range [][]byte{parentBucket, txidBucket, peerReorgBucket, peerEndBucket} {
			if _, err := tx.CreateBucketIfNotExists(name); err != nil {
				return err
			}
		}
		return proto.Unmarshal(tx.Bucket(metaBucket).Get(positionKey), &committed)
	})
	if err == nil {
		j.mark, err = openMark(filepath.Join(dir, markName), record.DecodePosition(&committed))
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("data folder %s: %w", dir, err), db.Close())
	}
	return j, nil
}

// OpenToRead checks a journal as Open does, and changes nothing. It gives fs.ErrNotExist for one that Open would
// start, and disk.ErrLocked for one that is open. Until Close, Open has to wait.
func OpenToRead(dir string, network chain.Network) (*Journal, error) {
	db, err := boltfile.Open(filepath.Join(dir, fileName), boltfile.Options{Remedy: remedy, Check: true, ReadOnly: true})
	if err != nil {
		return nil, err
	}
	if err := db.View(func(tx *bolt.Tx) error {
		if tx.Bucket(metaBucket) == nil {
			return fs.ErrNotExist
		}
		return boltfile.Claim(tx, format, network, entryBucket)
	}); err != nil {
		return nil, errors.Join(fmt.Errorf("data folder %s: %w", dir, err), db.Close())
	}
	return &Journal{db: db, mark: &mark{close: func() error { return nil }}}, nil
}

// Close releases the data folder.
func (j *Journal) Close() error { return errors.Join(j.mark.close(), j.db.Close()) }

// Tip returns the last tip committed. No later one has been published.
func (j *Journal) Tip() (tip chain.BlockRef, found bool, err error) {
	err = j.db.View(func(tx *bolt.Tx) error {
		data := tx.Bucket(metaBucket).Get(tipKey)
		if found = data != nil; !found {
			return nil
		}
		var m clusterv1.BlockRef
		if err := proto.Unmarshal(data, &m); err != nil {
			return err
		}
		tip, err = record.DecodeBlockRef(&m)
		return err
	})
	return tip, found, err
}

// Commit durably stores a point, with the entries and the connected blocks that led to it. It comes
// before their publication.
func (j *Journal) Commit(at record.Point, entries []record.JournalEntry, connected ...*source.Block) error {
	err := j.db.Update(func(tx *bolt.Tx) error {
		bucket := tx.Bucket(entryBucket)
		for _, e := range entries {
			n, err := bucket.NextSequence()
			if err != nil {
				return err
			}
			if err := put(bucket, entryKey(n), record.EncodeJournalEntry(e)); err != nil {
				return err
			}
		}
		meta := tx.Bucket(metaBucket)
		return errors.Join(
			rememberBlocks(tx, at.Tip, connected),
			put(meta, tipKey, record.EncodeBlockRef(at.Tip)), put(meta, positionKey, record.EncodePosition(at.Position)),
		)
	})
	if err == nil {
		j.mark.committed, j.mark.reached = at.Position, at.Seq
	}
	return err
}

// Page returns about a megabyte of the entries after the first skip.
func (j *Journal) Page(skip uint64) (*clusterv1.JournalReply, error) {
	page := &clusterv1.JournalReply{}
	return page, j.db.View(func(tx *bolt.Tx) error {
		cursor := tx.Bucket(entryBucket).Cursor()
		size := 0
		for key, data := cursor.Seek(entryKey(min(skip, math.MaxUint64-1) + 1)); key != nil; key, data = cursor.Next() {
			if page.More = size >= pageBytes; page.More {
				break
			}
			entry := &clusterv1.JournalEntry{}
			if err := proto.Unmarshal(data, entry); err != nil {
				return err
			}
			page.Entries = append(page.Entries, entry)
			size += len(data)
		}
		return nil
	})
}

func entryKey(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

func put(bucket *bolt.Bucket, key []byte, m proto.Message) error {
	data, err := proto.Marshal(m)
	if err != nil {
		return err
	}
	return bucket.Put(key, data)
}
