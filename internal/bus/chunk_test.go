package bus

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/satcast/satcast/internal/record"
)

func joinAll(start record.Seq, last chunkFlags, parts [][]byte) ([][]byte, error) {
	return join(start, last, func() (chunk, error) {
		if len(parts) == 0 {
			return chunk{}, io.EOF
		}
		next := parts[0]
		parts = parts[1:]
		return parseChunk(next)
	})
}

// chunksOf splits a record of one transaction, and also returns the chunks that a shard is sent.
func chunksOf(t *testing.T, start record.Seq, tx record.Tx) (all, ofKeys [][]byte) {
	s := splitter{put: func(encoded []byte, flags chunkFlags) error {
		if all = append(all, bytes.Clone(encoded)); flags&hasKeys != 0 {
			ofKeys = append(ofKeys, all[len(all)-1])
		}
		if len(encoded) > chunkSize {
			t.Errorf("a chunk has %d bytes", len(encoded))
		}
		return nil
	}}
	end := record.Point{Position: record.Position{Seq: start + 1}}
	if err := s.split(&record.Record{End: end, Events: []record.Event{{Msg: record.ConnectedEvent(end), TxCount: 1}}, Txs: record.Lazy(tx)}); err != nil {
		t.Fatal(err)
	}
	return all, ofKeys
}

func TestChunksRoundTrip(t *testing.T) {
	check := func(raw, outputs int) (chunks, keyChunks int) {
		tx := record.Tx{Raw: make([]byte, raw), Outputs: make([]record.Coin, outputs)}
		_, _ = rand.NewChaCha8([32]byte{}).Read(tx.Raw)
		all, ofKeys := chunksOf(t, 7, tx)
		pieces, err1 := joinAll(7, endsRecord, all)
		r, err2 := record.Decode(pieces...)
		pieces, err3 := joinAll(7, endsKeys, ofKeys)
		keys, err4 := record.DecodeKeys(pieces...)
		if err := errors.Join(err1, err2, err3, err4); err != nil || !bytes.Equal(r.Txs[0].Tx().Raw, tx.Raw) || len(keys.Fingerprints) != 1+outputs || len(pieces) != len(ofKeys) {
			t.Fatalf("%d bytes and %d outputs did not come back: %v", raw, outputs, err)
		}
		return len(all), len(ofKeys)
	}
	if chunks, keyChunks := check(4*chunkSize, 1); chunks != 5 || keyChunks != 1 {
		t.Errorf("a shard is sent %d of %d chunks, want 1 of 5", keyChunks, chunks)
	}
	// The record, and then its keys, end on either side of a chunk's end.
	counts := map[int]bool{}
	for n := range 128 {
		chunks, _ := check(chunkSize-2*n-100, 0)
		counts[chunks] = true
	}
	for n := range 16 {
		_, keyChunks := check(0, chunkSize/8-n)
		counts[-keyChunks] = true
	}
	if len(counts) != 4 {
		t.Errorf("the sizes gave only these counts of chunks: %v", counts)
	}
}

func TestJoinRefusesWhatIsNotOneWholeMessage(t *testing.T) {
	tx := record.Tx{Raw: make([]byte, 2*chunkSize)}
	a, _ := chunksOf(t, 7, tx)
	b, _ := chunksOf(t, 8, tx)
	for name, parts := range map[string][][]byte{
		"first part missing":  {a[1], a[2]},
		"middle part missing": {a[0], a[2]},
		"part repeated":       {a[0], a[1], a[1], a[2]},
		"parts swapped":       {a[0], a[2], a[1]},
		"spliced":             {a[0], a[1], b[2]},
		"another message":     b,
		"short header":        {a[0][:chunkHeaderSize-1]},
	} {
		if _, err := joinAll(7, endsRecord, parts); !errors.Is(err, errBrokenChunks) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
