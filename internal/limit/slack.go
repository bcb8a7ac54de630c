package limit

import (
	"net"
	"sync"
)

const (
	// Slack is given only while no more than one part in spareDivisor of the budget is held, so that it is never what
	// another client lacks.
	spareDivisor = 4
	maxSlack     = 4 << 20
)

// Slack lets the kernel take a whole burst for a connection, beyond SocketBytes, while the budget has memory to spare.
// Otherwise the writer would be woken for each part that the client reads, which doubles its cost. It is safe for
// concurrent use. The zero Slack gives none.
type Slack struct {
	mu       sync.Mutex
	conn     *net.TCPConn
	account  *Account
	borrowed int64
}

// Open is for the connection with this local address. Closing the account returns what is borrowed.
func (s *Slack) Open(local net.Addr, account *Account) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if a, ok := local.(localAddr); ok && canSeeUnsent {
		s.conn, _ = a.conn.Conn.(*net.TCPConn)
		s.account = account
	}
}

// Widen comes before a burst of about that size.
func (s *Slack) Widen(bytes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if bytes = min(bytes, maxSlack-s.borrowed); s.conn != nil && s.account.borrowSpare(bytes) {
		s.borrowed += bytes
		boundUnsent(s.conn, SocketBytes+int(s.borrowed))
	}
}

// Settle ends the slack, and returns its memory once the kernel has sent enough. It is called now and then.
func (s *Slack) Settle() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.borrowed == 0 {
		return
	}
	if boundUnsent(s.conn, SocketBytes); unsent(s.conn) <= SocketBytes {
		s.account.Return(s.borrowed)
		s.borrowed = 0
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
