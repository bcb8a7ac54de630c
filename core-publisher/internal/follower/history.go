package follower

import (
	"context"
	"errors"
	"fmt"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/corerpc"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
)

const (
	// maxAttempts is how many reorgs one question about history may run into.
	maxAttempts = 3
	// maxParts is how many of a block's transactions are read one by one. For more, the block is cheaper.
	maxParts = 32
)

// consult puts a question to Core, unless that is failing. A Core that is reindexing does not know
// its blocks, and source.ErrNotFound would tell a client never to ask again.
func consult[T any](f *Follower, question func(reader) (T, error)) (answer T, err error) {
	if err := f.Ready(); err != nil && !errors.Is(err, errCatchingUp) {
		return answer, errors.New(err.Error()) // unwrapped, as the fault may be a missing block too
	}
	for range maxAttempts {
		if answer, err = question(f.history); !errors.Is(err, corerpc.ErrMoved) {
			break
		}
	}
	return answer, err
}

// Hashes implements source.History.
func (f *Follower) Hashes(ctx context.Context, tip chain.BlockRef, from, to uint32) ([]chainhash.Hash, error) {
	if from > to || to > tip.Height {
		return nil, fmt.Errorf("cannot list heights %d to %d under %s", from, to, tip)
	}
	return consult(f, func(r reader) ([]chainhash.Hash, error) { return r.hashes(ctx, tip, from, to) })
}

// Branch implements source.History.
func (f *Follower) Branch(ctx context.Context, block chainhash.Hash, tip chain.BlockRef) (stale []chain.BlockRef, fork chain.BlockRef, err error) {
	stale, err = consult(f, func(r reader) (stale []chain.BlockRef, err error) {
		h, err := r.Header(ctx, block)
		if err != nil {
			return nil, err
		}
		// Core knows a block before it is published here. It must not pass for one that was reorged away.
		if h.Height > f.Tip().Height && (h.Active || h.HeaderOnly) {
			return nil, source.ErrNotFound
		}
		stale, fork, err = r.branch(ctx, block, tip)
		return stale, err
	})
	return stale, fork, err
}

// Block implements source.History.
func (f *Follower) Block(ctx context.Context, ref chain.BlockRef) (*source.Block, error) {
	return f.block(ctx, ref, reader.Block)
}

// StaleBlock implements source.History.
func (f *Follower) StaleBlock(ctx context.Context, ref chain.BlockRef) (*source.Block, error) {
	return f.block(ctx, ref, reader.BareBlock)
}

func (f *Follower) block(ctx context.Context, ref chain.BlockRef, read func(reader, context.Context, chain.BlockRef) (*source.Block, error)) (*source.Block, error) {
	return consult(f, func(r reader) (*source.Block, error) {
		if _, err := r.header(ctx, ref); err != nil {
			return nil, err
		}
		return read(r, ctx, ref)
	})
}

// Unhashed implements source.Archive.
func (f *Follower) Unhashed(ctx context.Context, ref chain.BlockRef) (*source.Block, error) {
	return consult(f, func(r reader) (*source.Block, error) { return r.Unhashed(ctx, ref) })
}

// Parts implements source.Archive.
func (f *Follower) Parts(ctx context.Context, ref chain.BlockRef, parts []source.Part) ([]*source.Tx, error) {
	if len(parts) <= maxParts {
		txs, err := consult(f, func(r reader) ([]*source.Tx, error) { return r.Parts(ctx, ref, parts) })
		if txs != nil || err != nil {
			return txs, err
		}
	}
	return source.PartsOf(ctx, f, ref, parts)
}

// Unspent implements source.History.
func (f *Follower) Unspent(ctx context.Context, outpoints []wire.OutPoint) (unspent []bool, tips []chain.BlockRef, err error) {
	unspent, err = consult(f, func(r reader) (unspent []bool, err error) {
		unspent, tips, err = r.Unspent(ctx, outpoints)
		return unspent, err
	})
	return unspent, tips, err
}
