package bus_test

import (
	"net"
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

func dialThroughProxy(t *testing.T, b *bustest.Bus) (*bus.Conn, *proxy) {
	t.Helper()
	link := startProxy(t, b.Server.Addr())
	conn := dial(t, link.addr, "")
	bustest.Await(t, "the connection", func() bool { return conn.Ready() == nil })
	return conn, link
}
