package cluster

import (
	"context"
	"net"
	"sync"
	"testing"
	"time"
)

// latency is several times what a payment takes to cross the cluster.
const latency = 40 * time.Millisecond

// Direction is one or both ways through a Proxy.
type Direction int

// The directions, as the side that dials sees them.
const (
	Outbound Direction = 1 << iota
	Inbound
	Both = Outbound | Inbound
)

// Proxy is a TCP link that a test can slow, stall, cut or lead somewhere else.
type Proxy struct {
	Addr string // HOST:PORT

	mu       sync.Mutex
	released *sync.Cond
	target   string
	held     Direction
	slowed   Direction
	stalls   int
	waiting  int       // reads that are being held
	passed   [Both]int // bytes, by direction
	// link ends at a Cut, and with it every connection. Release replaces it.
	link context.Context
	cut  context.CancelFunc
}

// StartProxy forwards connections to HOST:PORT.
func StartProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	l, err := net.Listen("tcp", AnyPort)
	check(t, err)
	p := &Proxy{Addr: l.Addr().String(), target: target}
	p.released = sync.NewCond(&p.mu)
	p.link, p.cut = context.WithCancel(context.Background())

	var wg sync.WaitGroup
	wg.Go(func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			wg.Go(func() { p.forward(conn) })
		}
	})
	t.Cleanup(func() {
		l.Close()
		p.Cut()
		wg.Wait()
	})
	return p
}

// Retarget sends later connections to another HOST:PORT. A restarted server thus keeps its
// address without having to win back its port.
func (p *Proxy) Retarget(target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = target
}

// Hold keeps back whatever is sent in a direction from now until Release.
func (p *Proxy) Hold(d Direction) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held = d
	p.released.Broadcast()
}

// Stall stops the connections that are open now, for good. Neither end hears any more of the other,
// not even that it has closed. Later connections pass.
func (p *Proxy) Stall() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stalls++
}

// Slow delays whatever is sent in a direction, and nothing in the other.
func (p *Proxy) Slow(d Direction) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.slowed = d
}

// Holding reports whether anything waits for Release.
func (p *Proxy) Holding() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.waiting > 0
}

// Passed returns how many bytes have gone one way.
func (p *Proxy) Passed(d Direction) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.passed[d]
}

// Cut closes every connection, and each new one until Release.
func (p *Proxy) Cut() {
	p.mu.Lock()
	p.cut()
	p.mu.Unlock()
	p.Hold(0)
}

// Release undoes Hold and Cut.
func (p *Proxy) Release() {
	p.mu.Lock()
	if p.link.Err() != nil {
		p.link, p.cut = context.WithCancel(context.Background())
	}
	p.mu.Unlock()
	p.Hold(0)
}

func (p *Proxy) forward(client net.Conn) {
	defer client.Close()
	p.mu.Lock()
	ctx, target, stalls := p.link, p.target, p.stalls
	p.mu.Unlock()
	if ctx.Err() != nil {
		return
	}
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer server.Close()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var wg sync.WaitGroup
	stalled := func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.stalls != stalls
	}
	pass := func(to, from net.Conn, d Direction) {
		p.copy(to, from, d, stalled)
		if !stalled() {
			cancel()
		}
	}
	wg.Go(func() { pass(server, client, Outbound) })
	wg.Go(func() { pass(client, server, Inbound) })
	<-ctx.Done()
	client.Close()
	server.Close()
	wg.Wait()
}

func (p *Proxy) copy(to, from net.Conn, d Direction, stalled func() bool) {
	buf := make([]byte, 256<<10)
	for {
		n, err := from.Read(buf)
		if err != nil || stalled() {
			return
		}
		p.mu.Lock()
		p.waiting++
		for p.held&d != 0 {
			p.released.Wait()
		}
		p.waiting--
		slowed := p.slowed&d != 0
		p.passed[d] += n
		p.mu.Unlock()
		if slowed {
			time.Sleep(latency)
		}
		if _, err := to.Write(buf[:n]); err != nil {
			return
		}
	}
}
