package greedy

import (
	"bytes"
	"cmp"
	"context"
	"io"

	"golang.org/x/net/http2"
	health "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/satcast/satcast/integration/internal/probe"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

func (a *actor) idleOnRPC(ctx context.Context)     { a.idle(ctx, a.scaled(1000), a.RPC, "") }
func (a *actor) idleOnMetrics(ctx context.Context) { a.idle(ctx, a.scaled(1000), a.Metrics, "") }

// holdConnections finishes HTTP/2's handshake, and makes no call.
func (a *actor) holdConnections(ctx context.Context) {
	const settings, settingsAck = "\x00\x00\x00\x04\x00\x00\x00\x00\x00", "\x00\x00\x00\x04\x01\x00\x00\x00\x00"
	a.idle(ctx, a.scaled(2000), a.GRPC, http2.ClientPreface+settings+settingsAck)
}

// idle holds connections that say no more than a greeting. It cannot tell those that the server has
// accepted from those in the kernel's queue.
func (a *actor) idle(ctx context.Context, n int, addr, greeting string) {
	a.persist(ctx, n, func(ctx context.Context) error {
		conn, err := dial(ctx, "tcp", addr)
		if err != nil {
			return err
		}
		context.AfterFunc(ctx, func() { conn.Close() })
		if _, err := io.WriteString(conn, greeting); err != nil {
			return err
		}
		a.act()
		defer a.hold()()
		_, err = io.Copy(io.Discard, conn)
		return cmp.Or(err, io.EOF)
	})
}

// holdStreams takes as many as it can on both listeners, with the firehose muted.
func (a *actor) holdStreams(ctx context.Context) {
	const each = 1500
	together(2, func(i int) {
		if i == 0 {
			a.holdCalls(ctx, a.scaled(each), pb.NodeEventStream_Subscribe_FullMethodName, frame(&pb.SubscribeRequest{Categories: probe.Muted}))
		} else {
			a.persist(ctx, a.scaled(each), a.holdWebSocket)
		}
	})
}

func (a *actor) holdWebSocket(ctx context.Context) error {
	ws, err := a.dialWebSocket(ctx, true)
	if err != nil {
		return err
	}
	defer ws.CloseNow() //nolint:errcheck // it fails only if it is closed already
	a.act()
	defer a.hold()()
	for err == nil {
		_, _, err = ws.Read(ctx) // which answers pings
	}
	return err
}

func (a *actor) holdHealthCalls(ctx context.Context) {
	a.holdCalls(ctx, a.scaled(1000), health.Health_Watch_FullMethodName, frame(&health.HealthCheckRequest{}))
}

// holdCalls keeps about n calls open, several to a connection.
func (a *actor) holdCalls(ctx context.Context, n int, method string, request []byte) {
	perConnection := min(n, 10)
	a.persist(ctx, n/perConnection, func(ctx context.Context) error {
		ctx, disconnect := context.WithCancelCause(ctx)
		defer disconnect(nil)
		conn, err := a.connect(ctx, wideWindow)
		if err != nil {
			return err
		}
		a.persist(ctx, perConnection, func(ctx context.Context) error {
			if err := conn.Err(); err != nil {
				disconnect(err)
				return err
			}
			c, err := a.call(ctx, conn, method, bytes.NewReader(request))
			if err != nil {
				return err
			}
			a.act()
			defer a.hold()()
			return c.drain()
		})
		return context.Cause(ctx)
	})
}
