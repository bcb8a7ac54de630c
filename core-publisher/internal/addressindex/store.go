package addressindex

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/time/rate"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/disk"
)

const (
	cacheBytes    = 64 << 20
	memtableBytes = 4 << 20
)

// store is the index's Pebble database. It has no write-ahead log: a batch carries the outline that names
// it, batches reach the disk whole and in order, and what a crash takes is built again.
type store struct {
	db  *pebble.DB
	log *storeLog
}

func openStore(fs vfs.FS, path string, network chain.Network, log *slog.Logger) (*store, *outline, error) {
	s := &store{log: &storeLog{log: log, path: path, seldom: rate.Sometimes{Interval: time.Minute}}}
	options := &pebble.Options{
		FS: fs, Logger: s.log, FormatMajorVersion: pebble.FormatColumnarBlocks, DisableWAL: true,
		CacheSize: cacheBytes, MemTableSize: memtableBytes, LBaseMaxBytes: 256 << 20,
		// Pebble's default is to end the process. The reader gets the error too, and tells of it.
		EventListener: &pebble.EventListener{DataCorruption: func(pebble.DataCorruptionInfo) {}},
	}
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone }) // the rows are hashes
	var err error
	if s.db, err = pebble.Open(path, options); err != nil {
		return nil, nil, s.explain(err)
	}
	o, err := s.readOutline(network)
	if err != nil {
		return nil, nil, errors.Join(err, s.db.Close())
	}
	return s, o, nil
}

func (s *store) readOutline(network chain.Network) (*outline, error) {
	o := &outline{Format: format, Network: network}
	err := s.get([]byte{outlineRow}, func(row []byte) error { return json.Unmarshal(row, o) })
	switch {
	case o.Format != format:
		return nil, fmt.Errorf("%s has format %d, and this release reads format %d: run the newer release, or %s", s.log.path, o.Format, format, remedy)
	case err != nil && !errors.Is(err, pebble.ErrNotFound):
		return nil, s.explain(err)
	case o.Network != network:
		return nil, fmt.Errorf("%s is of %s, not %s: %s", s.log.path, o.Network, network, remedy)
	}
	return o, nil
}

func (s *store) get(key []byte, read func(row []byte) error) error {
	row, held, err := s.db.Get(key)
	if err != nil {
		return err
	}
	return errors.Join(read(row), held.Close())
}

func (s *store) block(at serial) (b storedBlock, _ error) {
	err := s.get(blockKey(at), func(row []byte) (err error) {
		b, err = decodeBlock(row)
		return err
	})
	return b, s.failedRead(err)
}

// commit writes a batch with the outline that names it. Both are readable at once, and durable after flush.
func (s *store) commit(batch *pebble.Batch, o *outline) error {
	row, err := json.Marshal(o)
	if err == nil {
		err = batch.Set([]byte{outlineRow}, row, nil)
	}
	if err != nil {
		return err
	}
	return batch.Commit(pebble.NoSync)
}

// flush comes between batches, so that a full disk holds the build up here, where ctx can end the wait.
func (s *store) flush(ctx context.Context) error {
	flushed, err := s.db.AsyncFlush()
	if err != nil {
		return err
	}
	select {
	case <-flushed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// explain words an error for the operator. Whatever is not the system's refusal is damage.
func (s *store) explain(err error) error {
	if _, refused := errors.AsType[*os.PathError](err); refused && !errors.Is(err, os.ErrNotExist) || disk.IsFull(err.Error()) {
		return errors.New(disk.WithRemedy(err.Error()))
	}
	return &disk.Damage{Path: s.log.path, Cause: err, Remedy: remedy}
}

// failedRead tells the operator of an error, if there is one, and returns the one for the reader.
func (s *store) failedRead(err error) error {
	if err == nil {
		return nil
	}
	err = s.explain(err)
	s.log.Errorf("%v", err)
	if errors.Is(err, disk.ErrDamaged) {
		return disk.ErrDamaged
	}
	return errors.New("the address index cannot be read")
}

// storeLog is Pebble's logger. Pebble retries without a pause, and so may clients, so errors are seldom told.
type storeLog struct {
	log    *slog.Logger
	path   string
	seldom rate.Sometimes
}

func (*storeLog) Infof(string, ...any) {}

func (l *storeLog) Errorf(format string, args ...any) {
	l.seldom.Do(func() { l.tell(format, args) })
}

// Fatalf must not return. Pebble calls it when it cannot write its list of files.
func (l *storeLog) Fatalf(format string, args ...any) {
	l.tell(format, args)
	os.Exit(1)
}

func (l *storeLog) tell(format string, args []any) {
	l.log.Error("the address index has failed", "folder", l.path, "error", disk.WithRemedy(fmt.Sprintf(format, args...)))
}
