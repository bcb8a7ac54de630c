package chainview

import (
	"context"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/chainview/digest"
	"github.com/satcast/satcast/internal/chainview/mempool"
	"github.com/satcast/satcast/internal/record"
)

// SearchBlock gives match those of a block's transactions that the query finds, without their raw
// bytes. Match runs in the search's turn on the pool, so it must only compute.
func (v *View) SearchBlock(ctx context.Context, block chain.BlockRef, q digest.Query, match func([]record.Tx)) error {
	d, err := v.digests.get(ctx, block.Hash, func() (*digest.Block, error) {
		txs, err := v.Block(ctx, block)
		if err != nil {
			return nil, err
		}
		return digest.NewBlock(txs)
	})
	if err != nil {
		return err
	}
	return v.searches.Do(ctx, func() error {
		found, err := d.Find(q)
		match(found)
		return err
	})
}

// DigestBytes returns the size of the digests that are kept.
func (v *View) DigestBytes() int { return v.digests.bytes() }

// MempoolLen returns how many transactions are in the mempool at the head.
func (v *View) MempoolLen() int { return v.mempool.Len() }

// HasMempool reports whether the view can say what the mempool held at an offset. It cannot while it
// loads the mempool, nor before the consumer's oldest place.
func (v *View) HasMempool(at record.Offset) bool { return v.mempool.Holds(at) }

// SearchMempool visits what the query finds in the mempool at an offset, in batches, parents first.
// Visit may block. The result is false if the view does not have that mempool, or lets go of it meanwhile.
func (v *View) SearchMempool(ctx context.Context, at record.Offset, q digest.Query, visit func([]*record.Pooled) error) (complete bool, _ error) {
	if !v.mempool.Holds(at) {
		return false, nil
	}
	for search := (mempool.Search{At: at, Query: q}); !search.Done(); {
		var txs []*record.Pooled
		var held bool
		err := v.searches.Do(ctx, func() error {
			txs, held = v.mempool.Next(&search)
			return nil
		})
		if err != nil || !held {
			return false, err
		}
		if err := visit(txs); err != nil {
			return false, err
		}
	}
	return true, nil
}
