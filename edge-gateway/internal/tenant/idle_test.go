//go:build unix

package tenant

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/satcast/satcast/internal/reload"
	"github.com/satcast/satcast/internal/token"
)

func TestAnUnchangedTokenFileIsNotRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := start(t, entry("a", canWatch))
		s, read := g.open("a-secret"), g.poller.Read
		var reads atomic.Int32
		polls(10)
		g.poller.Read = func() []reload.File { reads.Add(1); return read() }
		g.poller.Poll() // its lock shows the registry's goroutine the new function
		if polls(100); reads.Load() > 0 {
			t.Errorf("it was read %d times", reads.Load())
		}
		g.write(entry("another", canWatch))
		polls(2)
		s.wantEnded(ErrUnauthenticated)
	})
}

// Each session is falsified behind the registry's back, so that it ends if it is looked at.
func TestOnlySessionsThatAreDueAreLookedAt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFleet(t)
		g := start(t, f.entry(canWatch))
		var streams []stream
		for i := range time.Duration(20) {
			streams = append(streams, g.open(f.sign("phone", (20-i)*time.Second)))
		}
		streams[3].Close()
		g.mu.Lock()
		for s := range g.sessions {
			s.credential.ID = "gone"
			s.entry.Store(&token.Entry{Expires: time.Unix(1, 0)})
		}
		g.mu.Unlock()

		polls(2 * 5)
		for i, s := range streams {
			if ended := errors.Is(context.Cause(s.ctx), ErrUnauthenticated); ended != (i >= 15) {
				t.Errorf("session %d has ended: %t", i, ended)
			}
			s.Close()
		}
		g.mu.Lock()
		defer g.mu.Unlock()
		if len(g.expiries) > 0 {
			t.Errorf("%d closed sessions are remembered", len(g.expiries))
		}
	})
}
