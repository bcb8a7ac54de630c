package p2p

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/btcsuite/btcd/wire/v2"
	"golang.org/x/sync/semaphore"

	"github.com/satcast/satcast/internal/version"
)

// UserAgent is what the node calls itself.
var UserAgent = agentPrefix + version.Satcast + "/"

const (
	// Services is what the node offers: every block, with witnesses.
	Services    = wire.SFNodeNetwork | wire.SFNodeWitness
	agentPrefix = "/satcast:"

	// minVersion has sendheaders and feefilter. Every node that knows segwit is past it.
	minVersion = int32(wire.FeeFilterVersion)

	// The reader waits when this much of what a peer said about transactions is not yet handled.
	maxBacklog, maxBacklogBytes = 4096, wire.MessageHeaderSize + wire.MaxProtocolMessageLength
)

// accept takes inbound peers. One that is banned, or finds no room, is closed at once.
func (n *Network) accept(ctx context.Context) {
	room := semaphore.NewWeighted(int64(int(n.cfg.MaxConnections) - n.dialer.target))
	for {
		conn, err := n.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			n.cfg.Log.Warn("cannot accept a peer", "error", err)
			select {
			case <-ctx.Done():
			case <-time.After(n.timing.tick):
			}
			continue
		}
		addr := addrOf(conn.RemoteAddr())
		if n.bans.Has(addr.Addr()) && !n.whitelist.has(Inbound, addr.Addr()) || !room.TryAcquire(1) {
			_ = conn.Close() // nothing was sent
			continue
		}
		n.workers.Go(func() {
			defer room.Release(1)
			_ = n.talk(n.newPeer(ctx, conn, Inbound, addr.String())) // a stranger's failure is no news
		})
	}
}

// talk runs a connection to its end. It returns an error if the handshake failed.
func (n *Network) talk(p *peer) error {
	var helpers sync.WaitGroup
	helpers.Go(func() {
		<-p.alive.Done()
		_ = p.conn.Close() // it only has to end reads and writes
	})
	err := n.handshake(p)
	if err != nil {
		// No ban: Core opens with an encrypted greeting, and tries again in the clear when dropped.
		p.drop(badHandshake, err)
	} else {
		n.converse(p, &helpers)
	}
	helpers.Wait()

	level := slog.LevelDebug
	if err == nil {
		n.leave(p)
		level = p.logLevel()
	}
	if end, ok := errors.AsType[ending](context.Cause(p.alive)); ok {
		n.metrics.disconnects.WithLabelValues(string(end.why)).Inc()
		p.log.Log(p.alive, level, "peer disconnected", "reason", end)
	}
	return err
}

// logLevel keeps strangers from filling the log.
func (p *peer) logLevel() slog.Level {
	if p.kind == Inbound {
		return slog.LevelDebug
	}
	return slog.LevelInfo
}

func (n *Network) handshake(p *peer) error {
	if err := p.conn.SetReadDeadline(time.Now().Add(n.timing.handshake)); err != nil {
		return err
	}
	own := &wire.MsgVersion{
		ProtocolVersion: int32(wire.ProtocolVersion), Services: Services, Timestamp: n.node.Now(),
		Nonce: n.nonce, UserAgent: UserAgent, LastBlock: int32(n.node.Tip().Height),
	}
	if p.kind != Inbound {
		if err := p.write(own); err != nil {
			return err
		}
	}
	msg, _, err := p.read(maxGreeting)
	if err != nil {
		return err
	}
	if p.version, _ = msg.(*wire.MsgVersion); p.version == nil {
		return errors.New("it did not begin with its version")
	}
	switch p.skew = p.version.Timestamp.Sub(n.node.Now()); {
	case p.version.Nonce == n.nonce:
		return errors.New("it is this node")
	case p.version.ProtocolVersion < minVersion:
		return fmt.Errorf("its protocol version %d is too old", p.version.ProtocolVersion)
	case p.kind == Automatic && !p.offers(Services):
		return fmt.Errorf("it offers only %s", p.version.Services)
	case p.kind == Inbound:
		if err := p.write(own); err != nil {
			return err
		}
	}
	err = p.write(wire.NewMsgVerAck())
	for err == nil {
		// Offers of features come first. None is taken up.
		if msg, _, err = p.read(maxGreeting); err == nil && msg != nil && msg.Command() == wire.CmdVerAck {
			break
		}
	}
	return err
}

// converse reads until the peer is dropped. What concerns transactions goes to a goroutine of its
// own: they can be slow to check, and the peer's next block must not wait behind them.
func (n *Network) converse(p *peer, helpers *sync.WaitGroup) {
	p.log.Log(p.alive, p.logLevel(), "peer connected", "agent", p.version.UserAgent, "height", p.version.LastBlock)
	p.jobs = make(chan job, maxJobs)
	p.send(wire.NewMsgSendHeaders())
	n.startGossip(p)
	n.join(p)
	if !p.chosen() && n.bans.Has(p.addr.Addr()) {
		p.drop(byOperator, errors.New("it was banned during its handshake"))
	}

	type waiting struct {
		msg  wire.Message
		size int64
	}
	backlog, room := make(chan waiting, maxBacklog), semaphore.NewWeighted(maxBacklogBytes)
	defer close(backlog)
	helpers.Go(p.writeLoop)
	helpers.Go(func() {
		for w := range backlog {
			if !p.dropped() {
				n.relay.handle(p, w.msg)
			}
			room.Release(w.size)
		}
	})
	for !p.dropped() {
		_ = p.conn.SetReadDeadline(time.Now().Add(n.timing.silence)) // if it is closed, read says so
		switch msg, size, err := p.read(wire.MaxProtocolMessageLength); {
		case errors.Is(err, errRubbish):
			n.punish(p, rubbish, err)
		case err != nil:
			p.drop(closed, err)
		case n.handle(p, msg, size) && room.Acquire(p.alive, int64(size)) == nil:
			backlog <- waiting{msg, int64(size)}
		}
	}
}

// handle acts on a message, and reports whether the relay must see it too.
func (n *Network) handle(p *peer, msg wire.Message, size int) (forRelay bool) {
	switch msg := msg.(type) {
	case *wire.MsgTx, *wire.MsgPing:
		return true
	case *wire.MsgInv:
		n.syncer.onInv(p, msg.InvList)
		return true
	case *wire.MsgNotFound:
		n.syncer.onNotFound(p, msg.InvList)
		return true
	case *wire.MsgHeaders:
		n.syncer.onHeaders(p, msg.Headers)
	case *wire.MsgBlock:
		n.syncer.onBlock(p, msg, size)
	case *wire.MsgPong:
		p.onPong(msg)
	case *wire.MsgSendHeaders:
		p.wantsHeaders.Store(true)
	case *wire.MsgFeeFilter:
		p.feeFilter.Store(max(0, msg.MinFee))
	case *wire.MsgAddr:
		n.onAddr(p, msg.AddrList)
	case *wire.MsgGetAddr:
		n.onGetAddr(p)
	case *wire.MsgGetHeaders:
		p.queue(len(msg.BlockLocatorHashes), func() error { return n.serveHeaders(p, msg) })
	case *wire.MsgGetBlocks:
		p.queue(len(msg.BlockLocatorHashes), func() error { return n.serveBlockHashes(p, msg) })
	case *wire.MsgGetData:
		p.queue(len(msg.InvList), func() error { return n.serveData(p, msg.InvList) })
	case *wire.MsgMemPool:
		if !p.asks.mempool {
			p.asks.mempool = true
			p.owedMempool.Store(true)
			n.announcer.wake.raise()
		}
	}
	return false
}
