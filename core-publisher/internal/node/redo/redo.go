// Package redo is an append-only file of the blocks that the chain's database may not have
// written yet. The file is a header line, and then a frame for each record.
package redo

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/frame"
	"github.com/satcast/satcast/internal/atomicfile"
	"github.com/satcast/satcast/internal/disk"
)

const (
	header = "satcast redo log 1\n"
	remedy = "restore the data folder from a backup, or move this file out of it: the node then fetches its blocks from peers again"

	unsalted frame.Salt = 0
)

// Log is not safe for concurrent use. After an error it is only fit to be closed.
type Log struct {
	file    *os.File
	size    int64 // of the records in the file
	pending []byte
}

// Open opens or makes the log, and returns its records. It drops a last record that a crash left
// unfinished, which Sync cannot have confirmed. If good records follow a bad one, it changes
// nothing and returns a *disk.Damage.
func Open(path string, log *slog.Logger) (*Log, [][]byte, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, nil, err
	}
	l := &Log{file: file}
	records, err := l.load(log)
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	return l, records, nil
}

func (l *Log) load(log *slog.Logger) (records [][]byte, err error) {
	path := l.file.Name()
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	rest, ok := bytes.CutPrefix(data, []byte(header))
	switch {
	case ok:
	case bytes.HasPrefix([]byte(header), data):
		return nil, l.create()
	default:
		cause := fmt.Errorf("it starts with %.*q, and this version reads %q", len(header), data, header)
		return nil, &disk.Damage{Path: path, Cause: cause, Remedy: remedy}
	}
	for {
		var record []byte
		if record, rest = unsalted.Cut(rest); record == nil {
			break
		}
		records = append(records, record)
	}

	at, unfinished, followed := len(data)-len(rest), unsalted.Unfinished(rest), len(unsalted.Skip(rest)) > 0
	// What looks like a record inside an unfinished block is some transaction's data.
	if followed && (!unfinished || !isCutShort(rest[frame.Overhead:])) {
		return nil, &disk.Damage{Path: path, Cause: fmt.Errorf("the record at byte %d is bad, and good ones follow it", at), Remedy: remedy}
	}
	if followed || !unfinished { // after a power cut, unsynced bytes may hold anything
		kept, err := atomicfile.KeepDamaged(path, data)
		if err != nil {
			return nil, err
		}
		log.Warn("the redo log ends in a damaged record, whose block the node will fetch from peers again", "file", path, "byte", at, "copy", kept)
	}
	return records, l.cut(int64(at - len(header)))
}

// isCutShort reports whether data is the start of a block that goes on past its end.
func isCutShort(data []byte) bool {
	err := new(wire.MsgBlock).Deserialize(bytes.NewReader(data))
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}

func (l *Log) create() error {
	if _, err := l.file.WriteAt([]byte(header), 0); err != nil {
		return err
	}
	return errors.Join(l.file.Sync(), atomicfile.SyncFolderOf(l.file.Name()))
}

// Append adds a record, which the next Sync writes. It starts with a block, and fits a frame.
func (l *Log) Append(record []byte) { l.pending = unsalted.Append(l.pending, record) }

// Sync returns once all appended records are on disk.
func (l *Log) Sync() error {
	if len(l.pending) == 0 {
		return nil
	}
	if _, err := l.file.WriteAt(l.pending, int64(len(header))+l.size); err != nil {
		return err
	}
	l.size += int64(len(l.pending))
	l.pending = nil
	return l.file.Sync()
}

// Size returns how many bytes of records are on disk.
func (l *Log) Size() int64 { return l.size }

// Reset drops the records on disk.
func (l *Log) Reset() error { return l.cut(0) }

func (l *Log) cut(size int64) error {
	l.size = size
	if err := l.file.Truncate(int64(len(header)) + size); err != nil {
		return err
	}
	return l.file.Sync()
}

// Close drops any records that were not synced.
func (l *Log) Close() error { return l.file.Close() }
