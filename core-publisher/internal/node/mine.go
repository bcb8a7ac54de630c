package node

import (
	"context"
	"crypto/rand"
	"errors"
	"time"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/mining"
	"github.com/btcsuite/btcd/txscript/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
)

const (
	blockVersion = 0x20000000
	// Room for the header and the coinbase, as in Core.
	reservedWeight = 8000
	reservedSigOps = 400
)

// Mine adds a regtest block that confirms the best of the mempool and pays script. It first waits
// while the sink is behind.
func (n *Node) Mine(ctx context.Context, script []byte) (chainhash.Hash, error) {
	return n.mine(ctx, script, func() ([]*wire.MsgTx, int64) {
		return n.pool.Select(blockchain.MaxBlockWeight-reservedWeight, blockchain.MaxBlockSigOpsCost-reservedSigOps)
	})
}

// MineOnly is Mine with exactly these transactions, whose fees go unclaimed. If they break a rule,
// the error is a *Rejection.
func (n *Node) MineOnly(ctx context.Context, script []byte, txs []*wire.MsgTx) (chainhash.Hash, error) {
	return n.mine(ctx, script, func() ([]*wire.MsgTx, int64) { return txs, 0 })
}

func (n *Node) mine(ctx context.Context, script []byte, pick func() (txs []*wire.MsgTx, fees int64)) (hash chainhash.Hash, err error) {
	if !n.cfg.Params.PoWNoRetargeting {
		return hash, errors.New("only regtest can be mined")
	}
	if err := n.pace(ctx); err != nil {
		return hash, err
	}
	var rejection *Rejection
	err = n.change(byRedoLog, func() ([]source.Step, error) {
		txs, fees := pick()
		msg, err := n.newBlock(script, txs, fees)
		if err != nil {
			return nil, err
		}
		// Checked first, since btcd would store a bad block and count it as a rival for ever.
		block := btcutil.NewBlock(msg)
		if rejection, err = asRejection(n.chain.CheckConnectBlockTemplate(block)); rejection != nil || err != nil {
			return nil, err
		}
		v, steps, err := n.accept(block, trustNothing)
		hash, rejection = *block.Hash(), v.rejection
		return steps, err
	})
	if err == nil && rejection != nil {
		err = rejection
	}
	return hash, err
}

// newBlock solves a child of the tip. Its coinbase holds random bytes: without them, mining again
// after an invalidation would give the invalid block.
func (n *Node) newBlock(script []byte, txs []*wire.MsgTx, fees int64) (*wire.MsgBlock, error) {
	params, best := n.cfg.Params, n.chain.BestSnapshot()
	var unique [8]byte
	_, _ = rand.Read(unique[:]) // it never fails
	input, err := txscript.NewScriptBuilder().AddInt64(int64(best.Height + 1)).AddData(unique[:]).Script()
	if err != nil {
		return nil, err
	}
	coinbase := wire.NewMsgTx(2)
	coinbase.AddTxIn(wire.NewTxIn(&wire.OutPoint{Index: wire.MaxPrevOutIndex}, input, nil))
	coinbase.AddTxOut(wire.NewTxOut(blockchain.CalcBlockSubsidy(best.Height+1, params)+fees, script))

	msg := &wire.MsgBlock{Transactions: append([]*wire.MsgTx{coinbase}, txs...)}
	all := btcutil.NewBlock(msg).Transactions()
	mining.AddWitnessCommitment(all[0], all)
	msg.Header = wire.BlockHeader{
		Version:    blockVersion,
		PrevBlock:  best.Hash,
		MerkleRoot: blockchain.CalcMerkleRoot(all, false),
		Timestamp:  time.Unix(max(n.Now().Unix(), best.MedianTime.Unix()+1), 0),
		Bits:       params.PowLimitBits,
	}
	for target := blockchain.CompactToBig(msg.Header.Bits); ; msg.Header.Nonce++ {
		if hash := msg.BlockHash(); blockchain.HashToBig(&hash).Cmp(target) <= 0 {
			return msg, nil
		}
	}
}
