// Package frame is the record format of the node's append-only files. A frame is its body's
// length and CRC-32C, four big-endian bytes each, and then the body.
package frame

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/btcsuite/btcd/wire/v2"
)

const (
	// Overhead is what a frame adds to its body.
	Overhead = 8
	// MaxBody is the size of the largest body. The smallest is one byte.
	MaxBody = wire.MaxBlockPayload
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Salt starts a file's checksums. Whoever does not know it cannot hide a frame inside a body.
type Salt uint32

func (s Salt) sum(body []byte) uint32 { return crc32.Update(uint32(s), castagnoli, body) }

// Append adds a frame to dst.
func (s Salt) Append(dst, body []byte) []byte {
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(body)))
	dst = binary.BigEndian.AppendUint32(dst, s.sum(body))
	return append(dst, body...)
}

// Cut returns the body of the frame that data starts with, and what follows. If there is no good
// frame, it returns nil and data.
func (s Salt) Cut(data []byte) (body, rest []byte) {
	if len(data) < Overhead {
		return nil, data
	}
	size := binary.BigEndian.Uint32(data)
	if size == 0 || size > MaxBody || int(size) > len(data)-Overhead {
		return nil, data
	}
	if body = data[Overhead:][:size]; s.sum(body) != binary.BigEndian.Uint32(data[4:]) {
		return nil, data
	}
	return body, data[Overhead+size:]
}

// Skip returns data from its first good frame on, or nothing. It tries each byte, since the length
// of a damaged frame cannot be trusted.
func (s Salt) Skip(data []byte) []byte {
	for ; len(data) > 0; data = data[1:] {
		if body, _ := s.Cut(data); body != nil {
			break
		}
	}
	return data
}

// Unfinished reports whether a tail that holds no good frame is what an interrupted write leaves:
// nothing, or the start of a frame.
func (s Salt) Unfinished(tail []byte) bool {
	if len(tail) < Overhead {
		return true
	}
	size, body := binary.BigEndian.Uint32(tail), tail[Overhead:]
	return size <= MaxBody && int(size) > len(body) && s.sum(body) != binary.BigEndian.Uint32(tail[4:])
}
