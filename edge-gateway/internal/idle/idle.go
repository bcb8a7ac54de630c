// Package idle waits for many connections to have something to read, with no goroutine for each. That takes
// Linux's epoll. Elsewhere Sleep declines, and the caller blocks in a read as usual.
package idle

import (
	"context"
	"net"
	"sync"
	"syscall"
	"time"
)

// Poller is safe for concurrent use.
type Poller struct {
	queue *queue

	mu     sync.Mutex
	asleep map[uint64]*Sleeper // by id. A file's number would not do: it is used again once the file is closed
	lastID uint64
}

// Sleeper is a connection's reader.
type Sleeper struct {
	// Resume is run in a new goroutine at the end of each Sleep. The Sleeper's owner waits for it.
	Resume func()

	// These are guarded by Poller.mu.
	id    uint64 // 0 until it has first slept
	alarm *time.Timer
}

// Start returns a poller, which the caller must Close.
func Start() (_ *Poller, err error) {
	p := &Poller{asleep: map[uint64]*Sleeper{}}
	p.queue, err = openQueue(p.wake)
	return p, err
}

// Close stops the poller. Those who still sleep are woken only by their deadlines, or by Wake.
func (p *Poller) Close() { p.queue.close() }

// Sleep has s resumed when conn can be read, at the deadline, or at a Wake. It may also be resumed early.
// It reports false, and does nothing, if it cannot or if ctx has ended. So a Wake after ctx's end is never missed.
func (p *Poller) Sleep(ctx context.Context, s *Sleeper, conn net.Conn, deadline time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	id := s.id
	if id == 0 {
		p.lastID++
		id = p.lastID
	}
	file, ok := Innermost(conn).(syscall.Conn)
	if !ok || ctx.Err() != nil || p.queue.watch(file, id, s.id != 0) != nil {
		return false
	}
	s.id, p.asleep[id] = id, s
	s.alarm = time.AfterFunc(time.Until(deadline), func() { p.wake(id) })
	return true
}

// Innermost unwraps TLS and the like.
func Innermost(conn net.Conn) net.Conn {
	for {
		outer, ok := conn.(interface{ NetConn() net.Conn })
		if !ok {
			return conn
		}
		conn = outer.NetConn()
	}
}

// Wake resumes s if it sleeps. Closing its connection does not.
func (p *Poller) Wake(s *Sleeper) {
	p.mu.Lock()
	id := s.id
	p.mu.Unlock()
	p.wake(id)
}

func (p *Poller) wake(id uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.asleep[id]; s != nil {
		delete(p.asleep, id)
		s.alarm.Stop()
		go s.Resume()
	}
}
