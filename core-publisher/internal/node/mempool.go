package node

import (
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/mempool"
	"github.com/satcast/satcast/internal/chain"
)

// SendTx offers a transaction to the mempool, as mempool.Pool.Add does.
func (n *Node) SendTx(msg *wire.MsgTx, maxFeeRate int64) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.Ready(); err != nil {
		return err
	}
	step, err := n.pool.Add(n.coins(), msg, maxFeeRate)
	n.offer(step)
	return err
}

func (n *Node) expire() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.Ready() == nil {
		n.offer(n.pool.Expire())
	}
}

// Mempool returns the mempool's present content.
func (n *Node) Mempool() mempool.Snapshot {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.pool.Snapshot()
}

// MempoolStats returns the mempool's totals.
func (n *Node) MempoolStats() mempool.Stats {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.pool.Stats()
}

// MempoolTx returns a transaction of the mempool, or nil.
func (n *Node) MempoolTx(txid chainhash.Hash) *wire.MsgTx {
	n.mu.Lock()
	defer n.mu.Unlock()
	if e := n.pool.Entry(txid); e != nil {
		return e.Tx.Msg
	}
	return nil
}

// Coin returns an unspent output, or nil, and the tip at which that holds. withMempool treats the
// mempool as the next block.
func (n *Node) Coin(out wire.OutPoint, withMempool bool) (*mempool.Coin, chain.BlockRef, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	tip := n.Tip()
	if err := n.Ready(); err != nil || withMempool && n.pool.Spends(out) {
		return nil, tip, err
	}
	if e := n.pool.Entry(out.Hash); withMempool && e != nil && int64(out.Index) < int64(len(e.Tx.Msg.TxOut)) {
		return &mempool.Coin{TxOut: *e.Tx.Msg.TxOut[out.Index], Height: tip.Height + 1}, tip, nil
	}
	coin, err := n.coins().Coin(out)
	return coin, tip, err
}
