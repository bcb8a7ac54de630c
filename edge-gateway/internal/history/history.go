// Package history is a gateway's access to the past: it asks the publisher, shares the answers
// between subscriptions, and works out what a resuming client missed.
package history

import (
	"context"
	"fmt"
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"
	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/edge-gateway/internal/digest"
	"github.com/satcast/satcast/edge-gateway/internal/ring"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

const (
	// MaxBlocks is the longest replay or rescan.
	MaxBlocks = 10_000

	// A gateway has at most this many block reads, and as many searches for transactions and other
	// questions, before the publisher at once. The rest wait their turn here.
	maxInFlight = 4

	// branchCacheBlocks bounds the stale branches that are remembered.
	branchCacheBlocks = 10_000
)

// History is safe for concurrent use.
type History struct {
	conn      *bus.Conn
	ring      *ring.Ring
	questions *semaphore.Weighted
	searches  *semaphore.Weighted
	reads     turns

	journal  *latest[timeline]
	head     *latest[head]
	branches *cache[*record.Reorg] // by the hash of both ends
	recent   recentHashes
	blocks   *cache[[]record.Tx]
	digests  *cache[*digest.Block]
}

// New returns a History that keeps up to digestBytes of digests.
func New(conn *bus.Conn, r *ring.Ring, digestBytes int) *History {
	return &History{
		conn: conn, ring: r,
		questions: semaphore.NewWeighted(maxInFlight), searches: semaphore.NewWeighted(maxInFlight), reads: turns{free: maxInFlight},
		journal:  newLatest[timeline](),
		head:     newLatest[head](),
		branches: newCache(branchCacheBlocks, func(r *record.Reorg) int { return len(r.Disconnected) + 1 }),
		recent:   recentHashes{turn: semaphore.NewWeighted(1)},
		blocks:   newCache(blockCacheBytes, ring.TxsSize),
		digests:  newCache(digestBytes, (*digest.Block).Size),
	}
}

// ask is for small questions, which never wait behind a read.
func ask[Request, Reply proto.Message](ctx context.Context, h *History, m bus.Method[Request, Reply], req Request) (reply Reply, err error) {
	if err := h.questions.Acquire(ctx, 1); err != nil {
		return reply, err
	}
	defer h.questions.Release(1)
	return m.Call(ctx, h.conn, req)
}

// read is for those whose answers are large or slow.
func read[Request, Reply proto.Message](
	ctx context.Context, h *History, height uint32, m bus.Method[Request, Reply], req Request,
) (reply Reply, err error) {
	if err := h.reads.take(ctx, height); err != nil {
		return reply, err
	}
	defer h.reads.release()
	return m.Call(ctx, h.conn, req)
}

// recentHashes is the top of the chain that was last asked about, so that a fleet that resumes at
// once costs the publisher one answer.
type recentHashes struct {
	turn   *semaphore.Weighted // guards the rest, and is held over a request
	tip    chain.BlockRef
	hashes []chainhash.Hash // ends with tip's; replaced, never changed
}

// Hashes lists tip's chain between two heights, inclusive. Callers must not change the result.
// They may ask for up to MaxBlocks+1.
func (h *History) Hashes(ctx context.Context, tip chain.BlockRef, from, to uint32) ([]chainhash.Hash, error) {
	if to < tip.Height {
		return h.askHashes(ctx, tip, from, to)
	}
	c := &h.recent
	if err := c.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.turn.Release(1)
	if c.tip != tip || c.hashes == nil {
		c.tip, c.hashes = tip, []chainhash.Hash{tip.Hash}
	}
	count := int(to-from) + 1
	if missing := count - len(c.hashes); missing > 0 {
		older, err := h.askHashes(ctx, tip, from, from+uint32(missing)-1)
		if err != nil {
			return nil, err
		}
		c.hashes = slices.Concat(older, c.hashes)
	}
	return c.hashes[len(c.hashes)-count:], nil
}

func (h *History) askHashes(ctx context.Context, tip chain.BlockRef, from, to uint32) ([]chainhash.Hash, error) {
	reply, err := ask(ctx, h, bus.Hashes, &clusterv1.HashesRequest{Tip: record.EncodeBlockRef(tip), FromHeight: from, ToHeight: to})
	if err != nil {
		return nil, err
	}
	hashes, err := record.DecodeHashes(reply.Hashes)
	if err == nil && len(hashes) != int(to-from)+1 {
		err = fmt.Errorf("the publisher listed %d blocks for heights %d to %d", len(hashes), from, to)
	}
	return hashes, err
}

// OnChain reports whether a block is tip or one of its ancestors.
func (h *History) OnChain(ctx context.Context, block, tip chain.BlockRef) (bool, error) {
	if block.Height >= tip.Height {
		return block == tip, nil
	}
	hashes, err := h.askHashes(ctx, tip, block.Height, block.Height)
	return err == nil && hashes[0] == block.Hash, err
}
