package history

import (
	"container/list"
	"context"
	"sync"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/edge-gateway/internal/ring"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

// blockCache keeps the blocks that were used last, and lets one reader fetch a block for all.
type blockCache struct {
	limit int

	mu     sync.Mutex
	byHash map[chainhash.Hash]*cachedBlock
	order  list.List // of fetched blocks, the least recently used first
	size   int
}

type cachedBlock struct {
	hash    chainhash.Hash
	settled chan struct{} // closed when the fetch has ended
	txs     []record.Tx
	size    int
	place   *list.Element // nil unless the fetch succeeded
}

// Block returns a block's transactions with their prevouts. Callers must not change them.
func (h *History) Block(ctx context.Context, ref chain.BlockRef) ([]record.Tx, error) {
	for {
		b, mine := h.blocks.claim(ref.Hash)
		if mine {
			txs, err := h.readBlock(ctx, ref)
			h.blocks.settle(b, txs, err == nil)
			return txs, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-b.settled:
		}
		if b.place != nil {
			return b.txs, nil
		}
		// The failure may have been the other reader's alone, if its client left.
	}
}

func (h *History) readBlock(ctx context.Context, ref chain.BlockRef) ([]record.Tx, error) {
	reply, err := read(ctx, h, bus.Block, &clusterv1.BlockRequest{Block: record.EncodeBlockRef(ref)})
	if err != nil {
		return nil, err
	}
	return record.DecodeTxs(reply.Txs)
}

// claim returns a block's entry, and whether the caller must fetch and settle it.
func (c *blockCache) claim(hash chainhash.Hash) (b *cachedBlock, mine bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if b = c.byHash[hash]; b == nil {
		c.byHash[hash] = &cachedBlock{hash: hash, settled: make(chan struct{})}
		return c.byHash[hash], true
	}
	if b.place != nil {
		c.order.MoveToBack(b.place)
	}
	return b, false
}

func (c *blockCache) settle(b *cachedBlock, txs []record.Tx, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer close(b.settled)
	if !ok {
		delete(c.byHash, b.hash)
		return
	}
	b.txs, b.size, b.place = txs, ring.TxsSize(txs), c.order.PushBack(b)
	for c.size += b.size; c.size > c.limit; {
		oldest := c.order.Remove(c.order.Front()).(*cachedBlock)
		delete(c.byHash, oldest.hash)
		c.size -= oldest.size
	}
}
