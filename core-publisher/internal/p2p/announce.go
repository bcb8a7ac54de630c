package p2p

import (
	"bytes"
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/mempool"
	"github.com/satcast/satcast/core-publisher/internal/source"
)

// announcer tells peers of transactions in batches, at random moments, so that the first node to
// speak of one need not be where it started. It has a goroutine and a timer of its own: a turn that
// waited for some other event would tell when that came.
type announcer struct {
	*Network
	wake    signal
	inbound *lane

	inboxMu sync.Mutex
	inbox   batch

	mu sync.Mutex // guards the lanes
}

// batch is what waits to be announced. Each list keeps its first maxNews, and drops the rest.
type batch struct {
	entered []chainhash.Hash
	// again is for peers that have heard of these too.
	again []chainhash.Hash
	// newest is the mempool sequence of the last transaction to enter.
	newest uint64
}

func (b *batch) add(more batch) {
	b.entered = append(b.entered, more.entered[:min(len(more.entered), maxNews-len(b.entered))]...)
	b.again = append(b.again, more.again[:min(len(more.again), maxNews-len(b.again))]...)
	b.newest = max(b.newest, more.newest)
}

// lane is a timer, and what waits for it. Inbound peers share one, so that more connections, or a
// new one, learn nothing sooner. Any other peer has its own.
type lane struct {
	mean    time.Duration // between turns; zero is no wait
	next    time.Time
	waiting batch
	// shown is the newest as of the last turn. To the lane's peers, the mempool has nothing later.
	shown atomic.Uint64
}

// schedule draws the wait of a Poisson process, in which the time since the last turn says nothing
// about the next.
func (l *lane) schedule() {
	l.next = time.Now().Add(time.Duration(rand.ExpFloat64() * float64(l.mean)))
}

func (l *lane) shows(e *mempool.Entry) bool { return e != nil && e.Sequence <= l.shown.Load() }

func newAnnouncer(n *Network) *announcer {
	return &announcer{Network: n, wake: newSignal(), inbound: &lane{}}
}

// laneFor is for a peer that is about to join.
func (a *announcer) laneFor(p *peer) *lane {
	switch {
	case p.noBan:
		return &lane{}
	case p.kind == Inbound:
		return a.inbound
	}
	l := &lane{mean: a.timing.outboundTurn}
	l.schedule()
	return l
}

// step runs under the node's writer lock.
func (a *announcer) step(step source.Step) {
	var b batch
	for _, change := range step {
		if e, ok := change.(source.Entered); ok {
			b.entered, b.newest = append(b.entered, e.Tx.ID), e.Sequence
		}
	}
	a.post(b)
}

func (a *announcer) post(b batch) {
	a.inboxMu.Lock()
	defer a.inboxMu.Unlock()
	a.inbox.add(b)
	a.wake.raise()
}

func (a *announcer) take() (b batch) {
	a.inboxMu.Lock()
	defer a.inboxMu.Unlock()
	b, a.inbox = a.inbox, batch{newest: a.inbox.newest}
	return b
}

func (a *announcer) run(ctx context.Context) {
	a.post(batch{newest: a.node.Mempool().Sequence - 1}) // covers what entered before the first step
	a.mu.Lock()
	a.inbound.mean = a.timing.inboundTurn
	a.inbound.schedule()
	a.mu.Unlock()
	for {
		select {
		case <-ctx.Done():
			return
		case <-a.wake:
		case <-a.advance():
		}
	}
}

// advance hands the news to the lanes, and gives their turn to those that are due. What it returns
// fires when the next is, or is nil if none waits.
func (a *announcer) advance() <-chan time.Time {
	a.mu.Lock()
	defer a.mu.Unlock()
	fresh := a.take()
	if a.node.Download().Initial() {
		fresh.entered = nil
	}
	lanes := map[*lane][]*peer{a.inbound: nil}
	for _, p := range a.peers() {
		lanes[p.lane] = append(lanes[p.lane], p)
	}
	var next time.Time
	for l, peers := range lanes {
		if l.waiting.add(fresh); !time.Now().Before(l.next) {
			a.turn(l, peers)
			l.schedule()
		}
		if l.mean > 0 && (next.IsZero() || l.next.Before(next)) {
			next = l.next
		}
	}
	if next.IsZero() {
		return nil
	}
	return time.After(time.Until(next))
}

// turn sends a lane's peers all that has waited for it.
func (a *announcer) turn(l *lane, peers []*peer) {
	b := l.waiting
	l.waiting = batch{}
	l.shown.Store(b.newest)
	if len(peers) == 0 {
		return
	}
	entered, again := a.entries(l, b.entered), a.entries(l, b.again)
	for _, p := range peers {
		list := slices.DeleteFunc(slices.Clone(entered), func(e *mempool.Entry) bool { return !p.takes(e) || !p.learn(e.Tx.ID) })
		repeats := again
		if p.owedOwn.Swap(false) {
			repeats = slices.Concat(again, a.entries(l, a.own.owedTo(p)))
		}
		for _, e := range repeats {
			if p.takes(e) {
				list = append(list, e)
			}
		}
		p.sendInv(inventory(wire.InvTypeTx, announcementOrder(list)...))
		if p.owedMempool.Swap(false) {
			p.queue(0, func() error { return a.serveMempool(p) })
		}
	}
}

// entries leaves out what has left the mempool, and what must wait for the lane's next turn.
func (a *announcer) entries(l *lane, txids []chainhash.Hash) (list []*mempool.Entry) {
	for _, txid := range txids {
		if e := a.node.MempoolEntry(txid); l.shows(e) {
			list = append(list, e)
		}
	}
	return list
}

func feeRate(e *mempool.Entry) int64 { return e.Fee * 1000 / e.VSize }

func (p *peer) takes(e *mempool.Entry) bool {
	return !p.version.DisableRelayTx && feeRate(e) >= p.feeFilter.Load()
}

// announcementOrder lists each entry once, in an order that owes nothing to their arrival: by falling
// fee rate and then by txid, except that parents come before their children. It reorders entries.
func announcementOrder(entries []*mempool.Entry) (txids []chainhash.Hash) {
	slices.SortFunc(entries, func(a, b *mempool.Entry) int {
		return cmp.Or(cmp.Compare(feeRate(b), feeRate(a)), bytes.Compare(a.Tx.ID[:], b.Tx.ID[:]))
	})
	left := make(map[chainhash.Hash]*mempool.Entry, len(entries))
	for _, e := range entries {
		left[e.Tx.ID] = e
	}
	var list func(chainhash.Hash)
	list = func(txid chainhash.Hash) {
		if e := left[txid]; e != nil {
			delete(left, txid)
			for _, in := range e.Tx.Msg.TxIn {
				list(in.PreviousOutPoint.Hash)
			}
			txids = append(txids, txid)
		}
	}
	for _, e := range entries {
		list(e.Tx.ID)
	}
	return txids
}
