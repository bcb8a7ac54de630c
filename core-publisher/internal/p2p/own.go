package p2p

import (
	"slices"
	"sync"

	"github.com/btcsuite/btcd/chainhash/v2"
)

// maxOwn bounds the transactions that are rebroadcast. A new one then replaces the oldest.
const maxOwn = 10_000

// reach is how far an own transaction is known to have got.
type reach uint8

const (
	nobody reach = iota
	anInboundPeer
	anOutboundPeer
)

func (p *peer) reach() reach {
	if p.kind == Inbound {
		return anInboundPeer
	}
	return anOutboundPeer
}

// ownTxs is the transactions that were sent by RPC.
type ownTxs struct {
	mu      sync.Mutex
	order   []chainhash.Hash // oldest first
	reached map[chainhash.Hash]reach
}

// Broadcast has a transaction of the mempool announced again, to new peers and from time to time,
// for as long as it stays there. Calling it again announces the transaction once more to all.
func (n *Network) Broadcast(txid chainhash.Hash) {
	if !n.own.add(txid) {
		n.announcer.post(batch{again: []chainhash.Hash{txid}})
	}
}

// add reports whether the transaction is new.
func (o *ownTxs) add(txid chainhash.Hash) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if _, held := o.reached[txid]; held {
		return false
	}
	if len(o.order) == maxOwn {
		delete(o.reached, o.order[0])
		o.order = o.order[1:]
	}
	o.order, o.reached[txid] = append(o.order, txid), nobody
	return true
}

// noteHolder is for a peer that has fetched or announced these transactions.
func (o *ownTxs) noteHolder(p *peer, txids ...chainhash.Hash) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, txid := range txids {
		if got, own := o.reached[txid]; own {
			o.reached[txid] = max(got, p.reach())
		}
	}
}

// owedTo returns those to announce to a peer again. A node repeats only its own transactions, so a
// repeat gives one away. Peers that the operator did not choose are therefore spared it once one of
// their kind has the transaction. Anyone can be an inbound peer, so those do not count for outbound ones.
func (o *ownTxs) owedTo(p *peer) []chainhash.Hash {
	o.mu.Lock()
	defer o.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(o.order), func(txid chainhash.Hash) bool { return !p.chosen() && o.reached[txid] >= p.reach() })
}

// forget calls gone without the lock.
func (o *ownTxs) forget(gone func(chainhash.Hash) bool) {
	o.mu.Lock()
	txids := slices.Clone(o.order)
	o.mu.Unlock()
	txids = slices.DeleteFunc(txids, func(txid chainhash.Hash) bool { return !gone(txid) })

	o.mu.Lock()
	defer o.mu.Unlock()
	for _, txid := range txids {
		delete(o.reached, txid)
	}
	o.order = slices.DeleteFunc(o.order, func(txid chainhash.Hash) bool {
		_, held := o.reached[txid]
		return !held
	})
}
