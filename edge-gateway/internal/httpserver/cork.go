package httpserver

import (
	"crypto/tls"
	"errors"
	"net"
	"sync"

	"github.com/satcast/satcast/edge-gateway/internal/idle"
)

// tlsRecordBytes is the most that TLS puts in a record. It makes a system call for each.
const tlsRecordBytes = 16 << 10

// writeAtOnce writes to a connection in one system call, even through TLS.
func writeAtOnce(conn net.Conn, b []byte) error {
	secure, ok := conn.(*tls.Conn)
	if len(b) == 0 {
		return nil
	}
	if !ok || len(b) <= tlsRecordBytes || len(b) > 2*gatherBytes { // a huge event is not worth holding twice
		_, err := conn.Write(b)
		return err
	}
	below := secure.NetConn().(*corkConn)
	below.cork()
	_, err := conn.Write(b)
	return errors.Join(err, below.uncork())
}

// abort closes a connection without a word from TLS, which would wait behind a write.
func abort(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	_ = conn.Close() // it can only be closed already
}

// corkListener goes beneath a TLS listener.
type corkListener struct{ net.Listener }

func (l corkListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &corkConn{Conn: conn}, nil
}

// corkConn holds back what is written between cork and uncork.
type corkConn struct {
	net.Conn
	mu   sync.Mutex // held over a write, since TLS also writes in answer to what it reads
	held *[]byte    // nil unless it is corked
}

func (c *corkConn) NetConn() net.Conn { return c.Conn }

func (c *corkConn) cork() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.held = gatherPool.Get().(*[]byte)
}

func (c *corkConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.held == nil {
		sent := sendNow(idle.Innermost(c.Conn), p)
		if sent == len(p) {
			return sent, nil
		}
		n, err := c.Conn.Write(p[sent:])
		return sent + n, err
	}
	*c.held = append(*c.held, p...)
	return len(p), nil
}

func (c *corkConn) uncork() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err := c.Conn.Write(*c.held)
	recycle(c.held)
	c.held = nil
	return err
}
