package integration

import (
	"errors"
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"golang.org/x/net/http2"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
)

// A gRPC server hangs up at the third ping that it finds too early. Using up two such strikes at
// once lets one interval, instead of three, show whether the pings of satd's SDKs count as strikes.
func TestPingsOfSatdClientsAreAllowed(t *testing.T) {
	_, gateway := cluster.Run(t, t.TempDir())
	conn, err := net.Dial("tcp", gateway.GRPC)
	check(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, http2.ClientPreface)
	check(t, err)
	framer := http2.NewFramer(conn, conn)
	check(t, framer.WriteSettings())

	for range 3 {
		check(t, framer.WritePing(false, [8]byte{}))
	}
	outcome := make(chan error, 1)
	go func() { outcome <- pingAfterInterval(conn, framer) }()
	t.Parallel() // The interval passes while this test waits for its turn.
	check(t, <-outcome)
}

func pingAfterInterval(conn net.Conn, framer *http2.Framer) error {
	time.Sleep(probe.LegacyPingInterval)
	if err := errors.Join(conn.SetDeadline(time.Now().Add(probe.Patience)), framer.WritePing(false, [8]byte{1})); err != nil {
		return err
	}
	// A GOAWAY would follow the ping's answer, and precede the answer to settings that are sent after that.
	for answered := false; ; {
		frame, err := framer.ReadFrame()
		switch f := frame.(type) {
		case *http2.GoAwayFrame:
			return fmt.Errorf("the gateway hung up: %s", f.DebugData())
		case *http2.PingFrame:
			if f.IsAck() && f.Data[0] == 1 {
				answered, err = true, framer.WriteSettings()
			}
		case *http2.SettingsFrame:
			if answered && f.IsAck() {
				return nil
			}
		}
		if err != nil {
			return err
		}
	}
}
