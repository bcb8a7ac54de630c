// Package source is the contract between the publisher and whatever follows the chain for it.
// Nothing past this package knows which kind of source is running.
package source

import (
	"context"
	"errors"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/chain"
)

// ErrNotFound means that the source does not have a block, or no longer has its prevouts.
var ErrNotFound = errors.New("block not found")

// Source gives ordered changes and answers questions about history. It is safe for concurrent
// use, and its readers hold up a block for no longer than a short, bounded look-up.
type Source interface {
	History

	// Attach makes sink the only receiver of steps. The first one starts from the returned state.
	Attach(sink Sink) Snapshot

	// Ready says why the source is not following its chain, or returns nil.
	// Heartbeats stop while it fails.
	Ready() error
}

// History reads the chain by hash, so that an answer stays true through later reorgs.
// A tip may be on any branch, invalidated ones included. An unknown one gives ErrNotFound.
type History interface {
	// Hashes lists tip's chain from one height to another, inclusive: from <= to <= tip.Height.
	Hashes(ctx context.Context, tip chain.BlockRef, from, to uint32) ([]chainhash.Hash, error)

	// Branch walks back from block until it meets tip's chain. It returns the blocks that are
	// not on that chain, newest first, and the one at which it met it.
	Branch(ctx context.Context, block chainhash.Hash, tip chain.BlockRef) (stale []chain.BlockRef, fork chain.BlockRef, err error)

	// Block returns a block with all its prevouts, or ErrNotFound: never one that lacks some.
	Block(ctx context.Context, ref chain.BlockRef) (*Block, error)

	// StaleBlock returns a block from any branch, without prevouts.
	StaleBlock(ctx context.Context, ref chain.BlockRef) (*Block, error)

	// TxBlocks finds the blocks of tip's chain that hold the transactions. Those that the
	// transaction index cannot place there are left out, as all are when there is no index.
	TxBlocks(ctx context.Context, tip chain.BlockRef, txids []chainhash.Hash) (map[chainhash.Hash]chain.BlockRef, error)

	// Unspent reports which outputs are unspent on the active chain, ignoring the mempool. It alone
	// is given no tip: each answer was true at one of those that it returns.
	Unspent(ctx context.Context, outpoints []wire.OutPoint) (unspent []bool, tips []chain.BlockRef, err error)
}

// Sink receives a source's steps.
type Sink interface {
	// Offer hands over a step whose blocks already survive a crash. It never blocks, and
	// keeps the step, so the source must not change it afterwards.
	Offer(step Step)

	// Pace blocks while the sink is behind. Work that can wait, such as an import, calls it
	// between blocks, holding no lock.
	Pace(ctx context.Context) error
}

// Discard is a source's sink until its first Attach.
type Discard struct{}

// Offer implements Sink.
func (Discard) Offer(Step) {}

// Pace implements Sink.
func (Discard) Pace(ctx context.Context) error { return ctx.Err() }

// Snapshot is a source's state between two steps.
type Snapshot struct {
	Tip chain.BlockRef
	// Mempool lists parents before their children.
	Mempool []Entered
	Verdict
}
