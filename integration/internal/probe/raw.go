package probe

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"

	"github.com/coder/websocket"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// Raw is a stream for a goroutine that may not fail a test. It returns errors, checks no order,
// hides no heartbeat and has no deadline.
type Raw struct {
	legacy bool
	conn   conn
}

// DialRaw opens a stream that lasts until ctx ends. The caller must also close it. Watch takes
// nothing from the request, so the caller sends those controls itself.
func (c Client) DialRaw(ctx context.Context, at Endpoint, req Request) (*Raw, error) {
	conn, err := c.dial(ctx, at, req)
	if err != nil {
		return nil, err
	}
	return &Raw{c.Legacy, conn}, nil
}

// Recv returns the next event, as this client would understand it.
func (r *Raw) Recv() (*pb.NodeEvent, error) {
	e, err := r.conn.recv()
	if err == nil && r.legacy {
		e = withoutAdditions(e)
	}
	return e, err
}

// Send sends a SubscribeControl, or a message that belongs in one, as this client would write it.
func (r *Raw) Send(m proto.Message) error {
	control := wrap[*pb.SubscribeControl](m)
	if r.legacy {
		control = withoutAdditions(control)
	}
	return r.conn.(controlConn).send(control)
}

// Close drops the connection.
func (r *Raw) Close() { r.conn.close() }

// Retryable reports whether a refusal or the end of a stream tells this client to try again:
// by its code, or by a connection that broke without one.
func (c Client) Retryable(err error) bool {
	if !c.usesJSON() {
		return status.Code(err) == codes.Unavailable || status.Code(err) == codes.Aborted
	}
	if refused, ok := errors.AsType[*HTTPError](err); ok {
		return refused.Status == http.StatusServiceUnavailable
	}
	if closed, ok := errors.AsType[websocket.CloseError](err); ok {
		return closed.Code == websocket.StatusServiceRestart || closed.Code == websocket.StatusTryAgainLater
	}
	_, broken := errors.AsType[net.Error](err)
	return broken || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
}
