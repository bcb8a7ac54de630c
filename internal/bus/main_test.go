package bus_test

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/testkit/bustest"
)

const megabyte = 1 << 20

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func dial(t *testing.T, addr net.Addr, token string) *bus.Conn {
	t.Helper()
	conn, err := bus.Dial(bus.ClientConfig{Bus: []string{"nats://" + addr.String()}, BusToken: token}, bustest.Quiet)
	bustest.Check(t, err)
	t.Cleanup(conn.Close)
	return conn
}

// dialFragile connects through a proxy. Calling cut breaks the connection, which may be made again.
func dialFragile(t *testing.T, b *bustest.Bus) (conn *bus.Conn, cut func()) {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	bustest.Check(t, err)
	cuts := make(chan struct{})
	bustest.Go(t, func(ctx context.Context) {
		context.AfterFunc(ctx, func() { l.Close() })
		for {
			client, err := l.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", b.Server.Addr().String())
			if err != nil {
				t.Error(err)
				return
			}
			var copies sync.WaitGroup
			ended := make(chan struct{}, 2)
			copies.Go(func() { _, _ = io.Copy(client, server); ended <- struct{}{} })
			copies.Go(func() { _, _ = io.Copy(server, client); ended <- struct{}{} })
			select {
			case <-cuts:
			case <-ended:
			case <-ctx.Done():
			}
			client.Close()
			server.Close()
			copies.Wait()
		}
	})
	conn = dial(t, l.Addr(), "")
	bustest.Await(t, "the connection", func() bool { return conn.Ready() == nil })
	return conn, func() { cuts <- struct{}{} }
}
