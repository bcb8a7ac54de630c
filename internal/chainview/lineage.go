package chainview

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
)

// lineageDepth is how far below the tip blocks are remembered.
const lineageDepth = 144

const lineageRetry = 100 * time.Millisecond

// lineage remembers the parents of the recent blocks that clients may have been told of. The next publisher may
// never have seen the last one's branch, and could then not say where the two part.
type lineage struct {
	begun chan struct{} // signals a new era

	mu      sync.Mutex
	parents map[chain.BlockRef]chainhash.Hash
	reorgs  timeline // the last lineageDepth that were read, of any runs
}

// follow is for a record that comes after a tip.
func (l *lineage) follow(tip chain.BlockRef, r *record.Record) {
	if r.End.Tip == tip {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if e, ok := r.ReorgEntry(); ok {
		tip, l.reorgs = e.Reorg.Fork, append(l.reorgs[max(0, len(l.reorgs)-lineageDepth+1):], e)
	}
	for change := range r.Changes() {
		if block, ok := change.Connected(); ok {
			l.parents[block], tip = tip.Hash, block
		}
	}
	maps.DeleteFunc(l.parents, func(b chain.BlockRef, _ chainhash.Hash) bool { return b.Height+lineageDepth < tip.Height })
}

// pastReorgs returns a list that callers must not change.
func (l *lineage) pastReorgs() timeline {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.reorgs
}

// descent returns a block and those of its ancestors that are remembered, newest first.
func (l *lineage) descent(block chain.BlockRef) []chain.BlockRef {
	l.mu.Lock()
	defer l.mu.Unlock()
	blocks := []chain.BlockRef{block}
	for parent, ok := l.parents[block]; ok; parent, ok = l.parents[block] {
		block = chain.BlockRef{Hash: parent, Height: block.Height - 1}
		blocks = append(blocks, block)
	}
	return blocks
}

// seedLineage learns the chain under each era's tip, until ctx ends.
func (v *View) seedLineage(ctx context.Context) {
	l := &v.lineage
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-l.begun:
		case <-retry:
		}
		tip := v.Head().Tip
		from := tip.Height - min(tip.Height, lineageDepth)
		hashes, err := v.askHashes(ctx, tip, from, tip.Height)
		if err != nil {
			retry = time.After(lineageRetry) // An era often begins while the link is still changing over.
			continue
		}
		retry = nil
		l.mu.Lock()
		for i, hash := range hashes[1:] {
			l.parents[chain.BlockRef{Hash: hash, Height: from + uint32(i) + 1}] = hashes[i]
		}
		l.mu.Unlock()
	}
}

// rememberedBranch is branch for a block that the publisher does not know. It returns nil if too little is remembered.
func (v *View) rememberedBranch(ctx context.Context, block, tip chain.BlockRef) (*record.Reorg, error) {
	blocks := v.lineage.descent(block)
	from := blocks[len(blocks)-1].Height
	if len(blocks) == 1 || from > tip.Height {
		return nil, nil
	}
	hashes, err := v.askHashes(ctx, tip, from, min(block.Height, tip.Height))
	if err != nil {
		return nil, err
	}
	for i, b := range blocks {
		if b.Height <= tip.Height && hashes[b.Height-from] == b.Hash {
			return &record.Reorg{Disconnected: blocks[:i], Fork: b, NewTip: tip}, nil
		}
	}
	return nil, nil
}
