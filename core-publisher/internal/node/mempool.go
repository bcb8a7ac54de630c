package node

import (
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/mempool"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
)

// SendTx offers a transaction to the mempool. One that is already there, or is refused, changes
// nothing. maxFeeRate is the sender's guard against a mistake, in satoshis per 1,000 virtual
// bytes; zero is none.
//
// mempool.KindOf sorts the error: MissingInputs, LowFee (a child may pay for it in SendPackage),
// Invalid (the sender misbehaved), Policy, or NotRefused if the fault is the node's.
func (n *Node) SendTx(msg *wire.MsgTx, maxFeeRate int64) error {
	_, err := n.Send(maxFeeRate, msg)
	return err
}

// SendPackage offers a parent that may not pay for itself, with its child. Both enter in one step,
// the parent first, or neither does. Their fees count together against the floor and against what
// they replace. If the mempool has the parent, the child is judged alone.
//
// The error is as SendTx's, and may be about either transaction.
func (n *Node) SendPackage(parent, child *wire.MsgTx) error {
	_, err := n.Send(0, parent, child)
	return err
}

// Send is SendTx or SendPackage for a caller that wants the changes, which it must only read.
func (n *Node) Send(maxFeeRate int64, msgs ...*wire.MsgTx) (source.Step, error) {
	s, err := mempool.NewSubmission(msgs...)
	if err != nil {
		return nil, err
	}
	s.MaxFeeRate = maxFeeRate
	return n.submit(s)
}

// Try is Send without the change. It cannot tell whether a full mempool would evict them at once.
func (n *Node) Try(maxFeeRate int64, msgs ...*wire.MsgTx) error {
	s, err := mempool.NewSubmission(msgs...)
	if err != nil {
		return err
	}
	s.MaxFeeRate = maxFeeRate
	return n.vet(s)
}

// vet lets go of the writer lock while scripts run, so that no transaction can hold up a block for long.
func (n *Node) vet(s *mempool.Submission) error {
	if err := n.restoreTouched(s); err != nil {
		return err
	}
	if err := n.trimCoins(); err != nil {
		return err
	}
	if err := n.whileReady(func() error { return n.pool.Check(n.coins(), s) }); err != nil {
		return err
	}
	return n.pool.Verify(s)
}

// submit has Admit apply all but the scripts again, since the chain and the pool may change while those run.
func (n *Node) submit(s *mempool.Submission) (step source.Step, err error) {
	if err := n.vet(s); err != nil {
		return nil, err
	}
	err = n.whileReady(func() (err error) {
		if step, err = n.pool.Admit(n.coins(), s); err != nil {
			return err
		}
		return n.saveAndOffer(step)
	})
	return step, err
}

// whileReady runs fn under the writer lock, unless the node has stopped.
func (n *Node) whileReady(fn func() error) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.Ready(); err != nil {
		return err
	}
	return fn()
}

// MinFeeRate returns what a transaction must pay to enter now, in satoshis per 1,000 virtual bytes.
func (n *Node) MinFeeRate() int64 {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.pool.MinFeeRate()
}

func (n *Node) expire() {
	_ = n.whileReady(func() error { return n.saveAndOffer(n.pool.Expire()) }) // Ready tells of a failure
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

// MempoolEntry returns an entry of the mempool, or nil.
func (n *Node) MempoolEntry(txid chainhash.Hash) *mempool.Entry {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.pool.Entry(txid)
}

// MempoolTx returns a transaction of the mempool, or nil.
func (n *Node) MempoolTx(txid chainhash.Hash) *wire.MsgTx {
	if e := n.MempoolEntry(txid); e != nil {
		return e.Tx.Msg
	}
	return nil
}

// Coin returns an unspent output, or nil, and the tip at which that holds. withMempool treats the
// mempool as the next block.
func (n *Node) Coin(out wire.OutPoint, withMempool bool) (*mempool.Coin, chain.BlockRef, error) {
	if err := n.trimCoins(); err != nil {
		return nil, n.Tip(), err
	}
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
