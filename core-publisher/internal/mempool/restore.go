package mempool

import (
	"maps"
	"slices"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
)

// Saved is a transaction as it is kept over a restart.
type Saved struct {
	Msg  *wire.MsgTx
	Time time.Time // of its admission
}

// backlog is the saved transactions that are not back yet. The pool holds it so that one look
// finds each transaction either there or among the entries.
type backlog struct {
	loaded bool
	queue  []Saved // parents first
	// unpaid left the queue for want of a fee, and wait for a child to come up.
	unpaid map[chainhash.Hash]Saved
}

// Load gives the pool what is to be restored. Only the first call counts, and reports true.
func (p *Pool) Load(saved []Saved) bool {
	if p.backlog.loaded {
		return false
	}
	p.backlog = backlog{true, saved, map[chainhash.Hash]Saved{}}
	return true
}

// Loaded reports whether Load has been called.
func (p *Pool) Loaded() bool { return p.backlog.loaded }

// Unrestored returns the loaded transactions that may yet enter, parents first.
func (p *Pool) Unrestored() []Saved {
	return append(slices.Collect(maps.Values(p.backlog.unpaid)), p.backlog.queue...)
}

// Restoring reports whether any loaded transaction has still to be tried.
func (p *Pool) Restoring() bool { return len(p.backlog.queue) > 0 }

// NextSaved returns the next loaded transaction, behind its parent if that could not pay for
// itself. It returns nil for one that has expired or is malformed. Either way it stays the next
// until PassSaved. The pool must be Restoring.
func (p *Pool) NextSaved() *Submission {
	next := p.backlog.queue[0]
	if next.Time.Before(p.expiryCutoff()) {
		return nil
	}
	msgs, times := []*wire.MsgTx{next.Msg}, []time.Time{next.Time}
	for _, in := range next.Msg.TxIn {
		if parent, ok := p.backlog.unpaid[in.PreviousOutPoint.Hash]; ok && p.Entry(in.PreviousOutPoint.Hash) == nil {
			msgs, times = []*wire.MsgTx{parent.Msg, next.Msg}, []time.Time{parent.Time, next.Time}
		}
	}
	s, err := NewSubmission(msgs...)
	if err != nil {
		return nil
	}
	s.origin = fromFile
	for i, c := range s.txs {
		c.arrived = times[i]
	}
	return s
}

// PassSaved moves on from NextSaved's submission, given how its admission ended.
func (p *Pool) PassSaved(s *Submission, outcome Kind) {
	b := &p.backlog
	switch {
	case s == nil:
	case outcome == LowFee && len(s.txs) == 1:
		b.unpaid[*s.txs[0].Hash()] = b.queue[0]
	case outcome == NotRefused:
		delete(b.unpaid, *s.txs[0].Hash())
	}
	if b.queue = b.queue[1:]; len(b.queue) == 0 {
		*b = backlog{loaded: true}
	}
}
