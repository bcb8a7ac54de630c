package replica

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
)

// History is what a test did to a node, and so all that may have cost a client a payment or a
// block. It takes nothing from satcast's events. One goroutine at a time may use it.
type History struct {
	sent     []*wire.MsgTx
	txs      map[chainhash.Hash]*wire.MsgTx
	spenders map[wire.OutPoint][]chainhash.Hash

	blocks    map[chainhash.Hash]*wire.MsgBlock // of every chain that was active; nil for the base
	forgotten map[chainhash.Hash]*wire.MsgBlock // those that Core need not have any more

	// falls has, for a block or a transaction, when each deed began that can have removed it from
	// the chain or from the mempool. Being confirmed is no fall, and neither is returning to the mempool.
	falls map[chainhash.Hash][]time.Time

	// born has when each transaction was first offered, and when each block of Made was.
	born map[chainhash.Hash]time.Time
	// accepted has when a mempool or a block first took each transaction.
	accepted map[chainhash.Hash]time.Time
	// nodes is nil with a single node. With several, it explains losses in place of falls.
	nodes *Nodes
}

// NewHistory starts at a block that stays in the chain.
func NewHistory(base chain.BlockRef) *History {
	return &History{
		txs: map[chainhash.Hash]*wire.MsgTx{}, spenders: map[wire.OutPoint][]chainhash.Hash{},
		blocks: map[chainhash.Hash]*wire.MsgBlock{base.Hash: nil}, falls: map[chainhash.Hash][]time.Time{},
		born: map[chainhash.Hash]time.Time{}, accepted: map[chainhash.Hash]time.Time{},
	}
}

// Offered notes a transaction that the node was given, alone or in a block, whatever came of it.
func (h *History) Offered(tx *wire.MsgTx) {
	if id := tx.TxHash(); h.txs[id] == nil {
		h.sent, h.txs[id], h.born[id] = append(h.sent, tx), tx, time.Now()
		for _, in := range tx.TxIn {
			h.spenders[in.PreviousOutPoint] = append(h.spenders[in.PreviousOutPoint], id)
		}
	}
}

// Sent returns every transaction that was offered.
func (h *History) Sent() []*wire.MsgTx { return h.sent }

func (h *History) inputs(id chainhash.Hash) []*wire.TxIn {
	if tx := h.txs[id]; tx != nil {
		return tx.TxIn
	}
	return nil
}

// Entered notes that the mempool did not refuse a transaction, which thus ousts its earlier rivals.
func (h *History) Entered(began time.Time, tx *wire.MsgTx) {
	fallen := map[chainhash.Hash]bool{}
	h.oust(fallen, tx)
	h.fell(began, fallen)
	h.accept(began, tx)
}

func (h *History) accept(began time.Time, tx *wire.MsgTx) {
	if id := tx.TxHash(); h.accepted[id].IsZero() {
		h.accepted[id] = began
	}
}

// rivals returns the transactions that had been accepted by a time, and cannot stand beside this one.
func (h *History) rivals(id chainhash.Hash, when time.Time) (rivals []chainhash.Hash) {
	for _, in := range h.inputs(id) {
		for _, rival := range h.spenders[in.PreviousOutPoint] {
			if at, accepted := h.accepted[rival]; rival != id && accepted && at.Before(when) {
				rivals = append(rivals, rival)
			}
		}
		rivals = append(rivals, h.rivals(in.PreviousOutPoint.Hash, when)...)
	}
	return rivals
}

// Lost notes transactions that a crash cost Core's own mempool.
func (h *History) Lost(began time.Time, txids ...chainhash.Hash) {
	fallen := map[chainhash.Hash]bool{}
	for _, id := range txids {
		fallen[id] = true
	}
	h.fell(began, fallen)
}

// Moved notes that a deed took the chain from one tip to another, both of which Reached has read.
func (h *History) Moved(began time.Time, from, to chain.BlockRef) {
	fallen := map[chainhash.Hash]bool{}
	for _, b := range h.Branch(from, to) {
		fallen[b.BlockHash()], fallen[b.Transactions[0].TxHash()] = true, true
	}
	for _, b := range h.Branch(to, from) {
		for _, tx := range b.Transactions[1:] {
			h.oust(fallen, tx)
		}
	}
	h.fell(began, fallen)
}

// oust adds what cannot stand beside a transaction: its rivals, and their descendants.
func (h *History) oust(fallen map[chainhash.Hash]bool, tx *wire.MsgTx) {
	var fall func(chainhash.Hash)
	fall = func(id chainhash.Hash) {
		fallen[id] = true
		for n := range h.txs[id].TxOut {
			for _, child := range h.spenders[wire.OutPoint{Hash: id, Index: uint32(n)}] {
				fall(child)
			}
		}
	}
	own := tx.TxHash()
	for _, in := range tx.TxIn {
		for _, rival := range h.spenders[in.PreviousOutPoint] {
			if rival != own {
				fall(rival)
			}
		}
	}
}

func (h *History) fell(began time.Time, fallen map[chainhash.Hash]bool) {
	for id := range fallen {
		h.falls[id] = append(h.falls[id], began)
	}
}

// fallsBefore counts the deeds that had begun by a time, and can have removed a block or a transaction.
func (h *History) fallsBefore(id chainhash.Hash, when time.Time) (n int) {
	for _, began := range h.falls[id] {
		if began.Before(when) {
			n++
		}
	}
	return n
}

// Reached returns the node's tip, and keeps the blocks that lead to it.
func (h *History) Reached(ctx context.Context, node *regtest.Client) (chain.BlockRef, error) {
	tip, err := node.Tip(ctx)
	if err != nil {
		return tip, err
	}
	read := map[chainhash.Hash]*wire.MsgBlock{} // All or none, so that no block lacks its parent.
	for id := tip.Hash; !h.has(id); id = read[id].Header.PrevBlock {
		if read[id], err = node.Block(ctx, id); err != nil {
			return tip, err
		}
	}
	maps.Copy(h.blocks, read)
	return tip, nil
}

func (h *History) has(id chainhash.Hash) bool {
	_, known := h.blocks[id]
	return known
}

// Branch returns the blocks of one tip's chain that another's lacks, oldest first.
func (h *History) Branch(of, without chain.BlockRef) (branch []*wire.MsgBlock) {
	parent := func(b chain.BlockRef) chain.BlockRef {
		return chain.BlockRef{Hash: h.blocks[b.Hash].Header.PrevBlock, Height: b.Height - 1}
	}
	for of != without {
		if of.Height < without.Height {
			without = parent(without)
		} else {
			branch, of = append(branch, h.blocks[of.Hash]), parent(of)
		}
	}
	slices.Reverse(branch)
	return branch
}

// Crashed notes that Core may have forgotten any block so far.
func (h *History) Crashed() { h.forgotten = maps.Clone(h.blocks) }

// Block reads a block of any branch. The node must still have it, unless it is a Core that crashed.
func (h *History) Block(ctx context.Context, node *regtest.Client, id chainhash.Hash) (*wire.MsgBlock, error) {
	if b := h.forgotten[id]; b != nil {
		return b, nil
	}
	b, err := node.Block(ctx, id)
	if err != nil {
		return nil, fmt.Errorf("read block %s: %w", id, err)
	}
	return b, nil
}
