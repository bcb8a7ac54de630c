package zmtp

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience is how long a failing test waits.
const patience = 20 * time.Second

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, what string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !ok(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting for", what)
		}
	}
}

func awaitCount(t *testing.T, count *atomic.Int64, want int64) {
	t.Helper()
	await(t, "a count", func() bool { return count.Load() == want })
}

// serve starts a socket whose deadlines never pass, unless change says so.
func serve(t *testing.T, change func(*Limits)) *Pub {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	limits := DefaultLimits()
	limits.Stall, limits.Handshake = time.Hour, time.Hour
	if change != nil {
		change(&limits)
	}
	p := NewPub(l, limits, &Stats{}, slog.New(slog.DiscardHandler))
	var served sync.WaitGroup
	served.Go(func() { p.Serve(t.Context()) })
	t.Cleanup(func() {
		served.Wait()
		check(t, p.Close())
		if peers, subscriptions := p.stats.Peers.Load(), p.stats.Subscriptions.Load(); peers != 0 || subscriptions != 0 {
			t.Errorf("%d peers and %d subscriptions remain", peers, subscriptions)
		}
	})
	return p
}

type peer struct {
	t *testing.T
	net.Conn
	*Reader
}

func dial(t *testing.T, p *Pub) *peer {
	conn, err := net.Dial("tcp", p.Addr().String())
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	check(t, conn.SetDeadline(time.Now().Add(patience)))
	return &peer{t: t, Conn: conn}
}

// join returns a peer whose subscriptions are in effect.
func join(t *testing.T, p *Pub, prefixes ...string) (c *peer) {
	c = dial(t, p)
	var err error
	c.Reader, err = Handshake(c.Conn, SUB, 1<<20)
	check(t, err)
	for _, prefix := range prefixes {
		c.say(Subscribe.Encode([]byte(prefix)))
	}
	c.sync()
	return c
}

func (c *peer) say(frames ...[]byte) {
	for _, frame := range frames {
		_, err := c.Write(frame)
		check(c.t, err)
	}
}

// sync waits until the socket has acted on all that the peer said. No message may be on its way.
func (c *peer) sync() {
	c.t.Helper()
	c.say(Ping.Encode([]byte("\x00\x00sync")))
	if frame, err := c.Next(); err != nil || frame.Command != Pong || string(frame.Body) != "sync" {
		c.t.Fatalf("got %+v, %v; want a PONG", frame, err)
	}
}

func (c *peer) receive() (parts [][]byte) {
	c.t.Helper()
	for more := true; more; {
		frame, err := c.Next()
		check(c.t, err)
		parts, more = append(parts, frame.Body), frame.More
	}
	return parts
}

// hears sends a message on each topic, and checks which of them arrive.
func (c *peer) hears(p *Pub, topics []string, want ...string) {
	c.t.Helper()
	for _, topic := range topics {
		p.Send(NewMessage([]byte(topic)))
	}
	for _, topic := range want {
		if got := c.receive(); string(got[0]) != topic {
			c.t.Fatalf("got %q, want %s", got, topic)
		}
	}
	c.sync()
}

func (c *peer) awaitHangUp() {
	c.t.Helper()
	if _, err := io.Copy(io.Discard, c.Conn); errors.Is(err, os.ErrDeadlineExceeded) {
		c.t.Fatal("the peer is still connected")
	}
}

func numbered(n, size int) *Message {
	return NewMessage([]byte("a"), make([]byte, size), binary.BigEndian.AppendUint32(nil, uint32(n)))
}

// number receives a whole numbered message.
func (c *peer) number(size int) int {
	c.t.Helper()
	parts := c.receive()
	if len(parts) != 3 || string(parts[0]) != "a" || len(parts[1]) != size {
		c.t.Fatalf("a message is broken: %.10q", parts)
	}
	return int(binary.BigEndian.Uint32(parts[2]))
}

func TestSubscriptions(t *testing.T) {
	short := func(kind string) func([]byte) []byte {
		return func(prefix []byte) []byte { return NewMessage(append([]byte(kind), prefix...)).Bytes() }
	}
	for version, form := range map[string]struct{ subscribe, cancel func([]byte) []byte }{
		"3.0": {short("\x01"), short("\x00")},
		"3.1": {Subscribe.Encode, Cancel.Encode},
	} {
		t.Run(version, func(t *testing.T) {
			p, topics := serve(t, nil), []string{"ra", "rawtx", "hashtx", "rawblock"}
			c := join(t, p)
			c.hears(p, topics)

			c.say(form.subscribe([]byte("raw")), form.subscribe([]byte("raw")), form.subscribe([]byte("rawblock")))
			c.sync()
			c.hears(p, topics, "rawtx", "rawblock")
			if !p.Wants([]byte("rawtx")) || p.Wants([]byte("hashtx")) {
				t.Error("Wants disagrees with Send")
			}

			c.say(form.cancel([]byte("raw")), form.cancel([]byte("never subscribed")))
			c.say(NewMessage([]byte("ignored"), []byte("\x01hash")).Bytes(), NewMessage(nil).Bytes(), Command("NEW").Encode(nil))
			c.sync()
			c.hears(p, topics, "rawblock")

			c.say(form.subscribe(nil))
			c.sync()
			c.hears(p, topics, topics...)
		})
	}
}

func TestBurstIsNotLostToTheHighWaterMark(t *testing.T) {
	const count, size = 10_000, 1000 // more than the kernel holds
	p := serve(t, func(l *Limits) { l.HighWater = 10 })
	c := join(t, p, "")
	for n := range count {
		p.Send(numbered(n, size))
	}
	for n := range count {
		if got := c.number(size); got != n {
			t.Fatalf("got message %d, want %d", got, n)
		}
	}
}

func TestStalledSubscriberLosesOnlyItsOwnMessages(t *testing.T) {
	const size = 100_000
	for name, change := range map[string]func(*Limits){
		"high-water mark": func(l *Limits) { l.HighWater, l.Stall, l.QueueBytes = 3, 10*time.Millisecond, 1<<30 },
		"bytes":           func(l *Limits) { l.QueueBytes = 3 * size },
	} {
		t.Run(name, func(t *testing.T) {
			p := serve(t, change)
			stalled, healthy, sent := join(t, p, ""), join(t, p, ""), 0
			for ; p.stats.Dropped.Load() == 0; sent++ {
				if p.Send(numbered(sent, size)); healthy.number(size) != sent || sent > 5000 {
					t.Fatalf("message %d was lost, or none ever is", sent)
				}
			}
			received := 1
			for stalled.number(size) != sent-1 {
				received++
			}
			if dropped := int(p.stats.Dropped.Load()); received+dropped != sent {
				t.Errorf("of %d messages, %d arrived and %d were counted as dropped", sent, received, dropped)
			}
		})
	}
}

func TestBadPeersAreCutOff(t *testing.T) {
	p := serve(t, func(l *Limits) { l.Subscriptions = 2 })
	healthy := join(t, p, "a", "b", "b")
	for _, says := range []string{hugeFrame, "\xff\xff", "\x04\x06\x04PING\x00", "\x00\x02\x01a\x00\x02\x01b\x00\x02\x01c"} {
		c := join(t, p)
		c.say([]byte(says))
		c.awaitHangUp()
		healthy.hears(p, []string{"a"}, "a")
	}
	awaitCount(t, &p.stats.Refused, 4)
	awaitCount(t, &p.stats.Subscriptions, 2)
}

func TestSilentPeersMakeRoomButSubscribersDoNot(t *testing.T) {
	p := serve(t, func(l *Limits) { l.Peers = 2 })
	first, silent := join(t, p, ""), dial(t, p)
	second := join(t, p, "b")
	silent.awaitHangUp()
	dial(t, p).awaitHangUp()
	first.hears(p, []string{"a"}, "a")

	first.Close()
	await(t, "a free place", func() bool { return !p.Wants([]byte("a")) })
	join(t, p)
	second.hears(p, []string{"b"}, "b")
}

func TestCloseEndsServe(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	p := NewPub(l, DefaultLimits(), &Stats{}, slog.New(slog.DiscardHandler))
	var served sync.WaitGroup
	served.Go(func() { p.Serve(context.Background()) })
	c := join(t, p, "")
	check(t, p.Close())
	c.awaitHangUp()
	served.Wait()
}
