package limit

import (
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"testing"
	"time"
)

func TestSlackIsPaidForUntilTheKernelHasSentIt(t *testing.T) {
	const size, burst = 16 << 20, 1 << 20
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	raw, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	l := ClientGate("--test", Reporter{Log: slog.New(slog.DiscardHandler)}).Listener(raw)
	defer l.Close()
	client, err := net.Dial("tcp", l.Addr().String())
	check(err)
	check(client.(*net.TCPConn).SetReadBuffer(SocketBytes))
	defer client.Close()
	server, err := l.Accept()
	check(err)
	defer server.Close()
	budget := NewBudget(size, nil)
	account, other := budget.Open(Owner{}), budget.Open(Owner{})
	var slack Slack
	slack.Open(server.LocalAddr(), account)
	check(slack.conn.SetWriteBuffer(4 * burst))
	// fill writes until the kernel takes no more.
	fill := func() (written int64) {
		for err := error(nil); !errors.Is(err, os.ErrDeadlineExceeded); {
			var n int
			check(server.SetWriteDeadline(time.Now().Add(50 * time.Millisecond)))
			n, err = server.Write(make([]byte, 16<<10))
			written += int64(n)
		}
		return written
	}

	check(other.Keep(size / spareDivisor))
	if slack.Widen(burst); budget.Used() != size/spareDivisor {
		t.Fatalf("a budget with nothing to spare holds %d bytes", budget.Used())
	}
	written := fill()
	bounded := unsent(slack.conn)
	other.Close()
	slack.Widen(burst)
	written += fill()
	if slack.Settle(); unsent(slack.conn) <= max(bounded, SocketBytes) || budget.Used() != burst {
		t.Fatalf("the kernel holds %d bytes, after %d without slack, and the budget %d", unsent(slack.conn), bounded, budget.Used())
	}
	_, err = io.CopyN(io.Discard, client, written)
	check(err)
	if slack.Settle(); budget.Used() != 0 {
		t.Errorf("the budget holds %d bytes once all is read", budget.Used())
	}

	// A burst that is never read is paid for until its connection is closed, and is then gone.
	slack.Widen(2 * burst)
	written = fill()
	if borrowed := slack.Settle(); borrowed != 2*burst {
		t.Fatalf("%d bytes are still borrowed", borrowed)
	}
	check(server.Close())
	slack.AwaitSent()
	if read, err := io.Copy(io.Discard, client); err == nil {
		t.Errorf("the kernel kept the burst, and sent %d bytes of %d", read, written)
	}
}
