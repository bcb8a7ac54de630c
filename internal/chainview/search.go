package chainview

import (
	"context"
	"time"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/chainview/digest"
	"github.com/satcast/satcast/internal/chainview/mempool"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/schedule"
)

// What it takes to search a block's digest, or one part of the mempool, and how much each key adds.
const (
	stepCost = 5 * time.Microsecond
	keyCost  = 50 * time.Nanosecond
)

// SearchBlock returns those of a block's transactions that the query finds, without their raw bytes.
func (v *View) SearchBlock(ctx context.Context, block chain.BlockRef, q digest.Query) ([]record.Tx, error) {
	d, err := v.digest(ctx, block)
	if err != nil {
		return nil, err
	}
	var turn schedule.Turn
	defer turn.End()
	if err := turn.Take(ctx, stepCost); err != nil {
		return nil, err
	}
	return d.Find(q)
}

func (v *View) digest(ctx context.Context, block chain.BlockRef) (*digest.Block, error) {
	return v.digests.get(ctx, block.Hash, func() (*digest.Block, error) {
		txs, err := v.Block(ctx, block)
		if err != nil {
			return nil, err
		}
		return digest.NewBlock(txs), nil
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
	return v.SearchMempoolSince(ctx, 0, at, q, visit)
}

// SearchMempoolSince is SearchMempool for those that entered after a seq of the same era.
func (v *View) SearchMempoolSince(
	ctx context.Context, after record.Seq, at record.Offset, q digest.Query, visit func([]*record.Pooled) error,
) (complete bool, _ error) {
	if !v.mempool.Holds(at) {
		return false, nil
	}
	var turn schedule.Turn
	defer turn.End()
	for search := (mempool.Search{At: at, Query: q, After: after}); !search.Done(); {
		if err := turn.Take(ctx, stepCost+time.Duration(q.Len())*keyCost); err != nil {
			return false, err
		}
		txs, held := v.mempool.Next(&search)
		if !held {
			return false, nil
		}
		if len(txs) == 0 {
			continue
		}
		turn.End()
		if err := visit(txs); err != nil {
			return false, err
		}
	}
	return true, nil
}
