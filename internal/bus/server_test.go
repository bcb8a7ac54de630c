package bus_test

import (
	"net"
	"strings"
	"testing"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/bus/bustest"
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

func TestTokenGuardsTheBus(t *testing.T) {
	t.Parallel()
	server, err := bus.StartServer(bus.ServerConfig{Addr: "127.0.0.1:0", Token: "right", Dir: t.TempDir(), LogBytes: megabyte, Log: bustest.Quiet})
	bustest.Check(t, err)
	t.Cleanup(server.Close)

	inside, err := server.Connect()
	bustest.Check(t, err)
	defer inside.Close()
	bustest.Check(t, inside.Ready())
	bustest.Check(t, dial(t, server.Addr(), "right").Ready())
	for _, token := range []string{"", "wrong"} {
		conn := dial(t, server.Addr(), token)
		bustest.Await(t, "the refusal", func() bool {
			err := conn.Ready()
			if err == nil {
				t.Fatalf("admitted with the token %q", token)
			}
			return strings.Contains(strings.ToLower(err.Error()), "authorization")
		})
	}
}
