package digest

import (
	"bytes"

	"github.com/satcast/satcast/internal/record"
)

// blockOverhead is what a Block takes beside its slices' contents, its place in a cache included.
const blockOverhead = 384

// Block is all that matching needs of a block but the raw transactions. It never changes.
type Block struct {
	index Index
	// packed has each transaction in the log's form, without the raw bytes.
	packed []byte
	bounds []uint32 // where each starts in packed, and then the end
}

// NewBlock digests a block's transactions.
func NewBlock(txs []record.Tx) *Block {
	b := &Block{index: NewIndex(len(txs), func(i int) *record.Tx { return &txs[i] }), bounds: make([]uint32, 1, len(txs)+1)}
	for _, tx := range txs {
		tx.Raw = nil
		b.packed = tx.AppendEncoded(b.packed)
		b.bounds = append(b.bounds, uint32(len(b.packed)))
	}
	b.packed = bytes.Clone(b.packed) // without the room that appending left
	return b
}

// Size estimates the heap that the digest takes, in bytes.
func (b *Block) Size() int {
	return blockOverhead + 8*cap(b.index.entries) + cap(b.packed) + 4*cap(b.bounds)
}

// Find returns, in order, the transactions that may match. They have no Raw.
func (b *Block) Find(q Query) ([]record.Tx, error) {
	var found [][]byte
	for _, i := range b.index.Find(q) {
		found = append(found, b.packed[b.bounds[i]:b.bounds[i+1]])
	}
	return record.DecodeTxs(found)
}
