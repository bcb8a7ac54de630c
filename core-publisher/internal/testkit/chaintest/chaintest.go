// Package chaintest is a source whose chain a test grows and cuts back at will.
package chaintest

import (
	"context"
	"encoding/binary"
	"slices"
	"sync"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
)

// Tx returns a transaction, different for each n, that spends n+1 satoshis and pays n.
func Tx(n uint32) *source.Tx {
	script := binary.BigEndian.AppendUint32(nil, n)
	msg := &wire.MsgTx{
		TxIn:  []*wire.TxIn{{PreviousOutPoint: wire.OutPoint{Index: n}}},
		TxOut: []*wire.TxOut{{Value: int64(n), PkScript: script}},
	}
	return &source.Tx{ID: msg.TxHash(), Msg: msg, Prevouts: []wire.TxOut{{Value: int64(n) + 1, PkScript: script[1:]}}}
}

// Chain implements source.Source. It forgets no block.
type Chain struct {
	// Padding is added to each block that is made from now on.
	Padding []byte

	mu      sync.Mutex
	sink    source.Sink
	tip     *source.Block
	blocks  map[chainhash.Hash]*source.Block
	mempool []source.Entered
	fault   error
}

// New returns a chain of one block, at height 0.
func New() *Chain {
	c := &Chain{blocks: map[chainhash.Hash]*source.Block{}}
	c.mine(chainhash.Hash{}, 0)
	return c
}

func (c *Chain) mine(parent chainhash.Hash, height uint32) {
	n := uint32(len(c.blocks))
	header := wire.BlockHeader{PrevBlock: parent, Nonce: n}
	c.tip = &source.Block{Ref: chain.BlockRef{Hash: header.BlockHash(), Height: height}, Header: header, Txs: []*source.Tx{Tx(n)}}
	c.tip.Txs[0].Msg.TxIn[0].SignatureScript = c.Padding
	c.blocks[c.tip.Ref.Hash] = c.tip
}

// Change disconnects and then connects that many blocks, in one step, and returns the step.
func (c *Chain) Change(disconnect, connect int) (step source.Step) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for range disconnect {
		step = append(step, source.Disconnected{Block: c.tip})
		c.tip = c.blocks[c.tip.Header.PrevBlock]
	}
	for range connect {
		c.mine(c.tip.Ref.Hash, c.tip.Ref.Height+1)
		step = append(step, source.Connected{Block: c.tip})
	}
	c.offer(step)
	return step
}

// Admit adds a transaction to the mempool.
func (c *Chain) Admit(tx *source.Tx) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.mempool = append(c.mempool, source.Entered{Tx: tx})
	c.offer(source.Step{source.Entered{Tx: tx}})
}

func (c *Chain) offer(step source.Step) {
	if c.sink != nil {
		c.sink.Offer(step)
	}
}

// Tip returns the active chain's newest block.
func (c *Chain) Tip() chain.BlockRef {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.tip.Ref
}

// SetFault makes Ready and Block fail with err, until it is called with nil.
func (c *Chain) SetFault(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fault = err
}

// Ready implements source.Source.
func (c *Chain) Ready() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.fault
}

// Attach implements source.Source.
func (c *Chain) Attach(sink source.Sink) source.Snapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sink = sink
	return source.Snapshot{Tip: c.tip.Ref, Mempool: slices.Clone(c.mempool)}
}

// ancestry lists a block's chain by height.
func (c *Chain) ancestry(hash chainhash.Hash) (blocks []*source.Block, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for b := c.blocks[hash]; b != nil; b = c.blocks[b.Header.PrevBlock] {
		blocks = append(blocks, b)
	}
	if blocks == nil {
		return nil, source.ErrNotFound
	}
	slices.Reverse(blocks)
	return blocks, nil
}

// Hashes implements source.History.
func (c *Chain) Hashes(_ context.Context, tip chain.BlockRef, from, to uint32) (hashes []chainhash.Hash, _ error) {
	blocks, err := c.ancestry(tip.Hash)
	if err != nil {
		return nil, err
	}
	for _, b := range blocks[from : to+1] {
		hashes = append(hashes, b.Ref.Hash)
	}
	return hashes, nil
}

// Branch implements source.History.
func (c *Chain) Branch(_ context.Context, block chainhash.Hash, tip chain.BlockRef) (stale []chain.BlockRef, fork chain.BlockRef, _ error) {
	branch, err := c.ancestry(block)
	if err != nil {
		return nil, fork, err
	}
	trunk, err := c.ancestry(tip.Hash)
	if err != nil {
		return nil, fork, err
	}
	height := len(branch) - 1
	for ; height >= len(trunk) || branch[height] != trunk[height]; height-- {
		stale = append(stale, branch[height].Ref)
	}
	return stale, trunk[height].Ref, nil
}

// Block implements source.History.
func (c *Chain) Block(_ context.Context, ref chain.BlockRef) (*source.Block, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fault != nil {
		return nil, c.fault
	}
	if b := c.blocks[ref.Hash]; b != nil && b.Ref == ref {
		return b, nil
	}
	return nil, source.ErrNotFound
}

// StaleBlock implements source.History.
func (c *Chain) StaleBlock(ctx context.Context, ref chain.BlockRef) (*source.Block, error) {
	return c.Block(ctx, ref)
}

// TxBlocks implements source.History.
func (c *Chain) TxBlocks(_ context.Context, tip chain.BlockRef, txids []chainhash.Hash) (map[chainhash.Hash]chain.BlockRef, error) {
	blocks, err := c.ancestry(tip.Hash)
	found := map[chainhash.Hash]chain.BlockRef{}
	for _, b := range blocks {
		if id := b.Txs[0].ID; slices.Contains(txids, id) {
			found[id] = b.Ref
		}
	}
	return found, err
}

// Unspent implements source.History. No block spends another's output.
func (c *Chain) Unspent(_ context.Context, outpoints []wire.OutPoint) ([]bool, []chain.BlockRef, error) {
	tip := c.Tip()
	blocks, err := c.ancestry(tip.Hash)
	unspent := make([]bool, len(outpoints))
	for i, out := range outpoints {
		unspent[i] = slices.ContainsFunc(blocks, func(b *source.Block) bool { return out == wire.OutPoint{Hash: b.Txs[0].ID} })
	}
	return unspent, []chain.BlockRef{tip}, err
}
