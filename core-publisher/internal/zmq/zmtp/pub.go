package zmtp

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// acceptPause is the wait after a failed accept, which usually means no free file descriptor.
const acceptPause = 100 * time.Millisecond

// Limits bound what a Pub's peers can cost.
type Limits struct {
	// HighWater is how many messages are kept for a stalled subscriber. Zero leaves only QueueBytes.
	HighWater uint32
	// QueueBytes bounds any subscriber's queue, but for a single larger message.
	QueueBytes int
	// Stall is how long a connection may take no byte before its subscriber counts as stalled.
	Stall time.Duration
	// Handshake is how long a new peer has to become a subscriber.
	Handshake time.Duration
	// Frame is the largest frame that a peer may send, in bytes.
	Frame uint32
	// Subscriptions is how many prefixes one peer may have.
	Subscriptions int
	// Peers is how many connections there may be.
	Peers int
	// Full, if set, is called for each connection that comes when there are that many.
	Full func()
}

// DefaultLimits has libzmq's high-water mark, and room in a queue for several full blocks.
func DefaultLimits() Limits {
	return Limits{
		HighWater: 1000, QueueBytes: 64 << 20, Stall: 2 * time.Second,
		Handshake: 10 * time.Second, Frame: 4096, Subscriptions: 64, Peers: 256,
	}
}

// Stats are running totals, which several sockets may share.
type Stats struct {
	Peers         atomic.Int64 // connected now
	Subscriptions atomic.Int64 // in effect now
	Dropped       atomic.Int64 // messages, once for each subscriber that lost one
	Refused       atomic.Int64 // peers cut off for breaking the protocol or a limit
}

// Pub is a PUB socket. It is safe for concurrent use, and no peer can make a caller wait.
type Pub struct {
	listener net.Listener
	limits   Limits
	stats    *Stats
	log      *slog.Logger

	mu    sync.Mutex    // taken before a subscriber's or a queue's, and never held over a write
	peers []*subscriber // oldest first
}

// NewPub makes a socket of a listener, which it takes over.
func NewPub(l net.Listener, limits Limits, stats *Stats, log *slog.Logger) *Pub {
	return &Pub{listener: l, limits: limits, stats: stats, log: log}
}

// Addr returns where the socket is bound.
func (p *Pub) Addr() net.Addr { return p.listener.Addr() }

// Close stops listening, which ends Serve.
func (p *Pub) Close() error {
	if err := p.listener.Close(); !errors.Is(err, net.ErrClosed) {
		return err
	}
	return nil
}

// Serve accepts subscribers until ctx ends, and returns once it has disconnected them all.
// What they had queued is discarded.
func (p *Pub) Serve(ctx context.Context) {
	var peers sync.WaitGroup
	defer peers.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	peers.Go(func() {
		<-ctx.Done()
		p.listener.Close()
	})
	defer p.disconnectAll()
	for {
		conn, err := p.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			p.log.Warn("cannot accept a ZMQ peer", "error", err)
			time.Sleep(acceptPause)
			continue
		}
		if s := newSubscriber(conn, &p.limits, p.stats); p.admit(s) {
			peers.Go(func() { p.host(s) })
		} else {
			conn.Close()
		}
	}
}

// admit makes room, if it must, at the cost of the oldest peer that is still in its handshake.
// Otherwise connections that say nothing could keep every subscriber out.
func (p *Pub) admit(s *subscriber) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.peers) >= p.limits.Peers {
		p.stats.Refused.Add(1)
		if p.limits.Full != nil {
			p.limits.Full()
		}
		i := slices.IndexFunc(p.peers, func(s *subscriber) bool { return !s.greeted.Load() })
		if i < 0 {
			return false
		}
		p.peers[i].conn.Close()
		p.peers = slices.Delete(p.peers, i, i+1)
	}
	p.peers = append(p.peers, s)
	return true
}

func (p *Pub) host(s *subscriber) {
	p.stats.Peers.Add(1)
	defer p.stats.Peers.Add(-1)
	err := s.serve()
	if errors.Is(err, ErrProtocol) {
		p.stats.Refused.Add(1)
	}
	p.log.Debug("a ZMQ peer left", "peer", s.conn.RemoteAddr(), "cause", err)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.peers = slices.DeleteFunc(p.peers, func(peer *subscriber) bool { return peer == s })
}

func (p *Pub) disconnectAll() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.peers {
		s.conn.Close()
	}
}

// Wants says whether anybody would get a message with this first part.
func (p *Pub) Wants(topic []byte) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.ContainsFunc(p.peers, func(s *subscriber) bool { return s.wants(topic) })
}

// Send queues a message, once, for each subscriber that has a prefix of its first part.
func (p *Pub) Send(m *Message) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, s := range p.peers {
		if s.wants(m.first) {
			s.queue.push(m)
		}
	}
}
