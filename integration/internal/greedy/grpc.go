package greedy

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"strconv"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/integration/internal/probe"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// The clients speak gRPC over net/http, since grpc-go encodes each message anew, and has no window under 64 KiB.
const (
	// narrowWindow is all that a gateway can send ahead of a client that reads slowly, or not at all.
	narrowWindow = 1 << 10
	wideWindow   = 1 << 20

	frameHeader = 5
	// maxAnswer is more than any answer that a client acts on, and less than a match with its transaction.
	maxAnswer = 250
)

// frame returns a message as gRPC sends it.
func frame(m proto.Message) []byte {
	b, err := proto.MarshalOptions{}.MarshalAppend(make([]byte, frameHeader), m)
	if err != nil {
		panic(err) // Only a string that is not UTF-8 is refused.
	}
	binary.BigEndian.PutUint32(b[1:], uint32(len(b)-frameHeader))
	return b
}

func control(m proto.Message, requestID uint64) []byte { return frame(probe.Control(m, requestID)) }

// connect returns a connection that lasts as long as the context.
func (a *actor) connect(ctx context.Context, window int) (*http.ClientConn, error) {
	transport := &http.Transport{DialContext: dial, Protocols: new(http.Protocols), HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: window}}
	transport.Protocols.SetUnencryptedHTTP2(true)
	conn, err := transport.NewClientConn(ctx, "http", a.GRPC)
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Close() }) // The gateway may have closed it.
	}
	return conn, err
}

// call is one that the server has answered with headers. It lasts as long as its context.
type call struct {
	response *http.Response
	replies  *bufio.Reader
}

func (a *actor) call(ctx context.Context, conn *http.ClientConn, method string, frames io.Reader) (*call, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+a.GRPC+method, frames)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/grpc")
	request.Header.Set("Te", "trailers")
	if a.token != "" {
		request.Header.Set("Authorization", "Bearer "+a.token)
	}
	response, err := conn.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { response.Body.Close() })
	return &call{response, bufio.NewReader(response.Body)}, statusIn(response.Header)
}

// callAlone makes a call on a connection of its own.
func (a *actor) callAlone(ctx context.Context, window int, method string, frames io.Reader) (*call, error) {
	conn, err := a.connect(ctx, window)
	if err != nil {
		return nil, err
	}
	return a.call(ctx, conn, method, frames)
}

// watch opens a Watch stream, and mutes its firehose before it sends the controls.
func (a *actor) watch(ctx context.Context, window int, controls io.Reader) (*call, *upload, error) {
	u := newUpload(ctx, io.MultiReader(bytes.NewReader(control(&pb.SetCategories{Categories: probe.Muted}, 0)), controls))
	c, err := a.callAlone(ctx, window, pb.NodeEventStream_Watch_FullMethodName, u)
	return c, u, err
}

func statusIn(h http.Header) error {
	code, err := strconv.Atoi(cmp.Or(h.Get("Grpc-Status"), "0"))
	if err != nil {
		return err
	}
	return status.Error(codes.Code(code), h.Get("Grpc-Message"))
}

// ending returns why the call is over, given the error that reading it ended with.
func (c *call) ending(err error) error {
	return cmp.Or(statusIn(c.response.Trailer), err, io.EOF)
}

// drain discards the replies, and returns why they ended.
func (c *call) drain() error {
	_, err := io.Copy(io.Discard, c.replies)
	return c.ending(err)
}

// answer returns the next short event. It discards the longer ones before it undecoded.
func (c *call) answer() (*pb.NodeEvent, error) {
	for {
		header, err := c.replies.Peek(frameHeader)
		if err != nil {
			return nil, c.ending(err)
		}
		size := frameHeader + int(binary.BigEndian.Uint32(header[1:]))
		if size > maxAnswer {
			if _, err := c.replies.Discard(size); err != nil {
				return nil, c.ending(err)
			}
			continue
		}
		raw, e := make([]byte, size), &pb.NodeEvent{}
		if _, err := io.ReadFull(c.replies, raw); err != nil {
			return nil, c.ending(err)
		}
		return e, proto.Unmarshal(raw[frameHeader:], e)
	}
}

// upload is the sending side of a call that stays open. That lets a client which reads nothing notice a reset.
type upload struct {
	frames   io.Reader
	sent     chan struct{} // closed when the connection has taken all the frames
	markSent func()
	life     context.Context
	end      context.CancelFunc
}

func newUpload(ctx context.Context, frames io.Reader) *upload {
	ctx, end := context.WithCancel(ctx)
	sent := make(chan struct{})
	return &upload{frames, sent, sync.OnceFunc(func() { close(sent) }), ctx, end}
}

func (u *upload) Read(p []byte) (int, error) {
	if n, err := u.frames.Read(p); n > 0 || !errors.Is(err, io.EOF) {
		return n, nil
	}
	u.markSent()
	<-u.life.Done()
	return 0, io.EOF
}

// Close is how the transport says that the call is over.
func (u *upload) Close() error {
	u.end()
	return nil
}

// await reports whether all the frames were sent before the call ended.
func (u *upload) await() bool {
	select {
	case <-u.sent:
		return true
	case <-u.life.Done():
		return false
	}
}

// endless reads the same frames over and over.
type endless struct{ frames, rest []byte }

func (e *endless) Read(p []byte) (int, error) {
	if len(e.rest) == 0 {
		e.rest = e.frames
	}
	n := copy(p, e.rest)
	e.rest = e.rest[n:]
	return n, nil
}
