package lookback

import (
	"context"
	"errors"
	"iter"
	"log/slog"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/edge-gateway/internal/render"
	"github.com/satcast/satcast/edge-gateway/internal/tracker"
	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/chainview"
	"github.com/satcast/satcast/internal/record"
)

var errReorged = errors.New("the block has been reorged away")

// Past is a tracker's way to history.
type Past struct {
	Source
	// Options returns how the client's matches are rendered now.
	Options func() render.Options
	// WhileBusy runs work that may take long, and sends nothing.
	WhileBusy func(work func())
	Log       *slog.Logger
}

// Fork implements tracker.Past.
func (p *Past) Fork(ctx context.Context, block chain.BlockRef, at record.Point) (chain.BlockRef, bool, error) {
	base, err := p.View.Fork(ctx, block, at)
	if errors.Is(err, chainview.ErrBehind) {
		return block, false, nil
	}
	return base, err == nil, err
}

// OnChain implements tracker.Past.
func (p *Past) OnChain(ctx context.Context, block, tip chain.BlockRef) (bool, error) {
	return p.View.OnChain(ctx, block, tip)
}

// Blocks implements tracker.Past.
func (p *Past) Blocks(ctx context.Context, set *watchset.Set, tip chain.BlockRef, from uint32) iter.Seq2[tracker.Block, error] {
	return func(yield func(tracker.Block, error) bool) {
		matcher := p.Matcher(set, p.Options(), chainview.Question{Tip: tip, From: from, To: tip.Height, Shared: true})
		defer matcher.Close()
		for !matcher.Done() {
			var block tracker.Block
			var err error
			p.WhileBusy(func() { block, err = p.matchOnChain(ctx, matcher) })
			if errors.Is(err, errReorged) || !yield(block, err) || err != nil {
				return
			}
		}
	}
}

// matchOnChain tells a block that the node refuses because of a reorg from one that it cannot read.
func (p *Past) matchOnChain(ctx context.Context, matcher *Matcher) (tracker.Block, error) {
	block, err := matcher.Next(ctx)
	if errors.Is(err, bus.ErrNotFound) {
		var reorged bool
		if reorged, err = p.View.Reorged(ctx, block.Ref); reorged {
			return block, errReorged
		} else if err == nil {
			block, err = matcher.Next(ctx) // it may have left the chain and come back
		}
	}
	return block, err
}

// TxBlocks implements tracker.Past.
func (p *Past) TxBlocks(ctx context.Context, tip chain.BlockRef, txids []chainhash.Hash) (map[chainhash.Hash]chain.BlockRef, chain.Coverage) {
	blocks, coverage, err := p.View.TxBlocks(ctx, tip, txids)
	if err != nil {
		p.Log.Debug("cannot look up watched transactions yet", "error", err)
	}
	return blocks, coverage
}

// Coverage implements tracker.Past.
func (p *Past) Coverage() *chain.Coverage { return p.View.Coverage() }
