package digest

import (
	"bytes"

	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

// blockOverhead is what a Block takes beside its slices' contents, its place in a cache included.
const blockOverhead = 384

// Block is all that matching needs of a block but the raw transactions. It never changes.
type Block struct {
	index Index
	// packed has each transaction in the log's form, without the raw bytes and the scripts' hashes.
	packed []byte
	bounds []uint32 // where each starts in packed, and then the end
}

// NewBlock digests a block's transactions.
func NewBlock(txs []record.Tx) (*Block, error) {
	b := &Block{index: NewIndex(len(txs), func(i int) *record.Tx { return &txs[i] }), bounds: make([]uint32, 1, len(txs)+1)}
	for _, msg := range record.EncodeTxs(txs) {
		msg.Raw, msg.ScriptHashes = nil, nil
		var err error
		if b.packed, err = (proto.MarshalOptions{}).MarshalAppend(b.packed, msg); err != nil {
			return nil, err
		}
		b.bounds = append(b.bounds, uint32(len(b.packed)))
	}
	b.packed = bytes.Clone(b.packed) // without the room that appending left
	return b, nil
}

// Size estimates the heap that the digest takes, in bytes.
func (b *Block) Size() int {
	return blockOverhead + 8*cap(b.index.entries) + cap(b.packed) + 4*cap(b.bounds)
}

// Find returns, in order, the transactions that may match. They have no Raw.
func (b *Block) Find(q Query) ([]record.Tx, error) {
	var msgs []*clusterv1.Tx
	for _, i := range b.index.Find(q) {
		msg := &clusterv1.Tx{}
		if err := proto.Unmarshal(b.packed[b.bounds[i]:b.bounds[i+1]], msg); err != nil {
			return nil, err
		}
		for _, script := range msg.Scripts {
			hash := chain.HashScript(script)
			msg.ScriptHashes = append(msg.ScriptHashes, hash[:]...)
		}
		msgs = append(msgs, msg)
	}
	return record.DecodeTxs(msgs)
}
