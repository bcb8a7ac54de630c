package p2p

import (
	"fmt"
	"slices"
	"time"

	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/mempool"
)

const (
	// Each peer has its own room, so none can push out another's. When it is full, the oldest that
	// waits for a child goes, or else the oldest orphan.
	maxHeld, maxHeldBytes = 100, 400_000
	// maxPairings bounds the packages that one transaction makes the node check.
	maxPairings = 4
)

// held is a transaction that waits for another: an orphan for its parents, or one that pays too
// little for a child. Only those of one peer are paired, which leaves no doubt about whom to blame.
// Nothing is lost by that, since the child's sender is asked for the parent.
type held struct {
	*btcutil.Tx
	orphan bool
	size   int
	since  time.Time
}

func (h *held) spendsFrom(is func(chainhash.Hash) bool) bool {
	return slices.ContainsFunc(h.MsgTx().TxIn, func(in *wire.TxIn) bool { return is(in.PreviousOutPoint.Hash) })
}

func (r *relay) onTx(p *peer, tx *btcutil.Tx) {
	txid := *tx.Hash()
	p.learn(txid)
	if !r.rejected.Has(*tx.WitnessHash()) {
		h := &held{Tx: tx, size: tx.MsgTx().SerializeSize(), since: time.Now()}
		if r.judge(p, h) == mempool.MissingInputs {
			r.want(p, r.missingParents(tx.MsgTx()))
		}
	}
	r.passOver(p, []chainhash.Hash{txid})
}

// judge offers a transaction to the mempool, and holds it if another may yet help it in.
func (r *relay) judge(p *peer, h *held) mempool.Kind {
	r.unhold(p, func(other *held) bool { return *other.Hash() == *h.Hash() })
	err := r.node.SendTx(h.MsgTx(), 0)
	kind := mempool.KindOf(err)
	switch {
	case err == nil:
		r.accepted(p, h)
	case kind == mempool.MissingInputs || kind == mempool.LowFee:
		if h.orphan = kind == mempool.MissingInputs; r.pair(p, h) {
			return mempool.NotRefused
		}
		r.hold(p, h)
	case kind != mempool.NotRefused:
		r.rejected.Add(*h.WitnessHash())
		r.refused(p, h, err)
	}
	return kind
}

func (r *relay) accepted(p *peer, h *held) {
	r.metrics.transactions.WithLabelValues("accepted").Inc()
	r.forget(*h.Hash())
	r.unhold(p, func(other *held) bool { return other == h })
}

func (r *relay) refused(p *peer, h *held, err error) {
	r.metrics.transactions.WithLabelValues("refused").Inc()
	p.log.Debug("transaction refused", "txid", h.Hash(), "error", err)
	if mempool.KindOf(err) == mempool.Invalid {
		r.punish(p, badTx, fmt.Errorf("transaction %s: %w", h.Hash(), err))
	}
}

// pair tries h in a package with the peer's other transactions, newest first.
func (r *relay) pair(p *peer, h *held) (entered bool) {
	tries := 0
	for _, other := range slices.Backward(p.txs.held) {
		parent, child := h, other
		if h.orphan {
			parent, child = other, h
		}
		if parent.orphan || !child.orphan || !child.spendsFrom(func(txid chainhash.Hash) bool { return txid == *parent.Hash() }) {
			continue
		}
		err := r.node.SendPackage(parent.MsgTx(), child.MsgTx())
		if err == nil {
			r.accepted(p, parent)
			r.accepted(p, child)
			return true
		}
		r.refused(p, child, err)
		if tries++; tries == maxPairings || p.dropped() {
			break
		}
	}
	return false
}

// missingParents leaves out confirmed parents, since peers count a request for one against us.
func (r *relay) missingParents(tx *wire.MsgTx) (txids []chainhash.Hash) {
	for _, in := range tx.TxIn {
		if coin, _, err := r.node.Coin(in.PreviousOutPoint, false); coin == nil && err == nil {
			txids = append(txids, in.PreviousOutPoint.Hash)
		}
	}
	return txids
}

func (r *relay) hold(p *peer, h *held) {
	p.txs.held = append(p.txs.held, h)
	r.metrics.held.Inc()
	size := 0
	for _, other := range p.txs.held {
		size += other.size
	}
	for len(p.txs.held) > maxHeld || size > maxHeldBytes {
		victim := p.txs.held[max(0, slices.IndexFunc(p.txs.held, func(other *held) bool { return !other.orphan }))]
		size -= victim.size
		r.unhold(p, func(other *held) bool { return other == victim })
	}
}

func (r *relay) unhold(p *peer, goes func(*held) bool) {
	before := len(p.txs.held)
	p.txs.held = slices.DeleteFunc(p.txs.held, goes)
	r.metrics.held.Sub(float64(before - len(p.txs.held)))
}

// retryHeld tries the orphans of the transactions that have arrived, or all orphans.
func (r *relay) retryHeld(arrived map[chainhash.Hash]bool, all bool) {
	for _, p := range r.peers() {
		r.unhold(p, func(h *held) bool { return arrived[*h.Hash()] && !all })
		for _, h := range slices.Clone(p.txs.held) {
			if h.orphan && !p.dropped() && (all || h.spendsFrom(func(txid chainhash.Hash) bool { return arrived[txid] })) {
				r.judge(p, h)
			}
		}
	}
}

func (r *relay) expireHeld(now time.Time) {
	for _, p := range r.peers() {
		r.unhold(p, func(h *held) bool { return now.Sub(h.since) >= r.timing.orphan })
	}
}
