package node

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/wire/v2"
)

// However the bytes arrive, they give the same blocks and the same end, and each block is in them.
func FuzzBlockFile(f *testing.F) {
	var genesis bytes.Buffer
	_ = chaincfg.MainNetParams.GenesisBlock.Serialize(&genesis)
	framed := slices.Concat([]byte{0xf9, 0xbe, 0xb4, 0xd9}, binary.LittleEndian.AppendUint32(nil, uint32(genesis.Len())), genesis.Bytes())
	f.Add(slices.Concat(framed, framed, make([]byte, 5), framed))
	f.Add(framed[:100])
	f.Add([]byte("BZh9"))
	f.Fuzz(func(t *testing.T, data []byte) {
		read := func(r io.Reader) (count int, end error) {
			for file := newBlockFile(r, wire.MainNet); end == nil; {
				blocks, err := file.batch(2)
				for _, block := range blocks {
					if raw, _ := block.Bytes(); !bytes.Contains(data, raw) {
						t.Fatalf("block %x is not in the file", raw)
					}
				}
				if count, end = count+len(blocks), err; errors.Is(err, io.EOF) && file.offset != int64(len(data)) {
					t.Fatalf("the file ended at byte %d of %d", file.offset, len(data))
				}
			}
			return count, end
		}
		whole, wholeEnd := read(bytes.NewReader(data))
		slow, slowEnd := read(iotest.OneByteReader(bytes.NewReader(data)))
		if whole != slow || wholeEnd.Error() != slowEnd.Error() {
			t.Fatalf("at once: %d blocks and %v; by the byte: %d and %v", whole, wholeEnd, slow, slowEnd)
		}
	})
}
