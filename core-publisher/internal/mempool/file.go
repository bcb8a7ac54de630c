package mempool

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"time"

	"github.com/btcsuite/btcd/wire/v2"
)

// A file is a fileHeader; each transaction, after its time in Unix nanoseconds; and the CRC-32 of
// all that. Numbers are little-endian.
type fileHeader struct {
	Magic   [16]byte
	Version uint32
	Count   uint32
}

const (
	fileMagic   = "satcast mempool\n"
	fileVersion = 1
)

// WriteSaved writes transactions in the form that ReadSaved reads.
func WriteSaved(w io.Writer, saved []Saved) error {
	sum := crc32.NewIEEE()
	body := bufio.NewWriter(io.MultiWriter(w, sum)) // it keeps its first error for Flush
	_ = binary.Write(body, binary.LittleEndian, fileHeader{[16]byte([]byte(fileMagic)), fileVersion, uint32(len(saved))})
	for _, s := range saved {
		_ = binary.Write(body, binary.LittleEndian, s.Time.UnixNano())
		_ = s.Msg.Serialize(body)
	}
	if err := body.Flush(); err != nil {
		return err
	}
	return binary.Write(w, binary.LittleEndian, sum.Sum32())
}

// ReadSaved returns all of a file's transactions, or none and what is wrong with it.
func ReadSaved(r io.Reader) ([]Saved, error) {
	saved, err := readSaved(bufio.NewReader(r))
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, errors.New("the file is cut short")
	}
	return saved, err
}

func readSaved(r *bufio.Reader) (saved []Saved, err error) {
	sum := crc32.NewIEEE()
	body := io.TeeReader(r, sum)
	var header fileHeader
	switch err := binary.Read(body, binary.LittleEndian, &header); {
	case err != nil:
		return nil, err
	case string(header.Magic[:]) != fileMagic:
		return nil, errors.New("the file is not a satcast mempool")
	case header.Version != fileVersion:
		return nil, fmt.Errorf("the file has version %d, and this release reads %d", header.Version, fileVersion)
	}
	for i := range header.Count { // it is unchecked so far, so nothing is allocated by it
		var nanos int64
		if err := binary.Read(body, binary.LittleEndian, &nanos); err != nil {
			return nil, err
		}
		msg := new(wire.MsgTx)
		if err := msg.Deserialize(body); err != nil {
			return nil, fmt.Errorf("transaction %d of %d: %w", i+1, header.Count, err)
		}
		saved = append(saved, Saved{msg, time.Unix(0, nanos)})
	}
	var want uint32
	if err := binary.Read(r, binary.LittleEndian, &want); err != nil {
		return nil, err
	}
	if want != sum.Sum32() {
		return nil, errors.New("the file does not match its checksum")
	}
	if _, err := r.ReadByte(); err == nil {
		return nil, errors.New("the file goes on past its checksum")
	}
	return saved, nil
}
