package mempool

import (
	"slices"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/source"
)

// Saved is a transaction as it is kept over a restart.
type Saved struct {
	ID   chainhash.Hash
	Msg  *wire.MsgTx
	Time time.Time // of its admission
}

// Backlog is the saved transactions that are not back in the pool yet. They come back a cluster
// at a time, so that no newcomer is judged against half of one. It is not safe for concurrent use.
type Backlog struct {
	byID     map[chainhash.Hash]*Saved
	spenders map[wire.OutPoint]*Saved
	queue    []chainhash.Hash // in order of arrival, with some that are gone
}

func newBacklog() *Backlog {
	return &Backlog{byID: map[chainhash.Hash]*Saved{}, spenders: map[wire.OutPoint]*Saved{}}
}

// add lets s replace what it conflicts with, since a damaged file may have lost that news.
func (b *Backlog) add(s Saved) {
	for _, in := range s.Msg.TxIn {
		if rival := b.spenders[in.PreviousOutPoint]; rival != nil {
			b.Remove(rival.ID)
		}
		b.spenders[in.PreviousOutPoint] = &s
	}
	b.byID[s.ID] = &s
	b.queue = append(b.queue, s.ID)
}

// Remove forgets a transaction, if it is there.
func (b *Backlog) Remove(txid chainhash.Hash) {
	if s := b.byID[txid]; s != nil {
		delete(b.byID, txid)
		for _, in := range s.Msg.TxIn {
			delete(b.spenders, in.PreviousOutPoint)
		}
	}
}

// Len returns how many transactions wait.
func (b *Backlog) Len() int { return len(b.byID) }

// List returns the waiting transactions, in order of arrival.
func (b *Backlog) List() (list []Saved) {
	listed := map[*Saved]bool{}
	for _, txid := range b.queue {
		if s := b.byID[txid]; s != nil && !listed[s] {
			list, listed[s] = append(list, *s), true
		}
	}
	return list
}

// TakeNext removes and returns the cluster that arrived first, or nothing.
func (b *Backlog) TakeNext() []Saved {
	for ; len(b.queue) > 0; b.queue = b.queue[1:] {
		if s := b.byID[b.queue[0]]; s != nil {
			return b.takeCluster(s)
		}
	}
	*b = Backlog{} // a map does not shrink
	return nil
}

// TakeTouched removes and returns a cluster that s spends from or conflicts with, or nothing.
func (b *Backlog) TakeTouched(s *Submission) []Saved {
	for _, c := range s.txs {
		for _, in := range c.MsgTx().TxIn {
			if parent := b.byID[in.PreviousOutPoint.Hash]; parent != nil {
				return b.takeCluster(parent)
			}
			if rival := b.spenders[in.PreviousOutPoint]; rival != nil {
				return b.takeCluster(rival)
			}
		}
	}
	return nil
}

// takeCluster lists parents before their children.
func (b *Backlog) takeCluster(member *Saved) (cluster []Saved) {
	var take func(*Saved)
	take = func(s *Saved) {
		if s == nil {
			return
		}
		b.Remove(s.ID)
		for _, in := range s.Msg.TxIn {
			take(b.byID[in.PreviousOutPoint.Hash])
		}
		cluster = append(cluster, *s)
	}
	take(member)
	for i := 0; i < len(cluster); i++ {
		for out := range cluster[i].Msg.TxOut {
			take(b.spenders[wire.OutPoint{Hash: cluster[i].ID, Index: uint32(out)}])
		}
	}
	return cluster
}

// Restore takes back a cluster of a Backlog. It returns the steps, and the transactions that were
// refused or did not stay.
func (p *Pool) Restore(chain Chain, cluster []Saved) (steps []source.Step, gone []Saved, err error) {
	for _, saved := range cluster {
		step, err := p.restore(chain, saved)
		if isRefusal(err) {
			gone = append(gone, saved)
		} else if err != nil {
			return nil, nil, err
		}
		steps = append(steps, step)
	}
	trimmed, best := p.trim() // only now, since a child may pay for its parent
	p.raiseFloor(best)
	for _, e := range trimmed {
		gone = append(gone, e.Saved())
	}
	return append(steps, p.announceLeft(trimmed, source.Left{Reason: source.FullPool})), gone, nil
}

// restore asks only what may have changed since the transaction first entered. So its scripts do
// not run again, and it is spared as much as one that a reorg returns, which it may be. Nor need
// it be standard: clients have been told of it, under whatever rules held then.
func (p *Pool) restore(chain Chain, saved Saved) (source.Step, error) {
	if saved.Time.Before(p.expiryCutoff()) {
		return nil, refuse(Policy, "expired")
	}
	if slices.ContainsFunc(saved.Msg.TxIn, func(in *wire.TxIn) bool { return p.Spends(in.PreviousOutPoint) }) {
		return nil, refuse(Policy, "txn-mempool-conflict")
	}
	s, err := NewSubmission(saved.Msg)
	if err != nil {
		return nil, err
	}
	c := s.txs[0]
	s.origin, c.arrived, c.verified, c.restored = fromBlock, saved.Time, true, true
	return p.Admit(chain, s)
}

// Saved returns what is kept of the entry over a restart.
func (e *Entry) Saved() Saved { return Saved{e.Tx.ID, e.Tx.Msg, e.Time} }
