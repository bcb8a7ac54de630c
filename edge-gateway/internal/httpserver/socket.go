package httpserver

import (
	"crypto/tls"
	"encoding/binary"
	"errors"
	"math"
	"net"
	"os"
	"sync"
	"time"

	"github.com/gobwas/ws"

	"github.com/satcast/satcast/edge-gateway/internal/event"
	"github.com/satcast/satcast/edge-gateway/internal/idle"
)

const (
	pingInterval = 30 * time.Second
	// maxUnansweredPings drops a client that has sent nothing, not even a pong, for 120 seconds.
	maxUnansweredPings = 3
	// linger is how long a reader waits for a further frame before it takes the socket for idle.
	linger = 10 * time.Millisecond
	// deadlineStep is how stale a write's deadline may be. Setting one costs a tenth of a small write.
	deadlineStep = time.Second
)

// appendFrame appends an unfragmented frame (RFC 6455, section 5.2).
func appendFrame(b []byte, op ws.OpCode, payload []byte) []byte {
	const final = 0x80
	switch first, n := final|byte(op), len(payload); {
	case n < 126:
		b = append(b, first, byte(n))
	case n <= math.MaxUint16:
		b = binary.BigEndian.AppendUint16(append(b, first, 126), uint16(n))
	default:
		b = binary.BigEndian.AppendUint64(append(b, first, 127), uint64(n))
	}
	return append(b, payload...)
}

// socket is a WebSocket's connection. It holds no buffer while it is idle.
type socket struct {
	conn net.Conn
	// out is where frames are written: conn, or without TLS the connection at its bottom.
	out   net.Conn
	spool *spool
	gatherer

	// These belong to the reader.
	unread       []byte // what net/http, or quiet, has taken from conn
	head         [ws.MaxHeaderSize]byte
	pingInterval time.Duration
	nextPing     time.Time
	unanswered   int

	mu          sync.Mutex // held over a write
	deadlineSet time.Time
	closing     bool // the close frame has been written, and nothing may follow it
}

// open is given what has been read of conn already.
func (s *socket) open(conn net.Conn, unread []byte, pingEvery time.Duration) {
	s.conn, s.out, s.unread, s.to = conn, conn, unread, s
	if _, secure := conn.(*tls.Conn); !secure {
		s.out = idle.Innermost(conn)
	}
	s.pingInterval, s.nextPing = pingEvery, time.Now().Add(pingEvery)
}

// Read also sends the pings: its deadline is their clock, so they need no goroutine.
func (s *socket) Read(p []byte) (n int, err error) {
	if len(s.unread) > 0 {
		n = copy(p, s.unread)
		s.unread = s.unread[n:]
	}
	for n == 0 && err == nil && len(p) > 0 {
		n, err = s.readBy(s.nextPing, p)
	}
	return n, err
}

// quiet reports whether the client has had nothing to say for a moment. If so, TLS holds no whole record either.
func (s *socket) quiet() (bool, error) {
	if len(s.unread) > 0 {
		return false, nil
	}
	n, err := s.readBy(time.Now().Add(linger), s.head[:])
	s.unread = s.head[:n]
	return n == 0, err
}

// readBy reads nothing if the deadline passes. It then sends a ping, if one is due.
func (s *socket) readBy(deadline time.Time, p []byte) (int, error) {
	_ = s.conn.SetReadDeadline(deadline) // fails only once closed, which the read reports
	n, err := s.conn.Read(p)
	switch {
	case n > 0:
		s.unanswered = 0
		return n, nil
	case !errors.Is(err, os.ErrDeadlineExceeded):
		return 0, err
	case time.Now().Before(s.nextPing):
		return 0, nil
	case s.unanswered == maxUnansweredPings:
		return 0, err
	}
	err = s.control(ws.OpPing, nil)
	s.unanswered, s.nextPing = s.unanswered+1, time.Now().Add(s.pingInterval)
	return 0, err
}

func (s *socket) Send(e *event.Event) error {
	b := s.buffer()
	*b = appendText(*b, e)
	return s.spill()
}

func (s *socket) SendRun(run *event.Run) error {
	return s.sendRun(run, event.WebSocket, appendText, s.writeShared)
}

func appendText(b []byte, e *event.Event) []byte { return appendFrame(b, ws.OpText, e.JSON()) }

func (s *socket) control(op ws.OpCode, payload []byte) error {
	return s.write(appendFrame(nil, op, payload))
}

func (s *socket) write(b []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing {
		return net.ErrClosed
	}
	if b = b[sendNow(s.out, b):]; len(b) == 0 {
		return nil
	}
	s.allowWriting()
	return s.writeLocked(b)
}

// writeShared is for bytes that never change.
func (s *socket) writeShared(b []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing {
		return net.ErrClosed
	}
	s.allowWriting()
	return s.writeLocked(b[s.spool.send(s.out, b):])
}

func (s *socket) allowWriting() {
	if time.Since(s.deadlineSet) > deadlineStep {
		s.deadlineSet = time.Now()
		_ = s.conn.SetWriteDeadline(s.deadlineSet.Add(writeTimeout)) // as above
	}
}

func (s *socket) writeClose(payload []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.conn.SetWriteDeadline(time.Now().Add(farewellTimeout)) // as above
	_ = s.writeLocked(appendFrame(nil, ws.OpClose, payload))     // a failure closes the socket, which the reader sees
	s.closing = true
}

func (s *socket) writeLocked(b []byte) error {
	err := writeAtOnce(s.out, b)
	if err != nil {
		abort(s.conn) // a frame may have been cut short, so not even a close frame can follow
	}
	return err
}
