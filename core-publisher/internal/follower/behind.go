package follower

import (
	"context"
	"errors"
	"fmt"

	"github.com/satcast/satcast/core-publisher/internal/corerpc"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
)

var errBehind = errors.New("Core is behind what was published") //nolint:staticcheck // a name

// checkNotBehind is due before following Core to another tip. A tip that does not pass the published
// one is usually no reorg: Core has crashed, or is reindexing, and is on its way back up.
func (f *Follower) checkNotBehind(ctx context.Context, s *corerpc.Status) error {
	if s.Chain.Blocks > f.tip.Height {
		return nil
	}
	left, err := f.leftOnPurpose(ctx, s)
	if err != nil || left {
		return err
	}
	return fmt.Errorf("%w, as after a crash or in a reindex: it has %d blocks and %d headers, and block %s was published",
		errBehind, s.Chain.Blocks, s.Chain.Headers, f.tip)
}

// leftOnPurpose reports whether Core has chosen its tip over the published one, which is no lower.
func (f *Follower) leftOnPurpose(ctx context.Context, s *corerpc.Status) (bool, error) {
	h, err := f.live.Header(ctx, f.tip.Hash)
	switch {
	case errors.Is(err, source.ErrNotFound), err == nil && h.HeaderOnly:
		// It has forgotten the block, so only a rival that the network stands by will do.
		return s.Chain.Blocks == f.tip.Height && s.Lacking() == 0 && f.work.chainComplete, nil
	case err != nil:
		return false, err
	case f.cfg.Network != chain.Regtest && (!s.Network.Active || s.Chain.Downloading):
		// Up to Core 31, dumptxoutset turns the network off and marks good blocks invalid for a while.
		return false, nil
	case s.Lacking() > 0:
		return f.invalidated(ctx)
	}
	// Core has the block, and does not want it. That holds only if it had it when it gave its status.
	again, err := f.live.Status(ctx)
	if err == nil && (again.Tip() != s.Tip() || again.Lacking() > 0) {
		err = corerpc.ErrMoved
	}
	return err == nil, err
}

// invalidated reports whether the published tip is on a branch that Core has marked as invalid.
func (f *Follower) invalidated(ctx context.Context) (bool, error) {
	tips, err := f.live.InvalidTips(ctx)
	for _, ref := range tips {
		for err == nil && ref.Height > f.tip.Height {
			var h corerpc.Header
			h, err = f.live.Header(ctx, ref.Hash)
			ref = chain.BlockRef{Hash: h.Parent, Height: ref.Height - 1}
		}
		if err == nil && ref == f.tip {
			return true, nil
		}
	}
	return false, err
}
