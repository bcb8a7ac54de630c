package source

import (
	"fmt"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/chain"
)

// NewBlock places a block at a height, without prevouts. It keeps the block's transactions.
func NewBlock(msg *wire.MsgBlock, height uint32) *Block { return NewUnhashed(msg, height).Hashed() }

// NewUnhashed is NewBlock without the transactions' IDs.
func NewUnhashed(msg *wire.MsgBlock, height uint32) *Block {
	b := &Block{Ref: chain.BlockRef{Hash: msg.BlockHash(), Height: height}, Header: msg.Header, Txs: make([]*Tx, len(msg.Transactions))}
	for i, tx := range msg.Transactions {
		b.Txs[i] = &Tx{Msg: tx}
	}
	return b
}

// Hashed fills in the transactions' IDs, and returns b, which may be nil.
func (b *Block) Hashed() *Block {
	if b != nil {
		for _, tx := range b.Txs {
			tx.ID = tx.Msg.TxHash()
		}
	}
	return b
}

// Parent returns the block before this one.
func (b *Block) Parent() chain.BlockRef {
	return chain.BlockRef{Hash: b.Header.PrevBlock, Height: b.Ref.Height - 1}
}

// Bodies returns the transactions, unless only their ids are known.
func (b *Block) Bodies() []*Tx {
	if b.Forgotten {
		return nil
	}
	return b.Txs
}

// Msg returns the block as it is sent between nodes. The two share their transactions.
func (b *Block) Msg() *wire.MsgBlock {
	msg := &wire.MsgBlock{Header: b.Header, Transactions: make([]*wire.MsgTx, len(b.Txs))}
	for i, tx := range b.Txs {
		msg.Transactions[i] = tx.Msg
	}
	return msg
}

// SetPrevouts deals out one prevout to each input after the coinbase's, in block order.
func (b *Block) SetPrevouts(prevouts []wire.TxOut) error {
	inputs := 0
	for _, tx := range b.Txs[1:] {
		inputs += len(tx.Msg.TxIn)
	}
	if inputs != len(prevouts) {
		return fmt.Errorf("block %s has %d inputs, but %d prevouts", b.Ref, inputs, len(prevouts))
	}
	for _, tx := range b.Txs[1:] {
		n := len(tx.Msg.TxIn)
		tx.Prevouts, prevouts = prevouts[:n:n], prevouts[n:]
	}
	return nil
}
