package regtest

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/chaincfg/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/mining"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/internal/chain"
)

// Reorg replaces the last depth blocks with depth+1 others, as a rival miner would, and returns
// those. The first of them holds txs.
func (c *Client) Reorg(ctx context.Context, depth uint32, reward Address, txs ...*Tx) ([]chain.BlockRef, error) {
	tip, err := c.Tip(ctx)
	if err != nil {
		return nil, err
	}
	if depth > tip.Height {
		return nil, fmt.Errorf("cannot replace %d blocks of %d", depth, tip.Height)
	}
	fork, err := c.BlockAt(ctx, tip.Height-depth)
	if err != nil {
		return nil, err
	}
	return c.Extend(ctx, fork, int(depth)+1, reward, txs...)
}

// Extend mines n blocks on top of any known block and submits them. The first of them holds txs.
func (c *Client) Extend(ctx context.Context, parent chain.BlockRef, n int, reward Address, txs ...*Tx) ([]chain.BlockRef, error) {
	blocks, err := c.Draft(ctx, parent, n, reward, txs...)
	if err != nil {
		return nil, err
	}
	var branch []chain.BlockRef
	for i, block := range blocks {
		if err := c.Submit(ctx, block); err != nil {
			return nil, err
		}
		branch = append(branch, chain.BlockRef{Hash: block.BlockHash(), Height: parent.Height + 1 + uint32(i)})
	}
	return branch, nil
}

// Draft is Extend without the submitting.
func (c *Client) Draft(ctx context.Context, parent chain.BlockRef, n int, reward Address, txs ...*Tx) ([]*wire.MsgBlock, error) {
	h, err := c.header(ctx, parent.Hash)
	if err != nil {
		return nil, err
	}
	// Following the parent's time, not the clock, also suits a node under setmocktime.
	when := time.Unix(max(h.Time, h.MedianTime), 0)
	var blocks []*wire.MsgBlock
	for range n {
		when = when.Add(time.Second)
		block, err := NewBlock(parent, when, reward, txs...)
		if err != nil {
			return nil, err
		}
		parent, txs = chain.BlockRef{Hash: block.BlockHash(), Height: parent.Height + 1}, nil
		blocks = append(blocks, block)
	}
	return blocks, nil
}

// NewBlock mines a child of parent that holds txs. No two calls give the same block.
func NewBlock(parent chain.BlockRef, when time.Time, reward Address, txs ...*Tx) (*wire.MsgBlock, error) {
	params := &chaincfg.RegressionNetParams
	height := int32(parent.Height + 1)
	script, err := txscript.NewScriptBuilder().AddInt64(int64(height)).AddData([]byte(rand.Text())).Script()
	if err != nil {
		return nil, err
	}
	coinbase := wire.NewMsgTx(2)
	coinbase.AddTxIn(wire.NewTxIn(wire.NewOutPoint(&chainhash.Hash{}, wire.MaxPrevOutIndex), script, nil))
	coinbase.AddTxOut(reward.Output(blockchain.CalcBlockSubsidy(height, params)))

	block := &wire.MsgBlock{Transactions: []*wire.MsgTx{coinbase}}
	all := []*btcutil.Tx{btcutil.NewTx(coinbase)}
	for _, tx := range txs {
		coinbase.TxOut[0].Value += tx.Fee
		block.Transactions = append(block.Transactions, tx.Msg)
		all = append(all, btcutil.NewTx(tx.Msg))
	}
	mining.AddWitnessCommitment(all[0], all)

	block.Header = wire.BlockHeader{
		Version:    4,
		PrevBlock:  parent.Hash,
		MerkleRoot: blockchain.CalcMerkleRoot(all, false),
		Timestamp:  when.Truncate(time.Second),
		Bits:       params.PowLimitBits,
	}
	target := blockchain.CompactToBig(params.PowLimitBits)
	for ; ; block.Header.Nonce++ {
		if hash := block.BlockHash(); blockchain.HashToBig(&hash).Cmp(target) <= 0 {
			return block, nil
		}
	}
}
