package txfinder

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/satcast/satcast/internal/chain"
)

const (
	// readTime is how long one search may go on reading blocks, as a stream waits for its answer.
	// The next one carries on from there.
	readTime = time.Second
	// retryPause is how long a block that could not be read is left alone.
	retryPause = 2 * time.Second
	// complaintInterval is how often such a block is logged.
	complaintInterval = time.Minute
)

// recent holds the txids of the published chain's last chain.RecentBlocks blocks. That is about 20 MB
// on mainnet, and 77 MB if every block were full of the smallest transactions.
//
// Which blocks those are depends on no question. So each is read once, whatever clients ask.
type recent struct {
	cfg                  Config
	readTime, retryPause time.Duration

	turn      *semaphore.Weighted // guards the rest, and is held over reads
	blocks    []*block            // oldest first, without a gap
	complaint rate.Sometimes
}

type block struct {
	chain.BlockRef
	txids   []chainhash.Hash // sorted; nil until the block is read
	retryAt time.Time
}

func compareHashes(a, b chainhash.Hash) int { return bytes.Compare(a[:], b[:]) }

func (b *block) place(txid chainhash.Hash) (chain.BlockRef, bool) {
	_, ok := slices.BinarySearchFunc(b.txids, txid, compareHashes)
	return b.BlockRef, ok
}

func newRecent(cfg Config) *recent {
	return &recent{
		cfg: cfg, readTime: readTime, retryPause: retryPause,
		turn: semaphore.NewWeighted(1), complaint: rate.Sometimes{Interval: complaintInterval},
	}
}

// search looks from the newest block down. It covers chain.RecentOnly unless it had to leave some out.
//
// It ignores the blocks of the search's chain that are no longer published, since whoever asks is
// about to read of their disconnection.
func (r *recent) search(ctx context.Context, s *search) (none chain.Coverage, _ error) {
	deadline := time.Now().Add(r.readTime)
	if err := r.turn.Acquire(ctx, 1); err != nil {
		return none, err
	}
	defer r.turn.Release(1)
	top, err := r.cfg.Tip()
	if err == nil {
		err = r.moveTo(ctx, top)
	}
	fork := s.tip
	if err == nil && r.at(s.tip) == nil {
		_, fork, err = r.cfg.Source.Branch(ctx, s.tip.Hash, top)
	}
	if err != nil {
		return none, err
	}

	unread := 0
	for _, b := range slices.Backward(r.blocks) {
		if b.Height > fork.Height || s.done() {
			continue
		}
		if now := time.Now(); b.txids == nil && now.Before(deadline) && !now.Before(b.retryAt) {
			r.read(ctx, b)
		}
		if b.txids == nil {
			unread++
		}
		s.take(b.place)
	}
	if unread > 0 {
		return chain.Coverage{Extent: chain.Unfinished, Progress: uint32(len(r.blocks) - unread)}, nil
	}
	return chain.Coverage{Extent: chain.RecentOnly}, nil
}

// at returns nil for a block that is not among the recent ones.
func (r *recent) at(ref chain.BlockRef) *block {
	if i := slices.IndexFunc(r.blocks, func(b *block) bool { return b.BlockRef == ref }); i >= 0 {
		return r.blocks[i]
	}
	return nil
}

// moveTo makes the blocks those that end with top, and keeps what has been read of them.
func (r *recent) moveTo(ctx context.Context, top chain.BlockRef) error {
	from := top.Height - min(top.Height, chain.RecentBlocks-1)
	if r.cfg.Oldest != nil {
		from = min(max(from, r.cfg.Oldest()), top.Height)
	}
	if n := len(r.blocks); n > 0 && r.blocks[0].Height == from && r.blocks[n-1].BlockRef == top {
		return nil
	}
	hashes, err := r.cfg.Source.Hashes(ctx, top, from, top.Height)
	if err != nil {
		return err
	}
	blocks := make([]*block, len(hashes))
	for i, hash := range hashes {
		ref := chain.BlockRef{Hash: hash, Height: from + uint32(i)}
		if blocks[i] = r.at(ref); blocks[i] == nil {
			blocks[i] = &block{BlockRef: ref}
		}
	}
	r.blocks = blocks
	return nil
}

// read takes no failure as final: a Core that has crashed lacks its last blocks for a while.
func (r *recent) read(ctx context.Context, b *block) {
	whole, err := r.cfg.Source.StaleBlock(ctx, b.BlockRef)
	if err != nil {
		b.retryAt = time.Now().Add(r.retryPause)
		r.complaint.Do(func() {
			r.cfg.Log.Warn("cannot search a recent block for watched transactions", "block", b.BlockRef, "cause", err)
		})
		return
	}
	b.txids = make([]chainhash.Hash, len(whole.Txs))
	for i, tx := range whole.Txs {
		b.txids[i] = tx.ID
	}
	slices.SortFunc(b.txids, compareHashes)
}
