package bus_test

import (
	"net"
	"strings"
	"testing"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/testkit/bustest"
)

func TestServerNamesWhyItCannotListen(t *testing.T) {
	t.Parallel()
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	bustest.Check(t, err)
	defer busy.Close()
	for addr, cause := range map[string]string{
		busy.Addr().String(): "address already in use",
		"127.0.0.1":          "missing port",
		"127.0.0.1:65536":    "up to 65535",
	} {
		server, err := bus.StartServer(bus.ServerConfig{Addr: addr, Dir: t.TempDir(), LogBytes: megabyte, Log: bustest.Quiet})
		if err == nil {
			server.Close()
		}
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", addr, err, cause)
		}
	}
}
