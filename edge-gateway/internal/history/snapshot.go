package history

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/chainview"
	"github.com/satcast/satcast/internal/chainview/digest"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/schedule"
)

// coinCost is about what it takes to match one input or output.
const coinCost = 300 * time.Nanosecond

// errEnough is a visitor's way to end a search.
var errEnough = errors.New("enough")

// snapshot is a request, and the chain and the mempool that it is answered from.
type snapshot struct {
	*request
	view *chainview.View
	at   record.Point
	// mempool is nil if that is known to have nothing for the items.
	mempool *record.Offset
	// firstHeight is the first block that can be searched.
	firstHeight uint32
}

// visitor is given candidates: a block's, or some of the mempool's, whose height is inMempool.
type visitor func(block chain.BlockRef, txs []*record.Tx) error

func query(keys []record.Fingerprint) digest.Query { return digest.NewQuery(slices.Values(keys)) }

// searchChain visits the blocks between two heights, inclusive, in order. It may skip those without candidates.
func (s *snapshot) searchChain(ctx context.Context, keys digest.Query, from, to uint32, visit visitor) error {
	search := s.view.Search(chainview.Question{Tip: s.at.Tip, From: from, To: to, Keys: keys})
	defer search.Close()
	for !search.Done() {
		found, err := search.Next(ctx)
		if err != nil {
			return s.unread(ctx, found.Block, err)
		}
		if err := visit(found.Block, pointers(found.Txs)); err != nil {
			return err
		}
	}
	return nil
}

// searchBlock takes keys of any kind.
func (s *snapshot) searchBlock(ctx context.Context, keys digest.Query, block chain.BlockRef, visit visitor) error {
	txs, err := s.view.SearchBlock(ctx, block, keys)
	if err != nil {
		return s.unread(ctx, block, err)
	}
	return visit(block, pointers(txs))
}

// searchMempool visits in the order of entry, which is the same on every gateway.
func (s *snapshot) searchMempool(ctx context.Context, keys digest.Query, visit visitor) error {
	if s.mempool == nil {
		return nil
	}
	complete, err := s.view.SearchMempool(ctx, *s.mempool, keys, func(pooled []*record.Pooled) error {
		txs := make([]*record.Tx, len(pooled))
		for i, tx := range pooled {
			txs[i] = &tx.Tx
		}
		return visit(chain.BlockRef{Height: inMempool}, txs)
	})
	if err == nil && !complete {
		return errMempoolGone
	}
	return err
}

// inTurns yields transactions for work that only computes, and shares the processors meanwhile.
func inTurns(ctx context.Context, txs []*record.Tx) iter.Seq[*record.Tx] {
	return func(yield func(*record.Tx) bool) {
		var turn schedule.Turn
		defer turn.End()
		for _, tx := range txs {
			turn.Spend(ctx, time.Duration(len(tx.Prevouts)+len(tx.Outputs))*coinCost)
			if !yield(tx) {
				return
			}
		}
	}
}

func pointers(txs []record.Tx) []*record.Tx {
	all := make([]*record.Tx, len(txs))
	for i := range txs {
		all[i] = &txs[i]
	}
	return all
}

func unlessEnough(err error) error {
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}
