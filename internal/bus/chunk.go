package bus

import (
	"encoding/binary"
	"errors"

	"github.com/satcast/satcast/internal/record"
)

// chunkSize is the most that a chunk has, with its header. A block crosses the bus while the rest of it is being
// encoded, and larger messages would cost more CPU and delay others.
const chunkSize = 256 << 10

var errBrokenChunks = errors.New("a part of a message is missing")

// chunk is part of a record.
type chunk struct {
	start  record.Seq // where the record starts
	part   uint32
	height uint32 // of the tip after the record, for a relay, which decodes none
	flags  chunkFlags
	data   []byte
}

const chunkHeaderSize = 8 + 4 + 4 + 1

type chunkFlags byte

const (
	// hasKeys marks the chunks that shards read, and endsKeys the last of those.
	hasKeys chunkFlags = 1 << iota
	endsKeys
	endsRecord
)

func (c *chunk) putHeader(b []byte) {
	binary.BigEndian.PutUint64(b, uint64(c.start))
	binary.BigEndian.PutUint32(b[8:], c.part)
	binary.BigEndian.PutUint32(b[12:], c.height)
	b[16] = byte(c.flags)
}

func parseChunk(b []byte) (chunk, error) {
	if len(b) < chunkHeaderSize {
		return chunk{}, errBrokenChunks
	}
	return chunk{
		start:  record.Seq(binary.BigEndian.Uint64(b)),
		part:   binary.BigEndian.Uint32(b[8:]),
		height: binary.BigEndian.Uint32(b[12:]),
		flags:  chunkFlags(b[16]),
		data:   b[chunkHeaderSize:],
	}, nil
}

// splitter cuts records into chunks as they are encoded.
type splitter struct {
	// put must not keep what it is given.
	put  func(encoded []byte, flags chunkFlags) error
	buf  []byte // the chunk in hand, with room for its header
	next chunk
	// keyBytes is how much of the record's keys has yet to be put. It is known from the first write.
	keyBytes int
}

func (s *splitter) split(r *record.Record) error {
	s.buf, s.next = append(s.buf[:0], make([]byte, chunkHeaderSize)...), chunk{start: r.Start(), height: r.End.Tip.Height}
	if err := r.Encode(s); err != nil {
		return err
	}
	return s.cut(endsRecord)
}

func (s *splitter) Write(p []byte) (int, error) {
	if s.next.part == 0 && len(s.buf) == chunkHeaderSize {
		s.keyBytes = len(p)
	}
	rest := p
	for room := chunkSize - len(s.buf); len(rest) > room; room = chunkSize - len(s.buf) {
		s.buf, rest = append(s.buf, rest[:room]...), rest[room:]
		if err := s.cut(0); err != nil {
			return 0, err
		}
	}
	s.buf = append(s.buf, rest...)
	return len(p), nil
}

func (s *splitter) cut(flags chunkFlags) error {
	if s.keyBytes > 0 {
		flags |= hasKeys
		if s.keyBytes -= len(s.buf) - chunkHeaderSize; s.keyBytes <= 0 {
			flags |= endsKeys
		}
	}
	s.next.flags = flags
	s.next.putHeader(s.buf)
	err := s.put(s.buf, flags)
	s.buf = s.buf[:chunkHeaderSize]
	s.next.part++
	return err
}

// join reads the chunks of the record that starts at start, up to the one with the flag last. It fails unless all come in order.
func join(start record.Seq, last chunkFlags, next func() (chunk, error)) (pieces [][]byte, _ error) {
	for {
		c, err := next()
		if err != nil {
			return nil, err
		}
		if c.start != start || int(c.part) != len(pieces) {
			return nil, errBrokenChunks
		}
		if pieces = append(pieces, c.data); c.flags&last != 0 {
			return pieces, nil
		}
	}
}
