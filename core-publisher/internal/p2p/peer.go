package p2p

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/core-publisher/internal/p2p/recent"
)

const (
	// A peer is dropped when more jobs than this wait to be written to it, or they name more hashes.
	maxJobs, maxQueuedHashes = 8192, 3 * wire.MaxInvPerMsg
	// invBatch is the most that Core puts in one getdata.
	invBatch = 1000
	maxKnown = 2500
)

// Kind is how a connection came about, in Core's words.
type Kind string

// The kinds of connection.
const (
	Inbound   Kind = "inbound"
	Automatic Kind = "outbound-full-relay"
	Manual    Kind = "manual"
)

// cause is why a connection ended. It labels a metric.
type cause string

const (
	closed       cause = "closed"
	badHandshake cause = "handshake"
	rubbish      cause = "rubbish"
	badHeaders   cause = "invalid_headers"
	badBlock     cause = "invalid_block"
	badTx        cause = "invalid_transaction"
	otherChain   cause = "other_chain"
	stalled      cause = "stalled"
	notReading   cause = "not_reading"
	exchanged    cause = "exchanged"
	byOperator   cause = "operator"
)

// ending is a cause with its detail.
type ending struct {
	why cause
	err error
}

func (e ending) Error() string { return fmt.Sprintf("%s: %.400s", e.why, e.err) }

// peer is one connection. Its fields above the atomic ones do not change after the handshake.
type peer struct {
	net     *Network
	id      int64
	kind    Kind
	name    string // as it was dialled, or else its address
	addr    netip.AddrPort
	conn    net.Conn
	in      *bufio.Reader
	log     *slog.Logger
	opened  time.Time
	version *wire.MsgVersion
	skew    time.Duration // of its clock
	noBan   bool          // it is on the whitelist
	lane    *lane

	alive context.Context // ends with an ending, or with the network
	end   context.CancelCauseFunc

	jobs         chan job
	queuedHashes atomic.Int64

	wantsHeaders         atomic.Bool
	feeFilter            atomic.Int64
	sent, received       atomic.Int64 // bytes
	lastSend, lastRecv   atomic.Int64 // Unix seconds
	pingNonce            atomic.Uint64
	pingSent, pingResult atomic.Int64 // nanoseconds since opened; the last round trip
	// These wait for its lane's next turn.
	owedOwn, owedMempool atomic.Bool

	knownMu sync.Mutex
	known   recent.Set // transactions that it need not be told of

	asks   asks           // belongs to its reader
	resume chainhash.Hash // belongs to its writer: the last block of a full answer to getblocks
	chain  peerChain      // under the syncer's lock
	txs    peerTxs        // under the relay's lock
}

// job writes to a peer. An answer is made only when its turn comes, so a peer that asks for much
// and reads little costs no more than its questions.
type job struct {
	hashes int
	write  func() error
}

func (n *Network) newPeer(ctx context.Context, conn net.Conn, kind Kind, name string) *peer {
	p := &peer{
		net: n, id: n.lastID.Add(1), kind: kind, name: name, addr: addrOf(conn.RemoteAddr()), conn: conn,
		in: bufio.NewReader(conn), opened: time.Now(), known: recent.Set{Size: maxKnown},
	}
	p.noBan = n.whitelist.has(kind, p.addr.Addr())
	p.log = n.cfg.Log.With("peer", p.id, "address", name, "kind", kind)
	p.alive, p.end = context.WithCancelCause(ctx)
	return p
}

// drop ends the connection. It never blocks, and only the first cause counts.
func (p *peer) drop(why cause, err error) { p.end(ending{why, err}) }

func (p *peer) dropped() bool { return p.alive.Err() != nil }

// chosen reports whether the operator named it.
func (p *peer) chosen() bool { return p.kind == Manual || p.noBan }

func (p *peer) offers(service wire.ServiceFlag) bool { return p.version.HasService(service) }

// queue never blocks.
func (p *peer) queue(hashes int, write func() error) {
	if p.queuedHashes.Add(int64(hashes)) <= maxQueuedHashes {
		select {
		case p.jobs <- job{hashes, write}:
			return
		default:
		}
	}
	p.drop(notReading, errors.New("too much is waiting to be sent to it"))
}

// send queues a small message.
func (p *peer) send(msg wire.Message) { p.queue(0, func() error { return p.write(msg) }) }

func (p *peer) sendInv(list []*wire.InvVect) {
	for batch := range slices.Chunk(list, invBatch) {
		p.queue(len(batch), func() error { return p.write(&wire.MsgInv{InvList: batch}) })
	}
}

func (p *peer) sendGetData(list []*wire.InvVect) {
	for batch := range slices.Chunk(list, invBatch) {
		p.queue(len(batch), func() error { return p.write(&wire.MsgGetData{InvList: batch}) })
	}
}

// learn notes that the peer has a transaction, and reports whether that is news.
func (p *peer) learn(txid chainhash.Hash) bool {
	p.knownMu.Lock()
	defer p.knownMu.Unlock()
	if p.known.Has(txid) {
		return false
	}
	p.known.Add(txid)
	return true
}

func (p *peer) writeLoop() {
	ticker := time.NewTicker(p.net.timing.poll)
	defer ticker.Stop()
	err := p.ping()
	for err == nil {
		select {
		case <-p.alive.Done():
			return
		case <-ticker.C:
			err = p.ping()
		case j := <-p.jobs:
			err = j.write()
			p.queuedHashes.Add(-int64(j.hashes))
		}
	}
	p.drop(closed, err)
}

func (p *peer) ping() error {
	nonce := rand.Uint64()
	p.pingSent.Store(int64(time.Since(p.opened)))
	p.pingNonce.Store(nonce)
	return p.write(wire.NewMsgPing(nonce))
}

func (p *peer) onPong(msg *wire.MsgPong) {
	if msg.Nonce != 0 && p.pingNonce.CompareAndSwap(msg.Nonce, 0) {
		p.pingResult.Store(int64(time.Since(p.opened)) - p.pingSent.Load())
	}
}
