package mempool

import (
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
)

// maxReturning is Core's limit on the transactions that a reorg offers to the mempool. Core counts
// their memory, which is more than their encoded size, so all that it would offer are offered here.
const maxReturning = 20_000_000

// Undone gathers what a pool needs of the blocks that a reorg disconnects, however many they are.
type Undone struct {
	// Returning are offered to the pool. Lost are newer, and matter only for their children in it.
	// Both are oldest first.
	Returning, Lost []*source.Tx

	bytes  int
	listed map[chainhash.Hash]bool // and not confirmed again
}

// Add takes the next disconnected block, oldest first. The pool must not have changed since the reorg.
func (u *Undone) Add(p *Pool, block *source.Block) {
	for _, tx := range block.Txs {
		if u.bytes < maxReturning {
			u.bytes += tx.Msg.SerializeSize()
			u.list(&u.Returning, tx)
		} else if len(p.graph.Children(tx)) > 0 {
			u.list(&u.Lost, tx)
		}
	}
}

func (u *Undone) list(to *[]*source.Tx, tx *source.Tx) {
	if u.listed == nil {
		u.listed = map[chainhash.Hash]bool{}
	}
	u.listed[tx.ID], *to = true, append(*to, withoutPrevouts(tx))
}

// Confirm takes out what a block of the new branch holds.
func (u *Undone) Confirm(block *source.Block) {
	before := len(u.listed)
	for _, tx := range block.Txs {
		delete(u.listed, tx.ID)
	}
	if len(u.listed) < before {
		confirmed := func(tx *source.Tx) bool { return !u.listed[tx.ID] }
		u.Returning, u.Lost = slices.DeleteFunc(u.Returning, confirmed), slices.DeleteFunc(u.Lost, confirmed)
	}
}

// withoutPrevouts returns a transaction that keeps nothing else of its block alive.
func withoutPrevouts(tx *source.Tx) *source.Tx { return &source.Tx{ID: tx.ID, Msg: tx.Msg} }
