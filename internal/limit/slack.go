package limit

import (
	"net"
	"sync"
	"time"
)

const (
	// Slack is given only while no more than one part in spareDivisor of the budget is held, so that it is never what
	// another client lacks.
	spareDivisor = 4
	maxSlack     = 4 << 20
	slackPoll    = 250 * time.Millisecond
)

// Slack lets the kernel take a whole burst for a connection, beyond SocketBytes, while the budget has memory to spare.
// Otherwise the writer would be woken for each part that the client reads, which doubles its cost. It is safe for
// concurrent use. The zero Slack gives none.
type Slack struct {
	mu       sync.Mutex
	conn     *net.TCPConn
	gated    *conn
	account  *Account
	borrowed int64
}

// Open is for the connection with this local address. Closing the account returns what is borrowed.
func (s *Slack) Open(local net.Addr, account *Account) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a, ok := local.(localAddr); ok && canSeeUnsent {
		s.conn, _ = a.conn.Conn.(*net.TCPConn)
		s.gated, s.account = a.conn, account
	}
}

// Widen comes before a burst of about that size.
func (s *Slack) Widen(bytes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if bytes = min(bytes, maxSlack-s.borrowed); s.conn != nil && s.account.borrowSpare(bytes) {
		s.borrowed += bytes
		s.gated.widened.Store(true)
		boundUnsent(s.conn, SocketBytes+int(s.borrowed))
	}
}

// Settle ends the slack, and returns its memory once the kernel has sent enough. It is called now and then, and last
// before the account is closed. Closing the connection frees what is then still borrowed, and whoever leaves it open
// must go on paying for that until AwaitSent returns.
func (s *Slack) Settle() (borrowed int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.borrowed == 0 {
		return 0
	}
	if boundUnsent(s.conn, SocketBytes); unsent(s.conn) <= SocketBytes {
		s.account.Return(s.borrowed)
		s.borrowed = 0
	}
	return s.borrowed
}

// AwaitSent returns once the kernel has sent the burst, or the connection is closed.
func (s *Slack) AwaitSent() {
	for s.Settle() > 0 {
		time.Sleep(slackPoll)
	}
}

// dropBurst makes closing a connection discard a burst that has not been sent. Nobody would be paying for it.
func (c *conn) dropBurst() {
	if tcp, ok := c.Conn.(*net.TCPConn); ok && c.widened.Load() && unsent(tcp) > 2*SocketBytes {
		_ = tcp.SetLinger(0) // it fails only once closed
	}
}

func (a *Account) borrowSpare(bytes int64) bool {
	b := a.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if a.closed || total(&b.all)+bytes > b.size/spareDivisor {
		return false
	}
	a.add(0, bytes)
	return true
}
