package record

import (
	"iter"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/internal/chain"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// Change is one of a record's events, with its seq and its own transactions.
type Change struct {
	Msg *eventsv1.NodeEvent
	Seq Seq
	Txs []LazyTx
	// FirstTx is the index of Txs[0] among the record's transactions.
	FirstTx uint32
}

// Changes yields the record's events in order.
func (r *Record) Changes() iter.Seq[Change] {
	return func(yield func(Change) bool) {
		seq, first := r.Start(), uint32(0)
		for _, e := range r.Events {
			seq++
			if !yield(Change{Msg: e.Msg, Seq: seq, Txs: r.Txs[first : first+e.TxCount], FirstTx: first}) {
				return
			}
			first += e.TxCount
		}
	}
}

// Reorgs reports whether the record disconnects blocks.
func (r *Record) Reorgs() bool {
	for _, e := range r.Events {
		if e.Msg.GetChain().GetBlockDisconnected() != nil {
			return true
		}
	}
	return false
}

// ReorgEntry returns the journal's entry for the record, if it disconnects blocks.
func (r *Record) ReorgEntry() (JournalEntry, bool) {
	e := JournalEntry{Position: r.End.Position, Reorg: &Reorg{NewTip: r.End.Tip}}
	for change := range r.Changes() {
		if block, ok := change.Disconnected(); ok {
			// The last one has a cursor, which names the fork.
			e.Seq, e.Reorg.Fork = change.Seq, blockRef(change.Msg.Cursor.GetBlockHash(), block.Height-1)
			e.Reorg.Disconnected = append(e.Reorg.Disconnected, block)
		}
	}
	return e, len(e.Reorg.Disconnected) > 0
}

// Connected returns the block that the change connects, if it does.
func (c Change) Connected() (chain.BlockRef, bool) {
	b := c.Msg.GetChain().GetBlockConnected()
	return blockRef(b.GetHash(), b.GetHeight()), b != nil
}

// Disconnected returns the block that the change disconnects, if it does.
func (c Change) Disconnected() (chain.BlockRef, bool) {
	b := c.Msg.GetChain().GetBlockDisconnected()
	return blockRef(b.GetHash(), b.GetHeight()), b != nil
}

func blockRef(hash []byte, height uint32) chain.BlockRef {
	ref := chain.BlockRef{Height: height}
	copy(ref.Hash[:], hash)
	return ref
}

// Entered reports whether the change is the admission of its one transaction to the mempool.
func (c Change) Entered() bool { return c.Msg.GetMempool().GetEnter() != nil }

// MempoolTxid returns the transaction that a change to the mempool is about.
func (c Change) MempoolTxid() (txid chainhash.Hash) {
	if len(c.Txs) > 0 {
		return c.Txs[0].ID()
	}
	copy(txid[:], c.Msg.GetMempool().GetLeaveConfirmed().GetTxid())
	return txid
}

// Pooled is a transaction in the mempool.
type Pooled struct {
	Tx
	Entered Seq
}
