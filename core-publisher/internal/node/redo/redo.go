// Package redo is an append-only file of the changes that the chain's database may not have
// written yet.
//
// The file is a header line and then records. A record is its length and its CRC-32C, four bytes
// each, and then what they cover: an eight-byte number, a Kind and the data. Numbers are big-endian.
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
	fixedSize = 9 // the number and the kind
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Kind says what a record's data is.
type Kind byte

// The kinds of change.
const (
	Block      Kind = iota + 1 // a serialized block
	Invalidate                 // a block's hash
	Reconsider                 // a block's hash
)

// Record is one change.
type Record struct {
	// Number counts the changes since the chain was made, from 1.
	Number uint64
	Kind   Kind
	Data   []byte
}

// Log is not safe for concurrent use. After an error it is only fit to be closed.
type Log struct {
	file    *os.File
	size    int64 // of the records in the file
	pending []byte
}

// Open opens or makes the log, and passes its records to apply. It drops a last record that a
// crash left unfinished, which Sync cannot have confirmed.
func Open(path string, apply func(Record) error) (*Log, error) {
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

func (l *Log) load(apply func(Record) error) error {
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
		l.size += int64(frameSize + fixedSize + len(record.Data))
	}
}

// read takes a damaged record as the end: after a power cut, unsynced bytes may hold anything.
func read(r io.Reader) (Record, error) {
	var frame [frameSize]byte
	if _, err := io.ReadFull(r, frame[:]); err != nil {
		return Record{}, err
	}
	size := binary.BigEndian.Uint32(frame[:])
	if size < fixedSize || size > fixedSize+wire.MaxBlockPayload {
		return Record{}, io.ErrUnexpectedEOF
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return Record{}, err
	}
	if crc32.Checksum(body, castagnoli) != binary.BigEndian.Uint32(frame[4:]) {
		return Record{}, io.ErrUnexpectedEOF
	}
	return Record{binary.BigEndian.Uint64(body), Kind(body[8]), body[fixedSize:]}, nil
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

// Append adds a record, which the next Sync writes.
func (l *Log) Append(r Record) {
	body := append(append(binary.BigEndian.AppendUint64(nil, r.Number), byte(r.Kind)), r.Data...)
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
