package zmq

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"go.uber.org/goleak"

	"github.com/satcast/satcast/core-publisher/internal/zmq/zmtp"
)

func TestMain(m *testing.M) {
	// The node's database leaves this one running for a second after it closes.
	goleak.VerifyTestMain(m, goleak.IgnoreTopFunction("github.com/syndtr/goleveldb/leveldb.(*DB).mpoolDrain"))
}

const (
	anyPort = "tcp://127.0.0.1:0"
	// patience is how long a failing test waits.
	patience = 30 * time.Second
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func coreFlags(address string) (flags []string) {
	for _, o := range new(Options).core() {
		flags = append(flags, fmt.Sprintf("--zmqpub%s=%s", o.topic, address))
	}
	return flags
}

func configure(t *testing.T, flags ...string) Config {
	cfg := Config{Initial: func() bool { return false }, Log: slog.New(slog.DiscardHandler)}
	_, err := kong.Must(&cfg.Options).Parse(flags)
	check(t, err)
	return cfg
}

func open(t *testing.T, cfg Config) *Publisher {
	p, err := Open(cfg)
	check(t, err)
	t.Cleanup(func() { check(t, p.Close()) })
	return p
}

// background runs a task until the test ends.
func background(t *testing.T, task func()) {
	var running sync.WaitGroup
	running.Go(task)
	t.Cleanup(running.Wait)
}

func start(t *testing.T, cfg Config) *Publisher {
	p := open(t, cfg)
	background(t, func() { _ = p.Run(t.Context()) })
	return p
}

// message has the form of the recordings of Core.
type message struct {
	Topic topic
	Body  string // hex
	Seq   uint32
}

type subscriber struct {
	t    *testing.T
	conn net.Conn
	in   *zmtp.Reader
}

func dial(t *testing.T, s *socket) net.Conn {
	conn, err := net.Dial(s.Addr().Network(), s.Addr().String())
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	check(t, conn.SetDeadline(time.Now().Add(patience)))
	return conn
}

// subscribe returns once a subscription to everything is in effect.
func subscribe(t *testing.T, s *socket) *subscriber {
	conn := dial(t, s)
	in, err := zmtp.Handshake(conn, zmtp.SUB, 8<<20)
	check(t, err)
	_, err = conn.Write(slices.Concat(zmtp.Subscribe.Encode(nil), zmtp.Ping.Encode([]byte{0, 0})))
	check(t, err)
	_, err = in.Next()
	check(t, err)
	return &subscriber{t, conn, in}
}

func (s *subscriber) next() message {
	s.t.Helper()
	var parts [3][]byte
	for i := range parts {
		frame, err := s.in.Next()
		check(s.t, err)
		if frame.More != (i < 2) || i == 2 && len(frame.Body) != 4 {
			s.t.Fatalf("part %d is %+v", i, frame)
		}
		parts[i] = frame.Body
	}
	return message{topic(parts[0]), hex.EncodeToString(parts[1]), binary.LittleEndian.Uint32(parts[2])}
}

func (s *subscriber) expect(want ...message) {
	s.t.Helper()
	for i, m := range want {
		if got := s.next(); got != m {
			s.t.Fatalf("message %d:\n got %.200v\nwant %.200v", i, got, m)
		}
	}
}

func await(t *testing.T, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !ok(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out")
		}
	}
}
