package logwriter

import (
	"context"
	"errors"
	"fmt"

	"github.com/satcast/satcast/core-publisher/internal/journal"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
)

// backlog is what a run must publish before the source's live steps.
type backlog struct {
	stale  []chain.BlockRef // published, and no longer on the chain; newest first
	fork   chain.BlockRef
	target source.Snapshot
}

// errNodeBehind means that the node is on its way back to the published tip, or should be.
var errNodeBehind = errors.New("the node is behind what was published")

func findBacklog(ctx context.Context, node source.History, j *journal.Journal, published chain.BlockRef, target source.Snapshot) (backlog, error) {
	if published == target.Tip {
		return backlog{fork: published, target: target}, nil
	}
	stale, fork, err := node.Branch(ctx, published.Hash, target.Tip)
	if !errors.Is(err, source.ErrNotFound) {
		return backlog{stale, fork, target}, err
	}
	// A block that the node has lost is disconnected only for a rival chain that is as long.
	if target.Tip.Height < published.Height {
		return backlog{}, fmt.Errorf("%w: it is at height %d, and must get block %s from a peer or --loadblock", errNodeBehind, target.Tip.Height, published)
	}
	stale, fork, err = j.Branch(ctx, node.Branch, published.Hash, target.Tip)
	if errors.Is(err, source.ErrNotFound) {
		err = fmt.Errorf("the node does not have block %s, which was published: restore the data folder, or start a new one", published)
	}
	return backlog{stale, fork, target}, err
}

// replay passes the backlog to publish, a bounded amount at a time. It leaves the blocks to be read there.
func (b backlog) replay(ctx context.Context, history source.History, publish func([]source.Step) error) error {
	var steps []source.Step
	weight := 0
	add := func(step source.Step) error {
		steps = append(steps, step)
		if weight += weigh(step); weight < paceWeight {
			return nil
		}
		full := steps
		steps, weight = nil, 0
		return publish(full)
	}

	var step source.Step
	for _, ref := range b.stale {
		step = append(step, source.Disconnected{Block: &source.Block{Ref: ref, Shelf: history}})
	}
	// A reorg's step ends at the first block that passes the old tip.
	oldHeight, tip := b.fork.Height+uint32(len(b.stale)), b.target.Tip
	for from := b.fork.Height + 1; from <= tip.Height; from += bus.MaxHashes {
		hashes, err := history.Hashes(ctx, tip, from, min(tip.Height, from+bus.MaxHashes-1))
		if err != nil {
			return err
		}
		for i, hash := range hashes {
			block := &source.Block{Ref: chain.BlockRef{Hash: hash, Height: from + uint32(i)}, Shelf: history}
			if step = append(step, source.Connected{Block: block}); block.Ref.Height > oldHeight {
				if err := add(step); err != nil {
					return err
				}
				step = nil
			}
		}
	}
	if err := add(step); err != nil {
		return err
	}
	// Transactions may have entered unseen, so all are announced.
	for _, entered := range b.target.Mempool {
		if err := add(source.Step{entered}); err != nil {
			return err
		}
	}
	return publish(append(steps, source.Step{b.target.Verdict}))
}
