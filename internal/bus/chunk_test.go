package bus

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/satcast/satcast/internal/record"
)

func joinAll(start record.Seq, parts [][]byte) ([]byte, error) {
	return join(start, func() (chunk, error) {
		if len(parts) == 0 {
			return chunk{}, io.EOF
		}
		next := parts[0]
		parts = parts[1:]
		return parseChunk(next)
	})
}

func TestChunksRoundTrip(t *testing.T) {
	for size, want := range map[int]int{0: 1, 1: 1, chunkSize: 1, chunkSize + 1: 2, 2 * chunkSize: 2, 2*chunkSize + 1: 3} {
		data := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(data)
		parts := slices.Collect(split(7, 0, data))
		got, err := joinAll(7, parts)
		if err != nil || len(parts) != want || !bytes.Equal(got, data) {
			t.Errorf("%d bytes came back as %d, in %d parts: %v", size, len(got), len(parts), err)
		}
	}
}

func TestJoinRefusesWhatIsNotOneWholeMessage(t *testing.T) {
	data := make([]byte, 2*chunkSize+1)
	a, b := slices.Collect(split(7, 0, data)), slices.Collect(split(8, 0, data))
	for name, parts := range map[string][][]byte{
		"first part missing":  {a[1], a[2]},
		"middle part missing": {a[0], a[2]},
		"part repeated":       {a[0], a[1], a[1], a[2]},
		"parts swapped":       {a[0], a[2], a[1]},
		"spliced":             {a[0], a[1], b[2]},
		"another message":     b,
		"short header":        {a[0][:chunkHeaderSize-1]},
	} {
		if _, err := joinAll(7, parts); !errors.Is(err, errBrokenChunks) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
