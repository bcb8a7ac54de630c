// Package redo is an append-only file of the blocks that the chain's database may not have
// written yet.
//
// The file is a header line and then records. A record is its length and its CRC-32C, four
// big-endian bytes each, and then the data that they cover.
package redo

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/btcsuite/btcd/wire/v2"
)

const (
	header    = "satcast redo log 1\n"
	frameSize = 8
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Log is not safe for concurrent use. After an error it is only fit to be closed.
type Log struct {
	file    *os.File
	size    int64 // of the records in the file
	pending []byte
}

// Open opens or makes the log, and passes its records to apply. It drops a last record that a
// crash left unfinished, which Sync cannot have confirmed.
func Open(path string, apply func(record []byte) error) (*Log, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	l := &Log{file: file}
	if err := l.load(apply); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), file.Close())
	}
	return l, nil
}

func (l *Log) load(apply func(record []byte) error) error {
	r := bufio.NewReader(l.file)
	start, err := r.Peek(len(header))
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return err
	case !strings.HasPrefix(header, string(start)):
		return fmt.Errorf("it starts with %q, and this version reads %q", start, header)
	case len(start) < len(header):
		return l.create()
	}
	_, _ = r.Discard(len(header)) // it has been peeked
	for {
		record, err := read(r)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return l.cut(l.size)
		}
		if err == nil {
			err = apply(record)
		}
		if err != nil {
			return err
		}
		l.size += int64(frameSize + len(record))
	}
}

// read takes a damaged record as the end: after a power cut, unsynced bytes may hold anything.
func read(r io.Reader) ([]byte, error) {
	var frame [frameSize]byte
	if _, err := io.ReadFull(r, frame[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(frame[:])
	if size == 0 || size > wire.MaxBlockPayload {
		return nil, io.ErrUnexpectedEOF
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return nil, err
	}
	if crc32.Checksum(body, castagnoli) != binary.BigEndian.Uint32(frame[4:]) {
		return nil, io.ErrUnexpectedEOF
	}
	return body, nil
}

func (l *Log) create() error {
	if _, err := l.file.WriteAt([]byte(header), 0); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(l.file.Name()))
	if err != nil {
		return err
	}
	return errors.Join(l.file.Sync(), dir.Sync(), dir.Close())
}

// Append adds a record, which the next Sync writes. It must not be empty, or larger than a block.
func (l *Log) Append(body []byte) {
	l.pending = binary.BigEndian.AppendUint32(l.pending, uint32(len(body)))
	l.pending = binary.BigEndian.AppendUint32(l.pending, crc32.Checksum(body, castagnoli))
	l.pending = append(l.pending, body...)
}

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
