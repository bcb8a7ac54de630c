package zmtp

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

// piped is a subscriber with the default limits, on a connection with no buffer and a fake clock.
type piped struct {
	*subscriber
	*peer
	ended chan error
}

func pipe(t *testing.T) piped {
	near, far := net.Pipe()
	p := piped{newSubscriber(near, new(DefaultLimits()), &Stats{}), &peer{t, far, NewReader(far, 1<<20)}, make(chan error, 1)}
	go func() { p.ended <- p.serve() }()
	t.Cleanup(func() { far.Close() })
	check(t, p.readGreeting())
	return p
}

func (p piped) shakeHands() piped {
	p.say(greeting())
	_, err := p.readReady()
	check(p.t, err)
	p.say([]byte(readySUB))
	return p
}

// outcome says how the connection has ended a while later, if it has.
func (p piped) outcome(after time.Duration) error {
	time.Sleep(after)
	synctest.Wait()
	select {
	case err := <-p.ended:
		return err
	default:
		return nil
	}
}

func TestOnlyTheHandshakeHasADeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		silent, idle := pipe(t), pipe(t).shakeHands()
		if err := silent.outcome(DefaultLimits().Handshake); !errors.Is(err, ErrProtocol) {
			t.Errorf("a silent peer: %v", err)
		}
		check(t, idle.outcome(time.Hour))
		idle.sync()
	})
}

func TestPingSetsATimeToLive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, ping := pipe(t).shakeHands(), Ping.Encode([]byte("\x00\x0a0123456789abcdef and more"))
		p.say(ping)
		if frame, err := p.Next(); err != nil || frame.Command != Pong || string(frame.Body) != "0123456789abcdef" {
			t.Errorf("the answer is %+v, %v", frame, err)
		}
		check(t, p.outcome(900*time.Millisecond))
		p.say(Subscribe.Encode(nil))
		check(t, p.outcome(time.Hour))
		p.say(ping)
		if err := p.outcome(time.Second); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("after the time to live: %v", err)
		}
	})
}

func TestHighWaterMarkBindsOnlyDuringAStall(t *testing.T) {
	const burst, size = 2000, 100
	for mark, wantKept := range map[uint32]int{1000: 1000, 0: 2 * burst} {
		synctest.Test(t, func(t *testing.T) {
			p := pipe(t).shakeHands()
			p.limits.HighWater = mark
			push := func() {
				for n := range burst {
					p.queue.push(numbered(n, size))
				}
			}
			first := numbered(0, 1000)
			p.queue.push(first)
			synctest.Wait()
			push()
			trickle := func(n int) {
				_, err := io.CopyN(io.Discard, p.Conn, int64(n))
				check(t, err)
				synctest.Wait()
			}
			for range 10 {
				time.Sleep(p.limits.Stall * 9 / 10)
				trickle(1)
			}
			if dropped := p.stats.Dropped.Load(); dropped != 0 {
				t.Fatalf("a slow subscriber lost %d messages", dropped)
			}

			time.Sleep(2 * p.limits.Stall)
			push()
			trickle(len(first.wire) - 10)
			push() // it is reading again
			if kept := 2*burst - int(p.stats.Dropped.Load()); kept != wantKept {
				t.Errorf("mark %d: a stalled subscriber kept %d messages", mark, kept)
			}
		})
	}
}

func TestQueueSharesPayloadsAndKeepsOneThatIsTooLarge(t *testing.T) {
	q, large := newQueue(&Limits{QueueBytes: 10}, &Stats{}), numbered(1, 100)
	q.push(numbered(0, 100))
	q.push(large)
	q.setPong([]byte("old"))
	q.setPong([]byte("new"))
	if batch := q.take(); len(batch) != 2 || !bytes.Equal(batch[0], []byte("new")) || &batch[1][0] != &large.wire[0] {
		t.Errorf("took %q", batch)
	}
}
