package httpserver

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/satcast/satcast/edge-gateway/internal/event"
)

const (
	pingInterval = 30 * time.Second
	// maxUnansweredPings drops a client that has sent nothing, not even a pong, for 120 seconds.
	maxUnansweredPings = 3
	// libraryBuffer replaces net/http's two 4 KB buffers. It holds any control frame whole.
	libraryBuffer = 256
	readsPerTurn  = 32
)

// opcode is the first byte of an unfragmented frame (RFC 6455, section 5.2).
type opcode byte

const (
	opText opcode = 0x81
	opPing opcode = 0x89
	opPong opcode = 0x8A
)

func appendFrame(b []byte, op opcode, payload []byte) []byte {
	switch n := len(payload); {
	case n < 126:
		b = append(b, byte(op), byte(n))
	case n <= math.MaxUint16:
		b = binary.BigEndian.AppendUint16(append(b, byte(op), 126), uint16(n))
	default:
		b = binary.BigEndian.AppendUint64(append(b, byte(op), 127), uint64(n))
	}
	return append(b, payload...)
}

// socket is a WebSocket's connection, shared with the library. The library does the handshake,
// reads, and closes. Frames with events are written here, because the library writes one at a time.
type socket struct {
	net.Conn
	gatherer

	// These belong to the reader.
	early        []byte // what net/http had read past the request
	pingInterval time.Duration
	unanswered   int
	reads        int
	yield        func() // called every readsPerTurn, if it is set

	mu      sync.Mutex // held over a write
	closing bool       // the close frame has been written, and nothing may follow it
}

// upgrader hands the library a socket in place of the connection.
type upgrader struct {
	http.ResponseWriter
	socket *socket
}

func (u upgrader) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(u.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	s := u.socket
	s.Conn, s.early, s.write = conn, bytes.Clone(early), s.writeFrames
	_ = s.SetReadDeadline(time.Now().Add(s.pingInterval)) // fails only once closed, which reads report
	return s, bufio.NewReadWriter(bufio.NewReaderSize(s, libraryBuffer), bufio.NewWriterSize(s, libraryBuffer)), nil
}

// Read also sends the pings: its deadline is their clock, so they need no goroutine.
func (s *socket) Read(p []byte) (int, error) {
	if len(s.early) > 0 {
		n := copy(p, s.early)
		s.early = s.early[n:]
		return n, nil
	}
	for {
		n, err := s.Conn.Read(p)
		if n > 0 {
			s.unanswered = 0
			s.reads++
			if s.reads%readsPerTurn == 0 && s.yield != nil {
				s.yield()
			}
			return n, nil
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) || s.unanswered == maxUnansweredPings {
			return 0, err
		}
		s.unanswered++
		if err := errors.Join(s.control(opPing, nil), s.SetReadDeadline(time.Now().Add(s.pingInterval))); err != nil {
			return 0, err
		}
	}
}

// Write is the library's, and so can only be a close frame.
func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closing = true
	_ = s.SetWriteDeadline(time.Now().Add(farewellTimeout)) // as above
	return s.Conn.Write(p)
}

func (s *socket) writeFrames(b []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing {
		return net.ErrClosed
	}
	_ = s.SetWriteDeadline(time.Now().Add(writeTimeout)) // as above
	_, err := s.Conn.Write(b)
	if err != nil {
		_ = s.Close() // a frame may have been cut short, so not even a close frame can follow
	}
	return err
}

func (s *socket) control(op opcode, payload []byte) error {
	return s.writeFrames(appendFrame(nil, op, payload))
}

func (s *socket) Send(e *event.Event) error {
	b := s.buffer()
	*b = appendFrame(*b, opText, e.JSON())
	return s.spill()
}
