package awake_test

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satcast/satcast/internal/awake"
)

// run lets a clock run for a while. Outside run, its process is as good as stopped.
func run(t *testing.T, clock *awake.Clock, d time.Duration) {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	defer cancel()
	clock.Run(ctx)
	synctest.Wait()
}

func TestClockCountsOnlyWhileItRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var clock awake.Clock
		time.Sleep(time.Hour)
		run(t, &clock, time.Minute)
		if got := clock.Since(0); got != time.Minute {
			t.Errorf("a minute counted as %s", got)
		}

		before := clock.Now()
		time.Sleep(time.Hour)
		woken := clock.Now() // before the next tick
		for range 100 {
			clock.Tick()
		}
		if got := woken.Sub(before); got > 2*awake.TickInterval || clock.Now() != woken {
			t.Errorf("a pause counted as %s, and the ticks that it had held up as %s", got, clock.Since(woken))
		}
	})
}

func TestTimeoutOutlastsAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var clock awake.Clock
		ctx, cancel := clock.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		run(t, &clock, time.Second)
		time.Sleep(time.Hour)
		if run(t, &clock, time.Second); ctx.Err() != nil {
			t.Fatal("the pause counted")
		}
		if run(t, &clock, time.Second); !errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
			t.Errorf("after its time, the context has the cause %v", context.Cause(ctx))
		}
	})
}

func TestTimerRestartsAndStops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var clock awake.Clock
		fired := make(chan string, 2)
		restarted := clock.AfterFunc(3*time.Second, func() { fired <- "restarted" })
		stopped := clock.AfterFunc(3*time.Second, func() { fired <- "stopped" })
		run(t, &clock, 2*time.Second)
		restarted.Restart()
		stopped.Stop()
		if run(t, &clock, 2*time.Second); len(fired) > 0 {
			t.Fatalf("the %s timer fired", <-fired)
		}
		if run(t, &clock, time.Minute); len(fired) != 1 || <-fired != "restarted" {
			t.Error("want the restarted timer to fire, once")
		}
	})
}

func TestConnBreaksOnlyWhenNothingMoves(t *testing.T) {
	const limit, size = 2 * time.Second, 10
	for name, move := range map[string][2]func(net.Conn, []byte) (int, error){
		"read":  {func(c net.Conn, b []byte) (int, error) { return io.ReadFull(c, b) }, net.Conn.Write},
		"write": {net.Conn.Write, net.Conn.Read},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				near, far := net.Pipe()
				go func() {
					for range size {
						time.Sleep(limit * 3 / 4)
						_, _ = move[1](far, []byte{1}) // a failure shows at the near end
					}
				}()
				began := time.Now()
				n, err := move[0](awake.Conn(near, limit), make([]byte, size+1))
				silence := time.Since(began) - size*limit*3/4
				if n != size || !errors.Is(err, os.ErrDeadlineExceeded) || silence < limit || silence > limit+awake.TickInterval {
					t.Errorf("%d bytes moved, and after a silence of %s came %v", n, silence, err)
				}
			})
		})
	}
}

// pausedConn stops its process between setting the first deadline and reading.
type pausedConn struct {
	net.Conn
	pause time.Duration
}

func (c *pausedConn) Read(b []byte) (int, error) {
	time.Sleep(c.pause)
	c.pause = 0
	return c.Conn.Read(b)
}

func TestConnReadsWhatArrivedDuringAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		near, far := net.Pipe()
		defer near.Close()
		go func() { _, _ = far.Write([]byte{1}) }() // a failure shows at the near end
		if _, err := awake.Conn(&pausedConn{near, time.Hour}, time.Second).Read([]byte{0}); err != nil {
			t.Error(err)
		}
	})
}
