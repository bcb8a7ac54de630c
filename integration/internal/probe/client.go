// Package probe is a test client for satd.events.v1. It shares only the generated protobuf code
// with the server, and shows every transport as the same events.
package probe

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"syscall"
	"testing"
	"time"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// Patience is how long a test waits for anything. Only a failing test waits that long.
const Patience = 60 * time.Second

// Transport is a way to open a stream.
type Transport string

// The transports.
const (
	Watch     Transport = "Watch"
	Subscribe Transport = "Subscribe"
	WebSocket Transport = "WebSocket"
	SSE       Transport = "SSE"
)

// Category masks.
const (
	Mempool    uint32 = 1
	Chain      uint32 = 2
	Heartbeats uint32 = 4
	Tweaks     uint32 = 8
	Status     uint32 = 16
	Muted      uint32 = 32 // No category has this bit, and a mask of 0 would mean the default.
)

// Endpoint is where a gateway listens, as HOST:PORT.
type Endpoint struct{ GRPC, HTTP string }

// Client says how to connect. Each of its streams has a connection of its own.
type Client struct {
	Transport Transport
	// Legacy acts as satd's SDKs do: it knows no field from 1000 up, keeps only a cursor's four
	// numbers, and sends their keepalive pings.
	Legacy bool
	// Narrow keeps the buffers on the way small, so that the gateway soon notices when it stops reading.
	Narrow bool
	Token  string
	// Session and Attempt name the stream, unless they are empty.
	Session, Attempt string
	TLS              *tls.Config
	Header           http.Header // gRPC sends it as metadata.
}

// Request says what to stream.
type Request struct {
	Categories uint32
	From       *pb.Cursor
	SinceSeq   uint64       // For Subscribe.
	Query      string       // More parameters for WebSocket and SSE, already escaped.
	Tweaks     TweakOptions // For Subscribe.
}

// TweakOptions are a SubscribeRequest's options for tweaks.
type TweakOptions struct {
	DustLimit                                 uint64
	TweaksOnly, Mempool, Outputs, UnspentOnly bool
}

func (c Client) String() string {
	if c.Legacy {
		return "legacy " + string(c.Transport)
	}
	return string(c.Transport)
}

// CanWatch reports whether the transport carries control messages and matches.
func (c Client) CanWatch() bool { return c.Transport == Watch || c.Transport == WebSocket }

func (c Client) usesJSON() bool { return c.Transport == WebSocket || c.Transport == SSE }

// conn is one transport's stream. Ending the context that it was dialled with unblocks it.
type conn interface {
	recv() (*pb.NodeEvent, error)
	close()
}

// controlConn is a conn that can watch.
type controlConn interface {
	send(*pb.SubscribeControl) error
}

// Open returns a live stream, which is closed when the test ends.
func (c Client) Open(t testing.TB, at Endpoint, req Request) *Stream {
	t.Helper()
	s, err := c.Dial(t, at, req)
	if err != nil {
		t.Fatalf("%s: open: %v", c, err)
	}
	return s
}

// Dial is Open for a test that expects a refusal.
func (c Client) Dial(t testing.TB, at Endpoint, req Request) (*Stream, error) {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	s := &Stream{Client: c, cancel: cancel}
	defer s.deadline().Stop()
	var err error
	if s.conn, err = c.dial(ctx, at, req); err != nil {
		cancel()
		return nil, err
	}
	t.Cleanup(s.Close)
	if c.Transport == Watch {
		s.request(t, req)
	}
	return s, nil
}

func (c Client) dial(ctx context.Context, at Endpoint, req Request) (conn, error) {
	if c.Legacy && req.From != nil {
		req.From = withoutAdditions(req.From)
	}
	switch c.Transport {
	case WebSocket:
		return c.dialWebSocket(ctx, at.HTTP, req)
	case SSE:
		return c.dialSSE(ctx, at.HTTP, req)
	default:
		return c.dialGRPC(ctx, at.GRPC, req)
	}
}

// request asks by control messages for what the other transports take at open.
func (s *Stream) request(t testing.TB, req Request) {
	t.Helper()
	if req.Categories != 0 {
		s.Send(t, &pb.SetCategories{Categories: req.Categories})
	}
	if req.Categories == 0 && req.From == nil {
		return
	}
	// Without a cursor this is refused, at no cost, which still shows that the mask is in force.
	s.Send(t, &pb.SetCursor{Cursor: req.From})
	events := s.Until(t, func(e *pb.NodeEvent) bool { return e.GetSetCursorResult() != nil })
	if result := events[len(events)-1].GetSetCursorResult(); req.From != nil && result.GetAccepted() == nil {
		t.Fatalf("%s: cursor %v: %v", s, req.From, result)
	}
}

func (c Client) dialTCP(ctx context.Context, addr string) (net.Conn, error) {
	var d net.Dialer
	if c.Narrow {
		d.Control = narrow
	}
	return d.DialContext(ctx, "tcp", addr)
}

// narrow also lowers the segment size, from which the server's kernel sizes its send buffer:
// on loopback that would be megabytes.
func narrow(_, _ string, raw syscall.RawConn) error {
	var buffer, segment error
	err := raw.Control(func(fd uintptr) {
		buffer = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF, 16<<10)
		segment = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_MAXSEG, 512)
	})
	return errors.Join(err, buffer, segment)
}
