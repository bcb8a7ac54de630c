package tweakindex

import (
	"context"
	"fmt"
	"time"

	"github.com/satcast/satcast/core-publisher/internal/backfill"
	"github.com/satcast/satcast/internal/bip352"
	"github.com/satcast/satcast/internal/chain"
)

const (
	// A batch shares one commit, and ends at any of these limits.
	batchBlocks = 1_000
	batchBytes  = 8 << 20
	batchTime   = time.Second

	// freshBlocks is how many of the newest blocks a gateway in this process may also be working on.
	freshBlocks = 6
)

// Run follows the watched source's tip until ctx ends. It retries whatever fails.
func (x *Index) Run(ctx context.Context) { x.loop.Run(ctx, x.metrics.failures, x.advance) }

// advance writes the next batch of tip's chain, and reports whether none is left.
func (x *Index) advance(ctx context.Context, tip chain.BlockRef) (done bool, err error) {
	head, err := backfill.Locate(ctx, x.cfg.Source, tip, x.first, tip.Height, func(block chain.BlockRef) (bool, error) {
		found, err := x.store.has(block)
		if err != nil {
			return false, x.damaged(block, err)
		}
		return found, nil
	})
	if err != nil {
		return false, fmt.Errorf("finding its place under %s: %w", tip, err)
	}
	x.setHead(head)
	x.loop.At(head.Height, tip.Height, time.Now())
	if head.Height >= tip.Height {
		return true, nil
	}
	rows, err := x.compute(ctx, tip, head.Height+1)
	if len(rows) > 0 {
		if err := x.store.put(rows); err != nil {
			return false, fmt.Errorf("writing %s: %w", x.path, err)
		}
		head = rows[len(rows)-1].Block
		x.setHead(head)
		x.loop.At(head.Height, tip.Height, time.Now())
	}
	return head == tip, err
}

// compute makes one batch of rows. With an error, it returns those that came before it.
func (x *Index) compute(ctx context.Context, tip chain.BlockRef, from uint32) (rows []Row, _ error) {
	hashes, err := x.cfg.Source.Hashes(ctx, tip, from, min(tip.Height, from+batchBlocks-1))
	if err != nil {
		return nil, fmt.Errorf("listing the blocks under %s: %w", tip, err)
	}
	size, started := 0, time.Now()
	for i, hash := range hashes {
		block := chain.BlockRef{Hash: hash, Height: from + uint32(i)}
		entries, err := x.entries(ctx, block, tip.Height-block.Height < freshBlocks)
		if err != nil {
			return rows, fmt.Errorf("block %s: %w", block, err)
		}
		rows = append(rows, Row{block, bip352.AppendEntries(nil, entries)})
		if size += len(rows[i].Entries); size >= batchBytes || time.Since(started) >= batchTime || ctx.Err() != nil {
			break
		}
	}
	return rows, nil
}

func (x *Index) entries(ctx context.Context, ref chain.BlockRef, fresh bool) ([]bip352.Entry, error) {
	block, err := x.cfg.Source.Block(ctx, ref)
	if err != nil {
		return nil, err
	}
	txs := block.Records()
	if fresh {
		return x.cfg.Curve.Entries(ctx, txs)
	}
	return x.cfg.Curve.EntriesOnce(ctx, txs)
}
