package tweakindex

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/satcast/satcast/core-publisher/internal/source"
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

	firstRetry, lastRetry = 100 * time.Millisecond, 30 * time.Second
)

// Run follows the watched source's tip until ctx ends. It retries whatever fails.
func (x *Index) Run(ctx context.Context) {
	report := progress{log: x.cfg.Log}
	pauses := backoff.ExponentialBackOff{InitialInterval: firstRetry, Multiplier: 2, MaxInterval: lastRetry}
	for {
		select {
		case <-ctx.Done():
			return
		case <-x.wake:
		}
		tip := x.tip.Load()
		done, err := x.advance(ctx, *tip, &report)
		switch {
		case ctx.Err() != nil:
			return
		case err == nil:
			pauses.Reset()
		case errors.Is(err, source.ErrNotFound) && x.tip.Load() != tip:
			// A reorg took the block, and with it the prevouts.
		default:
			pause := pauses.NextBackOff()
			x.metrics.failures.Inc()
			x.cfg.Log.Error("the tweak index is held up", "error", err, "retry_in", pause)
			select {
			case <-ctx.Done():
			case <-time.After(pause):
			}
		}
		if !done {
			x.rouse()
		}
	}
}

// advance writes the next batch of tip's chain, and reports whether none is left.
func (x *Index) advance(ctx context.Context, tip chain.BlockRef, report *progress) (done bool, err error) {
	head, err := x.locate(ctx, tip)
	if err != nil {
		return false, fmt.Errorf("finding its place under %s: %w", tip, err)
	}
	x.setHead(head)
	report.at(head.Height, tip.Height, time.Now())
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
		report.at(head.Height, tip.Height, time.Now())
	}
	return head == tip, err
}

// locate finds the newest indexed block of tip's chain. It asks the source about that chain alone,
// so it does not matter whether the source still knows the blocks that were indexed last.
func (x *Index) locate(ctx context.Context, tip chain.BlockRef) (chain.BlockRef, error) {
	head, missing := chain.BlockRef{Height: x.first - 1}, tip.Height+1
	// The answer is usually close to the tip: stride down from there, and then bisect.
	for stride := uint32(1); head.Height+1 < missing; stride *= 2 {
		stride = min(stride, (missing-head.Height)/2)
		block, err := x.ancestor(ctx, tip, missing-stride)
		if err != nil {
			return head, err
		}
		found, err := x.store.has(block)
		if err != nil {
			return head, x.damaged(block, err)
		}
		if found {
			head = block
		} else {
			missing = block.Height
		}
	}
	return head, nil
}

func (x *Index) ancestor(ctx context.Context, tip chain.BlockRef, height uint32) (chain.BlockRef, error) {
	hashes, err := x.cfg.Source.Hashes(ctx, tip, height, height)
	if err != nil {
		return chain.BlockRef{}, err
	}
	return chain.BlockRef{Hash: hashes[0], Height: height}, nil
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
