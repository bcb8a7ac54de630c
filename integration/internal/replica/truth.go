package replica

import (
	"context"
	"encoding/hex"
	"fmt"
	"maps"
	"strings"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
)

// Truth works out from a node's blocks and mempool what replicas should hold. It keeps all that it
// has read, and one goroutine at a time may use it.
type Truth struct {
	node    *regtest.Client
	history *History
	blocks  map[chainhash.Hash]*block
	txs     map[chainhash.Hash]*transaction
}

type transaction struct {
	*wire.MsgTx
	id       chainhash.Hash
	prevouts []*wire.TxOut // A coinbase has none.
}

func (tx *transaction) bytes() []byte { return (&regtest.Tx{Msg: tx.MsgTx}).Bytes() }

type block struct {
	chain.BlockRef
	parent *block
	txs    []*transaction
	// replicas has the confirmed entries of the chain that ends here.
	replicas map[*Watches]entries
}

// NewTruth returns the truth according to a node alone, which is enough for Check.
func NewTruth(node *regtest.Client) *Truth { return new(History).Truth(node) }

// Truth returns the truth according to a node and what was done to it, as Audit needs. Check then
// also notices the transactions that a replica awaits in vain.
func (h *History) Truth(node *regtest.Client) *Truth {
	return &Truth{node, h, map[chainhash.Hash]*block{}, map[chainhash.Hash]*transaction{}}
}

// block reads a block of any branch, with its ancestors.
func (t *Truth) block(ctx context.Context, id chainhash.Hash) (*block, error) {
	if b := t.blocks[id]; b != nil {
		return b, nil
	}
	msg, err := t.history.Block(ctx, t.node, id)
	if err != nil {
		return nil, err
	}
	b := &block{BlockRef: chain.BlockRef{Hash: id}, replicas: map[*Watches]entries{}}
	if parent := msg.Header.PrevBlock; parent != (chainhash.Hash{}) {
		if b.parent, err = t.block(ctx, parent); err != nil {
			return nil, err
		}
		b.Height = b.parent.Height + 1
	}
	for _, m := range msg.Transactions {
		tx, err := t.learn(ctx, m)
		if err != nil {
			return nil, err
		}
		b.txs = append(b.txs, tx)
	}
	t.blocks[id] = b
	return b, nil
}

// transaction returns one from a block that has been read, or else from the mempool.
func (t *Truth) transaction(ctx context.Context, id chainhash.Hash) (*transaction, error) {
	if tx := t.txs[id]; tx != nil {
		return tx, nil
	}
	var text string
	if err := t.node.Call(ctx, &text, "getrawtransaction", id); err != nil {
		return nil, fmt.Errorf("read transaction %s: %w", id, err)
	}
	msg := new(wire.MsgTx)
	if err := msg.Deserialize(hex.NewDecoder(strings.NewReader(text))); err != nil {
		return nil, fmt.Errorf("decode transaction %s: %w", id, err)
	}
	return t.learn(ctx, msg)
}

func (t *Truth) learn(ctx context.Context, msg *wire.MsgTx) (*transaction, error) {
	tx := &transaction{MsgTx: msg, id: msg.TxHash()}
	if !blockchain.IsCoinBaseTx(msg) {
		for _, in := range msg.TxIn {
			parent, err := t.transaction(ctx, in.PreviousOutPoint.Hash)
			if err != nil {
				return nil, err
			}
			tx.prevouts = append(tx.prevouts, parent.TxOut[in.PreviousOutPoint.Index])
		}
	}
	t.txs[tx.id] = tx
	return tx, nil
}

// confirmed returns the entries of the chain that ends with a block. The caller must not change them.
func (b *block) confirmed(w *Watches) entries {
	if b == nil {
		return entries{}
	}
	if b.replicas[w] == nil {
		b.replicas[w] = maps.Clone(b.parent.confirmed(w))
		b.replicas[w].add(w, b.BlockRef, b.txs...)
	}
	return b.replicas[w]
}

func (s entries) add(w *Watches, in chain.BlockRef, txs ...*transaction) {
	for _, tx := range txs {
		for _, m := range w.matches(tx) {
			s[entry{m, in}] = true
		}
	}
}

// State is a node's tip and mempool.
type State struct {
	tip     *block
	mempool []*transaction
}

// Now reads the node's state, which must not be changing.
func (t *Truth) Now(ctx context.Context) (State, error) {
	tip, err := t.node.Tip(ctx)
	if err != nil {
		return State{}, err
	}
	var s State
	if s.tip, err = t.block(ctx, tip.Hash); err != nil {
		return State{}, err
	}
	ids, err := t.node.Mempool(ctx)
	if err != nil {
		return State{}, err
	}
	for _, id := range ids {
		tx, err := t.transaction(ctx, id)
		if err != nil {
			return State{}, err
		}
		s.mempool = append(s.mempool, tx)
	}
	return s, nil
}
