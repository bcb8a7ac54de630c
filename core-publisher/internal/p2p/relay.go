package p2p

import (
	"context"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/p2p/recent"
)

const maxRejected, maxConfirmed = 25_000, 25_000

// relay brings the peers' transactions to the mempool. The announcer tells of what enters it.
type relay struct {
	*Network
	news news
	wake signal

	lastTick, nextRebroadcast time.Time // belong to run

	mu        sync.Mutex
	wanted    map[chainhash.Hash]*want
	confirmed recent.Set // by txid
	// rejected is by wtxid, and is consulted only once a transaction has come. A copy stripped of
	// its witness has its txid for a wtxid, so it must never keep an announcement from being followed.
	rejected recent.Set
}

// peerTxs is a peer's part in the relay.
type peerTxs struct {
	announced int // how many of wanted name it
	held      []*held
	greeted   bool
	filter    int64 // the fee rate that it was last told
}

func newRelay(n *Network) *relay {
	return &relay{
		Network: n, wake: newSignal(), wanted: map[chainhash.Hash]*want{},
		confirmed: recent.Set{Size: maxConfirmed}, rejected: recent.Set{Size: maxRejected},
	}
}

func (r *relay) run(ctx context.Context) {
	r.scheduleRebroadcast()
	r.repeat(ctx, r.wake, func(now time.Time) {
		d := r.news.take()
		if r.Progress().Initial {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.sendFilters(btcutil.MaxSatoshi)
			return
		}
		if now.After(r.nextRebroadcast) {
			r.scheduleRebroadcast()
			r.own.forget(func(txid chainhash.Hash) bool { return r.node.MempoolEntry(txid) == nil })
			r.offerOwn(r.peers()...)
		}

		r.mu.Lock()
		defer r.mu.Unlock()
		r.absorb(d)
		r.sendFilters(r.node.MinFeeRate())
		r.greet()
		if now.Sub(r.lastTick) >= r.timing.tick {
			r.lastTick = now
			r.expireRequests(now)
			r.expireHeld(now)
		}
	})
}

// handle takes what a peer says about transactions.
func (r *relay) handle(p *peer, msg wire.Message) {
	if ping, ok := msg.(*wire.MsgPing); ok {
		p.send(wire.NewMsgPong(ping.Nonce)) // from here, it shows that what came before is handled
		return
	}
	// Without the latest coins, every transaction would look like an orphan.
	if r.Progress().Initial || !p.offers(wire.SFNodeWitness) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch msg := msg.(type) {
	case *wire.MsgInv:
		txids := txidsOf(msg.InvList)
		r.own.noteHolder(p, txids...)
		r.want(p, txids)
	case *wire.MsgNotFound:
		r.passOver(p, txidsOf(msg.InvList))
	case *wire.MsgTx:
		r.onTx(p, btcutil.NewTx(msg))
	}
}

func txidsOf(list []*wire.InvVect) (txids []chainhash.Hash) {
	for _, item := range list {
		if isTx(item) {
			txids = append(txids, item.Hash)
		}
	}
	return txids
}

// absorb forgets what the node's steps have made stale, and tries the orphans that they may help.
func (r *relay) absorb(latest summary) {
	if latest.tipMoved {
		r.rejected.Clear() // a lock time may have passed
	}
	if latest.disconnected {
		r.confirmed.Clear()
	}
	arrived := make(map[chainhash.Hash]bool, len(latest.entered)+len(latest.confirmed))
	for _, txid := range latest.entered {
		arrived[txid] = true
	}
	for _, txid := range latest.confirmed {
		arrived[txid] = true
		r.confirmed.Add(txid)
	}
	for txid := range arrived {
		r.forget(txid)
	}
	if all := latest.disconnected || latest.overflowed; all || len(arrived) > 0 {
		r.retryHeld(arrived, all)
	}
}

// sendFilters tells peers the least fee rate that is worth announcing. A rise can wait until it
// is large. A fall cannot, since what a peer holds back is never seen.
func (r *relay) sendFilters(rate int64) {
	for _, p := range r.peers() {
		if told := p.txs.filter; rate < told || rate > told+told/4 {
			p.txs.filter = rate
			p.send(wire.NewMsgFeeFilter(rate))
		}
	}
}

// greet exchanges with new peers what each side has missed.
func (r *relay) greet() {
	for _, p := range r.peers() {
		if p.txs.greeted {
			continue
		}
		p.txs.greeted = true
		// Any other peer would hang up on this question.
		if p.offers(wire.SFNodeBloom) || strings.HasPrefix(p.version.UserAgent, agentPrefix) {
			p.send(wire.NewMsgMemPool())
		}
		r.offerOwn(p)
	}
}

// scheduleRebroadcast keeps no rhythm, by which a peer could tell a repeat from news.
func (r *relay) scheduleRebroadcast() {
	r.nextRebroadcast = time.Now().Add(r.timing.rebroadcast + rand.N(r.timing.rebroadcast/2))
}

// offerOwn adds the own transactions to each peer's next batch.
func (r *relay) offerOwn(to ...*peer) {
	for _, p := range to {
		p.owedOwn.Store(true)
	}
	r.announcer.wake.raise()
}
