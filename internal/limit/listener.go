package limit

import (
	"container/list"
	"fmt"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satcast/satcast/internal/wake"
)

const (
	// Up to maxRefusals connections over the cap stay open, for refusalTime, to be told why they get
	// nothing. Any more are closed at once, so that their clients do not wait in the kernel's queue.
	maxRefusals = 32
	refusalTime = 3 * time.Second

	// lobbyBytes is how much an unclaimed connection may be charged.
	lobbyBytes = 256 << 10
)

// Gate limits a listener's connections.
//
// A connection is in the lobby until its server has claimed it for a client that has authenticated, and
// again after that. Anyone can fill the lobby, so a newcomer takes the place of whoever has been there
// longest. If all of them are new, it waits.
type Gate struct {
	// Lobby is how many connections may be unclaimed, and LobbyOption the flag of the listener.
	Lobby       int
	LobbyOption string
	// Grace is how long a connection may be there before it can lose its place.
	Grace time.Duration
	// Max caps all the connections, unless it is 0. MaxOption is its flag.
	Max       int
	MaxOption string
	// Authenticates says that clients need credentials. Unclaimed connections then give way at Max too.
	Authenticates bool
	Reporter
}

// Listener applies the gate. If it has a Max, its server must ask Refusal before it serves anything on a connection.
func (g Gate) Listener(l net.Listener) net.Listener {
	gated := &listener{Listener: l, gate: g, closed: make(chan struct{}), left: make(chan struct{}, 1)}
	gated.crowded = g.Complaint(g.LobbyOption, fmt.Sprintf("%d connections that have not authenticated, or are idle", g.Lobby))
	if g.Max != 0 {
		gated.full = g.Complaint(g.MaxOption, fmt.Sprintf("%d connections", g.Max))
	}
	return gated
}

// localAddr names a connection. The address is what reaches a handler through TLS, net/http and gRPC alike.
type localAddr struct {
	net.Addr
	conn *conn
}

// LocalAddr returns that of a request's connection.
func LocalAddr(r *http.Request) net.Addr {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	return local
}

// Refusal says why the connection with this local address must not be served, or returns nil.
func Refusal(local net.Addr) error {
	if a, ok := local.(localAddr); ok {
		return a.conn.refusal
	}
	return nil
}

// Claim takes the connection with this local address out of the lobby, until the result is called.
func Claim(local net.Addr) (release func()) {
	a, ok := local.(localAddr)
	if !ok {
		return func() {}
	}
	a.conn.addClaims(1)
	return func() { a.conn.addClaims(-1) }
}

// Closed returns a channel that is closed with the connection that has this local address.
func Closed(local net.Addr) <-chan struct{} {
	if a, ok := local.(localAddr); ok {
		return a.conn.gone
	}
	return nil
}

// Charge counts memory that a server may have to hold for the connection with this local address, and
// whose end it cannot see. It reports false if the connection has used up what it may have while it is
// unclaimed. Such a connection is closed soon after, and a client that meant no harm connects again.
func Charge(local net.Addr, bytes int) bool {
	a, ok := local.(localAddr)
	if !ok {
		return true
	}
	c := a.conn
	c.listener.mu.Lock()
	defer c.listener.mu.Unlock()
	if c.charged > lobbyBytes {
		return false
	}
	if c.claims == 0 {
		c.charged += bytes
	}
	if c.charged > lobbyBytes {
		time.AfterFunc(refusalTime, func() { _ = c.Close() }) // its server may have closed it
	}
	return true
}

type listener struct {
	net.Listener
	gate          Gate
	full, crowded *Complaint
	closed        chan struct{}
	closing       sync.Once
	left          chan struct{} // signals that the lobby has shrunk

	mu               sync.Mutex
	served, refusing int
	lobby            list.List // of *conn, the longest there first
}

func (l *listener) Close() error {
	l.closing.Do(func() { close(l.closed) })
	return l.Listener.Close()
}

// Accept is for one goroutine.
func (l *listener) Accept() (net.Conn, error) {
	for {
		raw, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		boundBuffers(raw)
		l.makeRoom()
		if c := l.admit(raw); c != nil {
			return c, nil
		}
		_ = raw.Close() // nothing was written, so nothing can be lost
	}
}

// makeRoom returns once the lobby has a place, or the listener is closed.
func (l *listener) makeRoom() {
	for {
		l.mu.Lock()
		crowded, full := l.lobby.Len() >= l.gate.Lobby, l.gate.Authenticates && l.gate.Max != 0 && l.served >= l.gate.Max
		var oldest *conn
		var wait time.Duration
		if first := l.lobby.Front(); first != nil && (crowded || full) {
			oldest = first.Value.(*conn)
			wait = l.gate.Grace - time.Since(oldest.since)
		}
		l.mu.Unlock()
		if oldest == nil {
			return
		}
		if wait <= 0 {
			_ = l.crowded.Raise() // there is nobody to tell: it has asked for nothing
			_ = oldest.Close()    // its server may have closed it
			continue
		}
		select {
		case <-l.left:
		case <-time.After(wait):
		case <-l.closed:
			return
		}
	}
}

// admit returns nil for a connection that there is no room even to refuse.
func (l *listener) admit(raw net.Conn) *conn {
	c := &conn{Conn: raw, listener: l, gone: make(chan struct{})}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.gate.Max == 0 || l.served < l.gate.Max {
		l.served++
		c.updateLobby()
		return c
	}
	c.refusal = l.full.Raise()
	if l.refusing == maxRefusals {
		return nil
	}
	l.refusing++
	time.AfterFunc(refusalTime, func() { _ = c.Close() }) // its server may have closed it
	return c
}

type conn struct {
	net.Conn
	listener *listener
	refusal  error
	gone     chan struct{}
	widened  atomic.Bool // it has had Slack

	// These are guarded by listener.mu.
	claims, charged int
	closed          bool
	inLobby         *list.Element
	since           time.Time // when it entered the lobby
}

func (c *conn) LocalAddr() net.Addr { return localAddr{c.Conn.LocalAddr(), c} }

// NetConn returns the connection beneath, as that of crypto/tls does.
func (c *conn) NetConn() net.Conn { return c.Conn }

func (c *conn) addClaims(n int) {
	c.listener.mu.Lock()
	defer c.listener.mu.Unlock()
	c.claims += n
	c.updateLobby()
}

func (c *conn) updateLobby() {
	l := c.listener
	switch belongs := c.claims == 0 && !c.closed && c.refusal == nil; {
	case belongs && c.inLobby == nil:
		c.inLobby, c.since = l.lobby.PushBack(c), time.Now()
	case !belongs && c.inLobby != nil:
		l.lobby.Remove(c.inLobby)
		c.inLobby = nil
		wake.Up(l.left)
	}
}

func (c *conn) Close() error {
	l := c.listener
	l.mu.Lock()
	switch {
	case c.closed:
	case c.refusal != nil:
		l.refusing--
	default:
		l.served--
	}
	if !c.closed {
		close(c.gone)
	}
	c.closed = true
	c.updateLobby()
	l.mu.Unlock()
	c.dropBurst()
	return c.Conn.Close()
}
