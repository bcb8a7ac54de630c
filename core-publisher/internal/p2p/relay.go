package p2p

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/btcsuite/btcd/blockchain"
	"github.com/btcsuite/btcd/btcutil/v2"
	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/p2p/recent"
)

const (
	maxRejected, maxConfirmed = 25_000, 25_000
	// maxOwn bounds the transactions that are rebroadcast. A new one then replaces the oldest.
	maxOwn = 10_000
)

// relay passes transactions between the mempool and the peers.
type relay struct {
	*Network
	news news
	wake signal

	lastTick, lastRebroadcast time.Time // belong to run

	ownMu sync.Mutex
	own   []chainhash.Hash // sent by RPC, oldest first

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
	r.lastRebroadcast = time.Now()
	r.repeat(ctx, r.wake, func(now time.Time) {
		d := r.news.take()
		if r.Progress().Initial {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.sendFilters(btcutil.MaxSatoshi)
			return
		}
		r.announce(d)
		if now.Sub(r.lastRebroadcast) >= r.timing.rebroadcast {
			r.lastRebroadcast = now
			r.offer(r.unconfirmedOwn(), r.peers()...)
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
		r.want(p, txidsOf(msg.InvList))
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
func (r *relay) absorb(d digest) {
	if d.moved {
		r.rejected.Clear() // a lock time may have passed
	}
	if d.disconnected {
		r.confirmed.Clear()
	}
	arrived := make(map[chainhash.Hash]bool, len(d.entered)+len(d.confirmed))
	for _, e := range d.entered {
		arrived[e.Tx.ID] = true
	}
	for _, txid := range d.confirmed {
		arrived[txid] = true
		r.confirmed.Add(txid)
	}
	for txid := range arrived {
		r.forget(txid)
	}
	if all := d.disconnected || d.overflowed; all || len(arrived) > 0 {
		r.retryHeld(arrived, all)
	}
}

func (r *relay) announce(d digest) {
	rates := make([]int64, len(d.entered))
	for i, e := range d.entered {
		weight := blockchain.GetTransactionWeight(btcutil.NewTx(e.Tx.Msg))
		rates[i] = e.Fee * 1000 / ((weight + blockchain.WitnessScaleFactor - 1) / blockchain.WitnessScaleFactor)
	}
	for _, p := range r.peers() {
		var txids []chainhash.Hash
		for i, e := range d.entered {
			if p.takes(rates[i]) && p.learn(e.Tx.ID) {
				txids = append(txids, e.Tx.ID)
			}
		}
		p.sendInv(inventory(wire.InvTypeTx, txids...))
	}
}

func (p *peer) takes(feeRate int64) bool {
	return !p.version.DisableRelayTx && feeRate >= p.feeFilter.Load()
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
		r.offer(r.unconfirmedOwn(), p)
	}
}

// Broadcast has a transaction of the mempool announced again, to each new peer and to all from
// time to time, for as long as it stays there.
func (n *Network) Broadcast(txid chainhash.Hash) {
	r := n.relay
	r.ownMu.Lock()
	again := slices.Contains(r.own, txid)
	if !again {
		r.own = append(r.own[max(0, len(r.own)+1-maxOwn):], txid)
	}
	r.ownMu.Unlock()
	if rate, ok := n.node.FeeRate(txid); ok && again {
		r.offer([]pricedTx{{txid, rate}}, n.peers()...)
	}
}

type pricedTx struct {
	id      chainhash.Hash
	feeRate int64
}

// unconfirmedOwn forgets the own transactions that have left the mempool, and returns the rest.
func (r *relay) unconfirmedOwn() (txs []pricedTx) {
	r.ownMu.Lock()
	own := slices.Clone(r.own)
	r.ownMu.Unlock()
	gone := map[chainhash.Hash]bool{}
	for _, txid := range own {
		if rate, ok := r.node.FeeRate(txid); ok {
			txs = append(txs, pricedTx{txid, rate})
		} else {
			gone[txid] = true
		}
	}
	r.ownMu.Lock()
	defer r.ownMu.Unlock()
	r.own = slices.DeleteFunc(r.own, func(txid chainhash.Hash) bool { return gone[txid] })
	return txs
}

// offer announces transactions even to peers that have heard of them, and may have let them go.
func (r *relay) offer(txs []pricedTx, to ...*peer) {
	for _, p := range to {
		var txids []chainhash.Hash
		for _, tx := range txs {
			if p.takes(tx.feeRate) {
				txids = append(txids, tx.id)
			}
		}
		p.sendInv(inventory(wire.InvTypeTx, txids...))
	}
}
