package chainview

import (
	"context"
	"time"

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
func (v *View) Block(ctx context.Context, ref chain.BlockRef) ([]record.Tx, error) {
	return v.blocks.get(ctx, ref.Hash, func() ([]record.Tx, error) {
		reply, err := read(ctx, v, ref.Height, bus.Block, &clusterv1.BlockRequest{Block: record.EncodeBlockRef(ref)})
		if err != nil {
			return nil, err
		}
		return record.DecodeTxs(reply.Txs)
	})
}

// Reorged reports whether a block that the publisher has refused is off its chain.
func (v *View) Reorged(ctx context.Context, block chain.BlockRef) (bool, error) {
	for range reorgPolls {
		head, err := v.publisherHead(ctx)
		if err != nil {
			return false, err
		}
		if active, err := v.OnChain(ctx, block, head.Tip); err != nil || !active {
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
func (v *View) Oldest(ctx context.Context) (uint32, error) {
	head, err := v.publisherHead(ctx)
	return head.oldest, err
}

// Newest returns where the publisher is, which the view may have yet to reach.
func (v *View) Newest(ctx context.Context) (record.Point, error) {
	head, err := v.publisherHead(ctx)
	return head.Point, err
}

// publisherHead is where the publisher is, which may be ahead of the view.
type publisherHead struct {
	record.Point
	oldest uint32
	index  *clusterv1.AddressIndex // nil if it is off
}

func (v *View) publisherHead(ctx context.Context) (publisherHead, error) {
	return v.publisher.get(ctx, func(publisherHead) (publisherHead, error) {
		reply, err := ask(ctx, v, bus.Head, &clusterv1.HeadRequest{})
		if err != nil {
			return publisherHead{}, err
		}
		tip, err := record.DecodeBlockRef(reply.Tip)
		return publisherHead{record.Point{Position: record.DecodePosition(reply.Position), Tip: tip, Unsynced: reply.Unsynced}, reply.OldestHeight, reply.AddressIndex}, err
	})
}
