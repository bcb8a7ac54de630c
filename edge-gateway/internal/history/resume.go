package history

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/edge-gateway/internal/ring"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// catchUpWait is how long a resume waits for a gateway that is behind the client.
const catchUpWait = 5 * time.Second

var (
	// ErrUnknownBlock means that a cursor from elsewhere names a block that the node has never
	// seen, so nobody can say which of the client's blocks still stand.
	ErrUnknownBlock = errors.New("the cursor's block is not known here")
	// ErrBehind means that the client has seen more than this gateway has.
	ErrBehind = errors.New("this gateway has not reached the cursor")
)

func position(c *eventsv1.Cursor) record.Position {
	return record.Position{Instance: record.Instance(c.InstanceId), Seq: record.Seq(c.MempoolSeq)}
}

// Reach returns a place from which a cursor can be resumed: from, if it will do, or else a later
// head. Any later place will do too. An earlier one could miss a reorg, or make one up.
func (h *History) Reach(ctx context.Context, c *eventsv1.Cursor, from ring.Place) (ring.Place, error) {
	t, err := h.timeline(ctx)
	if err != nil {
		return ring.Place{}, err
	}
	var target record.Position
	var height uint32
	switch seen := t.upTo(position(c)); {
	case seen > 0:
		target, height = position(c), lowestFork(c.Height, t[seen:])
	case len(c.BlockHash) > 0:
		// A block that the gateway has yet to hear of would look like one that was reorged away.
		head, err := h.publisherHead(ctx)
		if err != nil {
			return ring.Place{}, err
		}
		target = head.Position
	}
	reached := func(p ring.Place) bool {
		return t.upTo(p.Position) == len(t) && (p.Instance != target.Instance || p.Seq >= target.Seq) && p.Tip.Height >= height
	}
	if reached(from) {
		return from, nil
	}
	wait, cancel := context.WithTimeout(ctx, catchUpWait)
	defer cancel()
	place, err := h.ring.Await(wait, reached)
	if err != nil {
		return place, ErrBehind
	}
	return place, nil
}

func lowestFork(height uint32, entries timeline) uint32 {
	for _, e := range entries {
		if e.Reorg != nil {
			height = min(height, e.Reorg.Fork.Height)
		}
	}
	return height
}

// Replay is the chain events between a cursor and a point.
type Replay struct {
	// Needed is the first height that the client lacks, and Earliest the first to be sent. Clamped
	// says that they differ.
	Needed, Earliest uint32
	Clamped          bool
	// MempoolAfter is the seq after which the client has not seen the mempool's events.
	MempoolAfter record.Seq

	position record.Position // of every cursor in the replay
	reorgs   []*record.Reorg
	base     chain.BlockRef // the last block that the client keeps; set only with reorgs
	blocks   []chainhash.Hash
}

// Plan works out the replay from a cursor up to a point that Reach allows.
func (h *History) Plan(ctx context.Context, c *eventsv1.Cursor, to record.Point) (*Replay, error) {
	// Read after the point was chosen, the journal has every reorg up to it.
	t, err := h.timeline(ctx)
	if err != nil {
		return nil, err
	}
	seen, now := t.upTo(position(c)), t.upTo(to.Position)
	if now == 0 || seen > now {
		return nil, ErrBehind
	}
	r := &Replay{position: t[now-1].Position}
	if position(c).Instance == to.Instance {
		r.MempoolAfter = position(c).Seq
		r.position.Seq = max(r.position.Seq, r.MempoolAfter)
	}

	base := c.Height
	switch {
	case seen > 0:
		base = lowestFork(base, t[seen:now])
		for _, e := range t[seen:now] {
			if e.Reorg != nil {
				r.reorgs = append(r.reorgs, e.Reorg)
			}
		}
	case len(c.BlockHash) > 0:
		if base, r.reorgs, err = h.findBranch(ctx, c, to.Tip); err != nil {
			return nil, err
		}
	}
	return r, h.listBlocks(ctx, r, base, to.Tip)
}

// findBranch places a cursor by its block hash.
func (h *History) findBranch(ctx context.Context, c *eventsv1.Cursor, tip chain.BlockRef) (base uint32, _ []*record.Reorg, _ error) {
	if len(c.BlockHash) != chainhash.HashSize {
		return 0, nil, ErrUnknownBlock
	}
	reorg, err := h.branch(ctx, c.BlockHash, tip)
	switch {
	case errors.Is(err, bus.ErrNotFound) && c.Height > tip.Height:
		return c.Height, nil, nil // it may simply be ahead of this node
	case errors.Is(err, bus.ErrNotFound):
		return 0, nil, ErrUnknownBlock
	case err != nil:
		return 0, nil, err
	}
	base = min(c.Height, reorg.Fork.Height)
	if len(reorg.Disconnected) == 0 {
		return base, nil, nil
	}
	return base, []*record.Reorg{reorg}, nil
}

// branch returns the reorg that would lead from a block to tip, which callers must not change. It
// disconnects nothing if the block is on tip's chain. After a reorg every assured stream asks the same.
func (h *History) branch(ctx context.Context, block []byte, tip chain.BlockRef) (*record.Reorg, error) {
	return h.branches.get(ctx, chainhash.HashH(slices.Concat(block, tip.Hash[:])), func() (*record.Reorg, error) {
		reply, err := ask(ctx, h, bus.Branch, &clusterv1.BranchRequest{BlockHash: block, Tip: record.EncodeBlockRef(tip)})
		if err != nil {
			return nil, err
		}
		fork, err1 := record.DecodeBlockRef(reply.Fork)
		stale, err2 := record.DecodeBlockRefs(reply.Stale)
		return &record.Reorg{Disconnected: stale, Fork: fork, NewTip: tip}, errors.Join(err1, err2)
	})
}

// listBlocks fills in the blocks above base.
func (h *History) listBlocks(ctx context.Context, r *Replay, base uint32, tip chain.BlockRef) (err error) {
	r.Needed = min(base, math.MaxUint32-1) + 1
	r.Earliest = r.Needed
	if base < tip.Height {
		if tip.Height-base > MaxBlocks {
			r.Earliest, r.Clamped = tip.Height-MaxBlocks+1, true
		}
		if r.blocks, err = h.Hashes(ctx, tip, r.Earliest, tip.Height); err != nil {
			return err
		}
	}
	if len(r.reorgs) == 0 {
		return nil
	}
	if base > tip.Height {
		return fmt.Errorf("the journal has a fork at height %d, above the tip", base)
	}
	hashes, err := h.Hashes(ctx, tip, base, base)
	if err == nil {
		r.base = chain.BlockRef{Hash: hashes[0], Height: base}
	}
	return err
}

// Cursor returns that of a client which has had the replay up to a block.
func (r *Replay) Cursor(block chain.BlockRef) *eventsv1.Cursor {
	return record.Point{Position: r.position, Tip: block}.Cursor()
}

// Events yields the missed reorgs, and then the blocks.
//
// Of the reorgs' events only the very last has a cursor. That cursor says that all of them were
// seen, so a client that is cut off before it hears them again.
func (r *Replay) Events() iter.Seq[*eventsv1.NodeEvent] {
	return func(yield func(*eventsv1.NodeEvent) bool) {
		for i, reorg := range r.reorgs {
			if !yield(reorg.Event()) {
				return
			}
			for j, block := range reorg.Disconnected {
				msg := record.DisconnectedEvent(block)
				if i == len(r.reorgs)-1 && j == len(reorg.Disconnected)-1 {
					msg.Cursor = r.Cursor(r.base)
				}
				if !yield(msg) {
					return
				}
			}
		}
		for i, hash := range r.blocks {
			block := chain.BlockRef{Hash: hash, Height: r.Earliest + uint32(i)}
			if !yield(record.ConnectedEvent(record.Point{Position: r.position, Tip: block})) {
				return
			}
		}
	}
}
