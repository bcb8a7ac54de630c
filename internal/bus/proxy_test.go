package bus_test

import (
	"bytes"
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/satcast/satcast/internal/testkit/bustest"
)

// proxy is a link to a server, for one connection at a time, that a test can cut, narrow or silence.
type proxy struct {
	addr net.Addr
	cuts chan struct{}

	// From the server.
	bytesPerSecond atomic.Int64 // 0 is no limit
	silent         atomic.Bool  // holds everything back
	carried        atomic.Int64
	// To the server.
	connections, pings atomic.Int64
}

func startProxy(t *testing.T, target net.Addr) *proxy {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	bustest.Check(t, err)
	p := &proxy{addr: l.Addr(), cuts: make(chan struct{})}
	bustest.Go(t, func(ctx context.Context) {
		context.AfterFunc(ctx, func() { l.Close() })
		for {
			client, err := l.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", target.String())
			if err != nil {
				client.Close()
				return
			}
			p.connections.Add(1)
			p.forward(ctx, client, server)
		}
	})
	return p
}

// cut breaks the connection, which may be made again.
func (p *proxy) cut() { p.cuts <- struct{}{} }

func (p *proxy) forward(ctx context.Context, client, server net.Conn) {
	ctx, end := context.WithCancel(ctx)
	var copies sync.WaitGroup
	pass := func(to, from net.Conn, before func([]byte)) {
		defer end()
		for buf := make([]byte, 64<<10); ; {
			n, err := from.Read(buf)
			if err != nil {
				return
			}
			before(buf[:n])
			if _, err := to.Write(buf[:n]); err != nil {
				return
			}
		}
	}
	copies.Go(func() {
		pass(server, client, func(b []byte) { p.pings.Add(int64(bytes.Count(b, []byte("PING\r\n")))) })
	})
	copies.Go(func() {
		pass(client, server, func(b []byte) {
			for p.silent.Load() && ctx.Err() == nil {
				time.Sleep(time.Millisecond)
			}
			if rate := p.bytesPerSecond.Load(); rate > 0 {
				time.Sleep(time.Duration(len(b)) * time.Second / time.Duration(rate))
			}
			p.carried.Add(int64(len(b)))
		})
	})
	select {
	case <-p.cuts:
	case <-ctx.Done():
	}
	end()
	client.Close()
	server.Close()
	copies.Wait()
}
