package p2p

import (
	"slices"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"
)

// A peer's announcements are ignored while this many of them are open. An outbound peer has room
// to list its mempool.
const maxInboundAnnounced, maxOutboundAnnounced = 5000, wire.MaxInvPerMsg

// want is an announced transaction. Its announcers are asked one at a time until a copy enters the
// mempool, so a peer that keeps it back, or sends it with a bad witness, only delays it.
type want struct {
	announcers []*peer // the first has been asked
	asked      time.Time
}

// requests gathers the txids to ask of each peer.
type requests map[*peer][]chainhash.Hash

func (q requests) send() {
	for p, txids := range q {
		p.sendGetData(inventory(wire.InvTypeWitnessTx, txids...))
	}
}

// want notes that a peer has these transactions.
func (r *relay) want(p *peer, txids []chainhash.Hash) {
	limit, q := maxOutboundAnnounced, requests{}
	if p.kind == Inbound {
		limit = maxInboundAnnounced
	}
	for _, txid := range txids {
		p.learn(txid)
		w := r.wanted[txid]
		switch {
		case p.txs.announced >= limit:
			r.metrics.transactions.WithLabelValues("ignored").Inc()
			continue
		case w == nil && (r.confirmed.Has(txid) || r.node.MempoolTx(txid) != nil), w != nil && slices.Contains(w.announcers, p):
			continue
		case w == nil:
			r.wanted[txid] = &want{[]*peer{p}, time.Now()}
			q[p] = append(q[p], txid)
		case p.kind == Inbound:
			w.announcers = append(w.announcers, p)
		default:
			w.announcers = slices.Insert(w.announcers, 1, p) // a crowd of strangers cannot keep it waiting
		}
		p.txs.announced++
	}
	q.send()
}

// passOver stops counting on a peer for these transactions.
func (r *relay) passOver(p *peer, txids []chainhash.Hash) {
	q := requests{}
	for _, txid := range txids {
		r.strike(p, txid, q)
	}
	q.send()
}

func (r *relay) strike(p *peer, txid chainhash.Hash, q requests) {
	w := r.wanted[txid]
	if w == nil {
		return
	}
	i := slices.Index(w.announcers, p)
	if i < 0 {
		return
	}
	p.txs.announced--
	if w.announcers = slices.Delete(w.announcers, i, i+1); len(w.announcers) == 0 {
		delete(r.wanted, txid)
	} else if i == 0 {
		w.asked, q[w.announcers[0]] = time.Now(), append(q[w.announcers[0]], txid)
	}
}

// forget is for a transaction that the node now has.
func (r *relay) forget(txid chainhash.Hash) {
	if w := r.wanted[txid]; w != nil {
		for _, p := range w.announcers {
			p.txs.announced--
		}
		delete(r.wanted, txid)
	}
}

func (r *relay) expireRequests(now time.Time) {
	q := requests{}
	for txid, w := range r.wanted {
		if now.Sub(w.asked) >= r.timing.tx {
			r.strike(w.announcers[0], txid, q)
		}
	}
	q.send()
}

func (r *relay) leave(p *peer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	q := requests{}
	for txid := range r.wanted {
		if p.txs.announced == 0 {
			break
		}
		r.strike(p, txid, q)
	}
	q.send()
	r.unhold(p, func(*held) bool { return true })
}
