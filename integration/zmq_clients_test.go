package integration

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lightninglabs/gozmq"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
)

// debianPython is the interpreter that python3-zmq belongs to, whichever is first on the PATH.
const debianPython = "/usr/bin/python3"

type zmqMessage struct {
	topic   string
	body    []byte
	counter uint32
}

// String is the line that zmq_subscriber.py prints.
func (m zmqMessage) String() string {
	return fmt.Sprintf("%s %x %d\n", m.topic, sha256.Sum256(m.body), m.counter)
}

// lndClient is a subscriber on gozmq, which speaks ZMTP 3.0. It reads only when told to.
type lndClient struct {
	conn *gozmq.Conn
	got  []zmqMessage
}

func dialLND(t *testing.T, addr string, prefixes ...string) *lndClient {
	t.Helper()
	conn, err := gozmq.Subscribe(addr, prefixes, probe.Patience)
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	return &lndClient{conn: conn}
}

// until reads as far as the next message of a topic, and returns it.
func (c *lndClient) until(t *testing.T, topic string) zmqMessage {
	t.Helper()
	defer time.AfterFunc(probe.Patience, func() { c.conn.Close() }).Stop()
	for {
		parts, err := c.conn.Receive(nil)
		if err != nil || len(parts) != 3 || len(parts[2]) != 4 {
			t.Fatalf("waiting for %s: %.40q, %v", topic, parts, err)
		}
		m := zmqMessage{string(parts[0]), parts[1], binary.LittleEndian.Uint32(parts[2])}
		if c.got = append(c.got, m); m.topic == topic {
			return m
		}
	}
}

// missed adds up the gaps in the counters of what it has read.
func (c *lndClient) missed() (total uint32) {
	last := map[string]uint32{}
	for _, m := range c.got {
		if previous, ok := last[m.topic]; ok {
			total += m.counter - previous - 1
		}
		last[m.topic] = m.counter
	}
	return total
}

// startLibzmq starts a subscriber to everything, or returns nil if python3-zmq is missing.
func startLibzmq(t *testing.T, addr string) *cluster.Process {
	t.Helper()
	if exec.Command(debianPython, "-c", "import zmq").Run() != nil {
		return nil
	}
	script, err := filepath.Abs("testdata/zmq_subscriber.py")
	check(t, err)
	return cluster.StartOther(t, debianPython, nil, script, addr)
}

// expectFromLibzmq checks that the subscriber got this run of messages, on one connection.
func expectFromLibzmq(t *testing.T, p *cluster.Process, want []zmqMessage) {
	t.Run("libzmq", func(t *testing.T) {
		if p == nil {
			t.Skip("needs Debian's python3-zmq")
		}
		var lines strings.Builder
		for _, m := range want {
			lines.WriteString(m.String())
		}
		p.Await(t, "the last message", func() bool { return strings.Contains(p.Stdout(), want[len(want)-1].String()) })
		if got := p.Stdout(); !strings.Contains(got, lines.String()) || strings.Contains(got, "disconnected") {
			t.Errorf("got:\n%.3000s\nwant:\n%.3000s", got, &lines)
		}
	})
}

// awaitSubscriptions waits for n subscriptions besides that of libzmq, if it is running.
func awaitSubscriptions(t *testing.T, p *cluster.Publisher, family string, n int, libzmq *cluster.Process) {
	t.Helper()
	if libzmq != nil {
		n++
	}
	p.AwaitMetric(t, fmt.Sprintf("satcast_zmq_subscriptions{family=%q}", family), float64(n))
}

func zmqFlags(topics []string, address string) (flags []string) {
	for _, topic := range topics {
		flags = slices.Concat(flags, []string{"--zmqpub" + topic, address})
	}
	return flags
}
