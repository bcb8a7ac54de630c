package audit

import (
	"crypto/sha256"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
)

// Truth is what the node and the workload say happened.
type Truth struct {
	// Standby says that there were several publishers, and that no block was invalidated.
	Standby bool

	base   uint32           // the height at which every client began
	chain  []chainhash.Hash // the final chain, from base up
	blocks map[chainhash.Hash]block
	txs    map[chainhash.Hash][]Match // for any script
}

type block struct {
	parent chainhash.Hash
	txs    []chainhash.Hash
}

// NewTruth takes the final chain from a height up, the blocks of every branch, and all the
// transactions that were offered to the node.
func NewTruth(base uint32, chain []chainhash.Hash, blocks []*wire.MsgBlock, sent []*wire.MsgTx) *Truth {
	t := &Truth{base: base, chain: chain, blocks: map[chainhash.Hash]block{}, txs: map[chainhash.Hash][]Match{}}
	txs := map[chainhash.Hash]*wire.MsgTx{}
	for _, tx := range sent {
		txs[tx.TxHash()] = tx
	}
	for _, msg := range blocks {
		b := block{parent: msg.Header.PrevBlock}
		for _, tx := range msg.Transactions {
			id := tx.TxHash()
			b.txs, txs[id] = append(b.txs, id), tx
		}
		t.blocks[msg.BlockHash()] = b
	}
	for id, tx := range txs {
		add := func(coin *wire.TxOut, output bool, index int) {
			t.txs[id] = append(t.txs[id], Match{sha256.Sum256(coin.PkScript), id, output, uint32(index), uint64(coin.Value)})
		}
		for i, out := range tx.TxOut {
			add(out, true, i)
		}
		for i, in := range tx.TxIn {
			// Any other coin is from before the first watch.
			if parent := txs[in.PreviousOutPoint.Hash]; parent != nil {
				add(parent.TxOut[in.PreviousOutPoint.Index], false, i)
			}
		}
	}
	return t
}

// inTxs returns the matches that transactions hold for a client.
func (t *Truth) inTxs(r Recording, ids ...chainhash.Hash) (matches []Match) {
	for _, id := range ids {
		for _, m := range t.txs[id] {
			if r.watches(m) {
				matches = append(matches, m)
			}
		}
	}
	return matches
}

func (t *Truth) inBlock(r Recording, hash chainhash.Hash) []Match {
	return t.inTxs(r, t.blocks[hash].txs...)
}

// causedBy returns the matches that must follow a live event.
func (t *Truth) causedBy(r Recording, e Event) []Match {
	switch e.Kind {
	case Entered:
		return t.inTxs(r, e.ID)
	case Connected:
		return t.inBlock(r, e.ID)
	default:
		return nil
	}
}

// descends reports whether a block is another, or is known to be built on it.
func (t *Truth) descends(id, from chainhash.Hash) bool {
	for id != from && id != (chainhash.Hash{}) {
		id = t.blocks[id].parent
	}
	return id == from
}
