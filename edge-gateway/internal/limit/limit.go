// Package limit caps how many of something a gateway has at once, and refuses the rest.
package limit

import (
	"net"
	"sync"
	"sync/atomic"
)

// Counter counts slots in use. A Max of 0 is no limit.
type Counter struct {
	Max  uint32
	used atomic.Uint32
}

// Take claims a slot if one is free. The caller must Release it.
func (c *Counter) Take() bool {
	for {
		used := c.used.Load()
		if c.Max != 0 && used >= c.Max {
			return false
		}
		if c.used.CompareAndSwap(used, used+1) {
			return true
		}
	}
}

// Release frees a slot.
func (c *Counter) Release() { c.used.Add(^uint32(0)) }

// Listener closes each connection beyond the first n at once, so that its client can try
// elsewhere instead of waiting in the kernel's queue. An n of 0 is no limit.
func Listener(l net.Listener, n uint32) net.Listener {
	return &listener{Listener: l, open: Counter{Max: n}}
}

type listener struct {
	net.Listener
	open Counter
}

func (l *listener) Accept() (net.Conn, error) {
	for {
		c, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if l.open.Take() {
			return &conn{Conn: c, open: &l.open}, nil
		}
		_ = c.Close() // nothing was written, so nothing can be lost
	}
}

type conn struct {
	net.Conn
	open     *Counter
	released sync.Once
}

func (c *conn) Close() error {
	c.released.Do(c.open.Release)
	return c.Conn.Close()
}
