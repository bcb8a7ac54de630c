package history

import (
	"context"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/edge-gateway/internal/digest"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

const (
	// blockCacheBytes is for whole blocks, which only raw transactions and scan keys need.
	blockCacheBytes = 64 << 20

	// A node refuses a block as soon as it has reorged it away. These say how often, and how many
	// times, the publisher is asked whether its log has caught up with that.
	reorgPoll  = 100 * time.Millisecond
	reorgPolls = 20
)

// Block returns a block's transactions with their prevouts. Callers must not change them.
func (h *History) Block(ctx context.Context, ref chain.BlockRef) ([]record.Tx, error) {
	return h.blocks.get(ctx, ref.Hash, func() ([]record.Tx, error) {
		reply, err := read(ctx, h, ref.Height, bus.Block, &clusterv1.BlockRequest{Block: record.EncodeBlockRef(ref)})
		if err != nil {
			return nil, err
		}
		return record.DecodeTxs(reply.Txs)
	})
}

// Digest returns a block's digest.
func (h *History) Digest(ctx context.Context, ref chain.BlockRef) (*digest.Block, error) {
	return h.digests.get(ctx, ref.Hash, func() (*digest.Block, error) {
		txs, err := h.Block(ctx, ref)
		if err != nil {
			return nil, err
		}
		return digest.NewBlock(txs)
	})
}

// DigestBytes returns the size of the digests that are kept.
func (h *History) DigestBytes() int { return h.digests.bytes() }

// Keep saves a read of a block that is about to be asked for.
func (h *History) Keep(block chainhash.Hash, txs []record.Tx) { h.blocks.put(block, txs) }

// Reorged reports whether a block that the publisher has refused is off its chain.
func (h *History) Reorged(ctx context.Context, block chain.BlockRef) (bool, error) {
	for range reorgPolls {
		head, err := h.publisherHead(ctx)
		if err != nil {
			return false, err
		}
		if active, err := h.OnChain(ctx, block, head.Tip); err != nil || !active {
			return err == nil, err
		}
		select {
		case <-ctx.Done():
		case <-time.After(reorgPoll):
		}
	}
	return false, nil
}

// Oldest returns the first height that the node has not pruned.
func (h *History) Oldest(ctx context.Context) (uint32, error) {
	head, err := h.publisherHead(ctx)
	return head.oldest, err
}

// head is where the publisher is, which may be ahead of the gateway.
type head struct {
	record.Point
	oldest uint32
}

func (h *History) publisherHead(ctx context.Context) (head, error) {
	return h.head.get(ctx, func(head) (head, error) {
		reply, err := ask(ctx, h, bus.Head, &clusterv1.HeadRequest{})
		if err != nil {
			return head{}, err
		}
		tip, err := record.DecodeBlockRef(reply.Tip)
		return head{record.Point{Position: record.DecodePosition(reply.Position), Tip: tip}, reply.OldestHeight}, err
	})
}
