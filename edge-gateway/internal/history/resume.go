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
	// ErrUnknownBlock means that the journal cannot vouch for a cursor, and that it names no block
	// that the node has seen. So nobody can say which of the client's blocks still stand.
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
	return h.reach(ctx, c, c.Height, from)
}

// reach waits for the cursor's position and, if the journal vouches for it, for what is left of a height.
func (h *History) reach(ctx context.Context, c *eventsv1.Cursor, height uint32, from ring.Place) (ring.Place, error) {
	t, err := h.timeline(ctx)
	if err != nil {
		return ring.Place{}, err
	}
	var target record.Position
	seen := t.seenBy(c)
	byHash := seen == 0 && len(c.BlockHash) > 0
	switch {
	case seen > 0:
		target, height = position(c), lowestFork(height, t[seen:])
	case byHash:
		// A block that the gateway has yet to hear of would look like one that was reorged away.
		head, err := h.publisherHead(ctx)
		if err != nil {
			return ring.Place{}, err
		}
		target, height = head.Position, 0
	default:
		height = 0
	}
	place, ok := h.await(ctx, from, func(p ring.Place) bool {
		return t.upTo(p.Position) == len(t) && (p.Instance != target.Instance || p.Seq >= target.Seq) && p.Tip.Height >= height
	})
	if !ok {
		return place, ErrBehind
	}
	if byHash && !t.disconnected(cursorBlock(c)) {
		// Another cluster may have had the block a moment before this one.
		place, _ = h.await(ctx, place, func(p ring.Place) bool { return p.Tip.Height >= c.Height })
	}
	return place, ctx.Err()
}

// await returns from, or else the first head, that is reached. It gives from and false after catchUpWait.
func (h *History) await(ctx context.Context, from ring.Place, reached func(ring.Place) bool) (ring.Place, bool) {
	if reached(from) {
		return from, true
	}
	wait, cancel := context.WithTimeout(ctx, catchUpWait)
	defer cancel()
	if place, err := h.ring.Await(wait, reached); err == nil {
		return place, true
	}
	return from, false
}

// cursorBlock returns the block that a cursor names, with a zero hash if it has none or a malformed one.
func cursorBlock(c *eventsv1.Cursor) chain.BlockRef {
	block := chain.BlockRef{Height: c.Height}
	_ = block.Hash.SetBytes(c.BlockHash)
	return block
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
	seen, now := t.seenBy(c), t.upTo(to.Position)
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
		if base, r.reorgs, err = h.findBranch(ctx, c, to); err != nil {
			return nil, err
		}
	case position(c).Instance.Issued():
		// Its journal is lost, or is another cluster's. By height alone, a reorg since would go untold.
		return nil, ErrUnknownBlock
	}
	return r, h.listBlocks(ctx, r, base, to.Tip)
}

// findBranch places a cursor by its block hash.
func (h *History) findBranch(ctx context.Context, c *eventsv1.Cursor, at record.Point) (base uint32, _ []*record.Reorg, _ error) {
	if len(c.BlockHash) != chainhash.HashSize {
		return 0, nil, ErrUnknownBlock
	}
	reorg, err := h.branchTo(ctx, cursorBlock(c), at)
	switch {
	case errors.Is(err, bus.ErrNotFound) && c.Height > at.Tip.Height:
		return 0, nil, ErrBehind // it may simply be ahead of this node, and satd's SDKs take a refusal as final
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

// branchTo is branch, but gives ErrBehind rather than take away a block that the chain at a point may
// only have yet to reach. A node that is not in sync may yet learn of any block.
func (h *History) branchTo(ctx context.Context, block chain.BlockRef, at record.Point) (*record.Reorg, error) {
	ahead := block.Height > at.Tip.Height
	if ahead {
		t, err := h.timeline(ctx)
		if err != nil {
			return nil, err
		}
		ahead = !t[:t.upTo(at.Position)].disconnected(block)
	}
	if ahead && !at.InSync() {
		return nil, ErrBehind
	}
	reorg, err := h.branch(ctx, block.Hash[:], at.Tip)
	if errors.Is(err, bus.ErrNotFound) && !at.InSync() || err == nil && ahead && reorg.Fork == at.Tip && slices.Contains(reorg.Disconnected, block) {
		return nil, ErrBehind
	}
	return reorg, err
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
