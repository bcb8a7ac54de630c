package source

import (
	"context"
	"fmt"

	"github.com/satcast/satcast/internal/chain"
)

const (
	// maxHeld is the Size of the blocks that one change of the chain keeps whole: about six full ones.
	maxHeld = 16 << 20
	// txOverhead is what a transaction weighs beyond its encoded size.
	txOverhead = 256
)

// Shelf is where a block that was left out of a step can be read again. It must not be called under
// the source's writer lock.
type Shelf interface {
	Block(ctx context.Context, ref chain.BlockRef) (*Block, error)
	StaleBlock(ctx context.Context, ref chain.BlockRef) (*Block, error)
}

// Size is roughly the bytes that the block keeps alive.
func (b *Block) Size() (size int) {
	for _, tx := range b.Txs {
		if size += txOverhead; tx.Msg != nil {
			size += tx.Msg.SerializeSize()
		}
	}
	return size
}

// Whole returns a Connected block with its transactions and their prevouts. It fails if the block is
// shelved, and a later reorg has taken its prevouts.
func (b *Block) Whole(ctx context.Context) (*Block, error) { return b.unshelve(ctx, Shelf.Block) }

// Bare returns the block with its transactions. Their prevouts may be missing.
func (b *Block) Bare(ctx context.Context) (*Block, error) { return b.unshelve(ctx, Shelf.StaleBlock) }

func (b *Block) unshelve(ctx context.Context, read func(Shelf, context.Context, chain.BlockRef) (*Block, error)) (*Block, error) {
	if b.Shelf == nil {
		return b, nil
	}
	whole, err := read(b.Shelf, ctx, b.Ref)
	if err != nil {
		return nil, fmt.Errorf("reading block %s again: %w", b.Ref, err)
	}
	return whole, nil
}

// Holder keeps the memory of a change to the chain from growing with its blocks' transactions.
type Holder struct{ held int }

// Hold returns the first blocks that it is given as they are, and the rest shelved.
func (h *Holder) Hold(b *Block, shelf Shelf) *Block {
	if h.held >= maxHeld && !b.Forgotten {
		return &Block{Ref: b.Ref, Header: b.Header, Shelf: shelf, ShelvedTxs: uint32(len(b.Txs))}
	}
	h.held += b.Size()
	return b
}
