package chainview

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/chainview/digest"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

const (
	// readAhead is how many blocks a search fetches beyond the one that it waits for.
	readAhead = maxInFlight - 1
	// sharedBlocks is the longest stretch that is read rather than looked up, if many may want it. One read of
	// each block then serves a whole fleet, where the index would have to seek every wallet's every script.
	sharedBlocks = chain.RecentBlocks
	// maxDetour is the most blocks that are read before an index that could not answer is asked again.
	maxDetour = 1_024
)

// Question is the one way to ask about the past: which transactions of Tip's chain, between two heights
// inclusive, have one of some keys.
type Question struct {
	Tip      chain.BlockRef
	From, To uint32
	Keys     digest.Query
	// EveryBlock rules out the address index, for a caller that has its own use for each block.
	EveryBlock bool
	// Shared says that many callers may be asking about the same blocks.
	Shared bool
}

// Found is those of a block's transactions that may have one of the keys, in order. They may lack Raw.
type Found struct {
	Block chain.BlockRef
	Txs   []record.Tx
}

// Search answers a Question from the address index, where that is on and has the keys, and otherwise by
// reading blocks. It is for one goroutine, which must Close it.
type Search struct {
	view *View
	// The question's From is the first height that Next has yet to cover.
	Question
	scripts []uint64 // nil unless the index is used

	indexed []Found // what is left of the index's last answer
	// The index is not asked below resumeAt. Each time in a row that it cannot answer, detour doubles.
	resumeAt, detour uint32

	hashes    []chainhash.Hash // from From up
	fetching  sync.WaitGroup
	fetchCtx  context.Context // nil until the first block is fetched ahead
	stopFetch context.CancelFunc
}

// Search does no work until Next.
func (v *View) Search(q Question) *Search {
	s := &Search{view: v, Question: q}
	scripts, only := q.Keys.Scripts()
	if only && v.Network().AddressIndex && !q.EveryBlock && (!q.Shared || q.To >= q.From+sharedBlocks) {
		s.scripts = make([]uint64, len(scripts))
		for i, script := range scripts {
			s.scripts[i] = uint64(script)
		}
	}
	return s
}

// Done reports whether the whole range is covered.
func (s *Search) Done() bool { return s.From > s.To }

// Close ends the fetching of blocks ahead.
func (s *Search) Close() {
	if s.stopFetch != nil {
		s.stopFetch()
	}
	s.fetching.Wait()
}

// Next returns a further block, and has found nothing in any that it skips. The last is always at To. An error
// comes with the block that could not be read, if that is known, and the next call tries again.
func (s *Search) Next(ctx context.Context) (found Found, err error) {
	if len(s.indexed) == 0 && s.scripts != nil && s.From >= s.resumeAt {
		if s.indexed, err = s.askIndex(ctx); err != nil {
			return found, err
		}
		if len(s.indexed) > 0 {
			s.detour, s.hashes = 0, nil
		} else {
			s.detour = min(max(1, 2*s.detour), maxDetour)
			s.resumeAt = s.From + s.detour
		}
	}
	if len(s.indexed) > 0 {
		found, s.indexed[0], s.indexed = s.indexed[0], Found{}, s.indexed[1:]
	} else if found, err = s.read(ctx); err != nil {
		return found, err
	}
	s.From = found.Block.Height + 1
	return found, nil
}

func (s *Search) askIndex(ctx context.Context) (page []Found, _ error) {
	v := s.view
	if err := v.indexSearches.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer v.indexSearches.Release(1)
	reply, err := bus.Search.Call(ctx, v.cfg.Bus, &clusterv1.SearchRequest{
		Tip: record.EncodeBlockRef(s.Tip), FromHeight: s.From, ToHeight: s.To, Scripts: s.scripts,
	})
	if err != nil {
		return nil, err
	}
	for _, b := range reply.Blocks {
		block, err1 := record.DecodeBlockRef(b.Block)
		txs, err2 := record.DecodeTxs(b.Txs)
		if err := errors.Join(err1, err2); err != nil {
			return nil, err
		}
		page = append(page, Found{block, txs})
	}
	return page, nil
}

// read searches the block at From.
func (s *Search) read(ctx context.Context) (found Found, err error) {
	if err := ctx.Err(); err != nil {
		return found, err
	}
	if len(s.hashes) == 0 {
		to := min(s.To, s.From+MaxBlocks-1)
		if s.scripts != nil {
			to = min(to, s.resumeAt-1)
		}
		if s.hashes, err = s.view.hashes(ctx, s.Tip, s.From, to); err != nil {
			return found, err
		}
	}
	s.fetchAhead(ctx)
	found.Block = chain.BlockRef{Hash: s.hashes[0], Height: s.From}
	if found.Txs, err = s.view.SearchBlock(ctx, found.Block, s.Keys); err != nil {
		return found, fmt.Errorf("block %s: %w", found.Block, err)
	}
	s.hashes = s.hashes[1:]
	return found, nil
}

// fetchAhead puts the next blocks in the cache, but only with turns that nobody is waiting for.
func (s *Search) fetchAhead(ctx context.Context) {
	v := s.view
	for i := 1; i <= readAhead && i < len(s.hashes); i++ {
		block := chain.BlockRef{Hash: s.hashes[i], Height: s.From + uint32(i)}
		if v.digests.has(block.Hash) || !v.reads.spare() {
			continue
		}
		if s.fetchCtx == nil {
			s.fetchCtx, s.stopFetch = context.WithCancel(ctx)
		}
		s.fetching.Go(func() { _, _ = v.digest(s.fetchCtx, block) }) // read meets any error again, in its turn
	}
}
