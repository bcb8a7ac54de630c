package bus

import (
	"encoding/binary"
	"errors"
	"iter"

	"github.com/satcast/satcast/internal/record"
)

const (
	// chunkSize is half of NATS's limit. Larger messages cost more CPU and delay others.
	chunkSize       = 512 << 10
	chunkHeaderSize = 20
)

var errBrokenChunks = errors.New("a part of a message is missing")

// chunk is part of a record.
type chunk struct {
	start       record.Seq // where the record starts
	part, parts uint32
	height      uint32 // of the tip after the record, for a relay, which decodes none
	data        []byte
}

// split yields data as one or more encoded chunks.
func split(start record.Seq, height uint32, data []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		parts := max(1, (len(data)+chunkSize-1)/chunkSize)
		for part := range parts {
			body := data[part*chunkSize : min(len(data), (part+1)*chunkSize)]
			b := make([]byte, 0, chunkHeaderSize+len(body))
			b = binary.BigEndian.AppendUint64(b, uint64(start))
			b = binary.BigEndian.AppendUint32(b, uint32(part))
			b = binary.BigEndian.AppendUint32(b, uint32(parts))
			b = binary.BigEndian.AppendUint32(b, height)
			if !yield(append(b, body...)) {
				return
			}
		}
	}
}

func parseChunk(b []byte) (chunk, error) {
	if len(b) < chunkHeaderSize {
		return chunk{}, errBrokenChunks
	}
	return chunk{
		start:  record.Seq(binary.BigEndian.Uint64(b)),
		part:   binary.BigEndian.Uint32(b[8:]),
		parts:  binary.BigEndian.Uint32(b[12:]),
		height: binary.BigEndian.Uint32(b[16:]),
		data:   b[chunkHeaderSize:],
	}, nil
}

// join reads the chunks of the message that starts at start, and fails unless all come in order.
func join(start record.Seq, next func() (chunk, error)) ([]byte, error) {
	var data []byte
	for part := uint32(0); ; part++ {
		c, err := next()
		if err != nil {
			return nil, err
		}
		if c.start != start || c.part != part || part >= c.parts {
			return nil, errBrokenChunks
		}
		if c.parts == 1 {
			return c.data, nil
		}
		data = append(data, c.data...)
		if part+1 == c.parts {
			return data, nil
		}
	}
}
