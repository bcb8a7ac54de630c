package tracker

import (
	"context"
	"iter"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/bip352"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/chainview/digest"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// Ports is all that a tracker touches.
type Ports struct {
	Watches Watches
	Past    Past
	Mempool Mempool
	Scanner Scanner
	Out     Output
}

// Watches is the client's watch-set.
type Watches interface {
	// Set always returns the same one. The tracker notes in it where watched transactions are
	// confirmed, and changes its items only through Remove and Extend.
	Set() *watchset.Set
	// Remove ends watches that have done their job.
	Remove(context.Context, watchset.Items)
	// Extend takes the set's changed ranges, grows them as far as it may, and tells the client of them.
	// It returns the new scripts, whose past the set then owes.
	Extend(context.Context) ([]watchset.Derived, error)
}

// Past is the chain's history. Each call may take long.
type Past interface {
	// Fork returns the nearest ancestor of a block, or the block itself, that is on the chain at a
	// point. It reports false if that chain may only have yet to reach the block.
	Fork(ctx context.Context, block chain.BlockRef, at record.Point) (base chain.BlockRef, ok bool, _ error)
	// OnChain reports whether a block is tip or one of its ancestors.
	OnChain(ctx context.Context, block, tip chain.BlockRef) (bool, error)
	// Blocks matches a set against tip's chain, from a height up. It may skip blocks without candidates, but
	// never the tip. It stops without an error at a block that has since been reorged away.
	// Meanwhile the set may lose items, but not gain any.
	Blocks(ctx context.Context, set *watchset.Set, tip chain.BlockRef, from uint32) iter.Seq2[Block, error]
	// TxBlocks finds the blocks of tip's chain that hold the transactions, and says how far it has
	// looked for the rest. A failure is a search that has covered nothing.
	TxBlocks(ctx context.Context, tip chain.BlockRef, txids []chainhash.Hash) (map[chainhash.Hash]chain.BlockRef, chain.Coverage)
	// Coverage says at once how far TxBlocks would look, or nil. The pointer changes with each fresh answer.
	Coverage() *chain.Coverage
}

// Block is what a past block holds for a set.
type Block struct {
	Ref     chain.BlockRef
	Matches []watchset.Match
	// Candidates are the transactions that have one of the set's keys, and perhaps others.
	Candidates []record.Tx
}

// Mempool is the mempool as it was at recent places.
type Mempool interface {
	HasMempool(at record.Offset) bool
	// SearchMempool visits at least what the query finds, in batches, parents first. It reports
	// false if it does not have that mempool, or loses it before the end.
	SearchMempool(ctx context.Context, at record.Offset, q digest.Query, visit func([]*record.Pooled) error) (complete bool, _ error)
}

// Scanner finds silent payments.
type Scanner interface {
	Scan(ctx context.Context, txs []record.Tx, keys []*bip352.ScanKey) ([]watchset.Match, error)
}

// Output is the client. If it fails, it ends the context that the tracker was given.
type Output interface {
	// Matched has the cursor of the match's block, or nil for the mempool.
	Matched(m watchset.Match, block *eventsv1.Cursor)
	// Recalled is Matched for a block that the stream has passed, whose cursor is no place to resume from.
	Recalled(m watchset.Match, block *eventsv1.Cursor)
	// Departed says that a transaction whose lifecycle is watched has left the mempool or the chain.
	Departed(txid chainhash.Hash, cause *eventsv1.NodeEvent)
	// Buried has the cursor of the block that did it, or nil if that came earlier.
	Buried(b watchset.Burial, block *eventsv1.Cursor)

	// Only an assured client gets these three.
	Retracted(txid chainhash.Hash, cause *eventsv1.MempoolEvent)
	Rewound(to *eventsv1.Cursor)
	Checkpoint(at *eventsv1.Cursor, live bool)

	// Flush comes before anything that may take long, so that events do not wait behind it.
	Flush()
	// KeepAlive shows the client that the stream is busy, not dead.
	KeepAlive()
	// SpentAmounts says whether the client's unconfirmed matches have them.
	SpentAmounts() watchset.SpentAmounts
}
