package zmtp

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// A PING holds a time to live, then a context for the PONG to repeat.
const (
	ttlSize        = 2
	ttlUnit        = 100 * time.Millisecond
	maxPingContext = 16
)

func pong(ping []byte) ([]byte, error) {
	if len(ping) < ttlSize {
		return nil, violation("a PING is cut off")
	}
	return Pong.Encode(ping[ttlSize:min(len(ping), ttlSize+maxPingContext)]), nil
}

// subscriber is one connection to a Pub.
type subscriber struct {
	conn    net.Conn
	limits  *Limits
	stats   *Stats
	queue   *queue
	greeted atomic.Bool // the handshake is over

	mu sync.Mutex
	// prefixes is a set, as in libzmq, whose SUB repeats a subscription but cancels it only once.
	prefixes [][]byte
}

func newSubscriber(conn net.Conn, limits *Limits, stats *Stats) *subscriber {
	return &subscriber{conn: conn, limits: limits, stats: stats, queue: newQueue(limits, stats)}
}

// serve returns why the connection ended. Closing the connection ends it.
func (s *subscriber) serve() error {
	defer s.conn.Close()
	if err := s.conn.SetDeadline(time.Now().Add(s.limits.Handshake)); err != nil {
		return err
	}
	r, err := Handshake(s.conn, PUB, s.limits.Frame)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return violation("no handshake within %s", s.limits.Handshake)
	} else if err != nil {
		return err
	}
	s.greeted.Store(true)

	g, ctx := errgroup.WithContext(context.Background())
	g.Go(func() error { return s.read(r) })
	g.Go(func() error { return s.write(ctx) })
	<-ctx.Done()
	s.conn.Close() // whichever failed, this stops the other
	err = g.Wait()
	s.stats.Subscriptions.Add(-int64(len(s.prefixes)))
	return err
}

// read ignores commands and messages that it does not know, as libzmq does.
func (s *subscriber) read(r *Reader) error {
	var deadline time.Time // a subscriber may be silent for ever, unless its PING promised more
	for midMessage := false; ; {
		if err := s.conn.SetReadDeadline(deadline); err != nil {
			return err
		}
		frame, err := r.Next()
		if err != nil {
			return err
		}
		deadline = time.Time{}
		switch frame.Command {
		case Subscribe:
			err = s.subscribe(frame.Body)
		case Cancel:
			s.cancel(frame.Body)
		case Ping:
			deadline, err = s.ping(frame.Body)
		case "":
			if !midMessage {
				err = s.message(frame.Body)
			}
			midMessage = frame.More
		}
		if err != nil {
			return err
		}
	}
}

// message reads version 3.0's form of SUBSCRIBE and CANCEL, which later peers may use too.
func (s *subscriber) message(body []byte) error {
	if prefix, ok := bytes.CutPrefix(body, []byte{1}); ok {
		return s.subscribe(prefix)
	}
	if prefix, ok := bytes.CutPrefix(body, []byte{0}); ok {
		s.cancel(prefix)
	}
	return nil
}

// ping queues the answer, and returns when the peer counts as dead if it says no more.
func (s *subscriber) ping(body []byte) (deadline time.Time, err error) {
	reply, err := pong(body)
	if err != nil {
		return deadline, err
	}
	s.queue.setPong(reply)
	if ttl := binary.BigEndian.Uint16(body); ttl > 0 {
		deadline = time.Now().Add(time.Duration(ttl) * ttlUnit)
	}
	return deadline, nil
}

// subscribe ends the connection at the limit, since ZMTP has no way to refuse one subscription.
func (s *subscriber) subscribe(prefix []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.find(prefix) >= 0 {
		return nil
	}
	if len(s.prefixes) >= s.limits.Subscriptions {
		return violation("more than %d subscriptions", s.limits.Subscriptions)
	}
	s.prefixes = append(s.prefixes, prefix)
	s.stats.Subscriptions.Add(1)
	return nil
}

func (s *subscriber) cancel(prefix []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := s.find(prefix); i >= 0 {
		s.prefixes = slices.Delete(s.prefixes, i, i+1)
		s.stats.Subscriptions.Add(-1)
	}
}

func (s *subscriber) find(prefix []byte) int {
	return slices.IndexFunc(s.prefixes, func(p []byte) bool { return bytes.Equal(p, prefix) })
}

func (s *subscriber) wants(topic []byte) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.prefixes, func(p []byte) bool { return bytes.HasPrefix(topic, p) })
}

// write is the connection's only writer. It sends no command unasked: version 3.0 has none.
func (s *subscriber) write(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-s.queue.ready:
		}
		if err := s.flush(s.queue.take()); err != nil {
			return err
		}
	}
}

// flush writes a batch however long that takes, so that no message is cut. Its deadlines only
// tell a slow subscriber from a stalled one: the kernel wakes a writer once much of the buffer is
// free, but a new try finds any room at all.
func (s *subscriber) flush(batch net.Buffers) error {
	const triesPerStall = 4
	for fruitless := 0; len(batch) > 0; {
		if err := s.conn.SetWriteDeadline(time.Now().Add(s.limits.Stall / triesPerStall)); err != nil {
			return err
		}
		n, err := batch.WriteTo(s.conn)
		if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			return err
		}
		if fruitless++; n > 0 {
			fruitless = 0
		}
		s.queue.setStalled(fruitless >= triesPerStall)
	}
	return nil
}
