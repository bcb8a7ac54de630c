package cluster

import (
	"bytes"
	"context"
	"io"
	"net"
	"sync"
	"testing"
)

// Recorder is a TCP link that keeps all that passes.
type Recorder struct {
	Addr string // HOST:PORT

	mu sync.Mutex
	// Each direction of each connection has its own tape, so that nothing is cut in two.
	tapes []*tape
}

type tape struct {
	mu   *sync.Mutex
	data []byte
}

func (t *tape) Write(b []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, b...)
	return len(b), nil
}

// StartRecorder forwards connections to HOST:PORT.
func StartRecorder(t testing.TB, target string) *Recorder {
	t.Helper()
	l, err := net.Listen("tcp", AnyPort)
	check(t, err)
	r := &Recorder{Addr: l.Addr().String()}
	// The test's own context ends too soon: processes still use the link as they stop.
	ctx, cancel := context.WithCancel(context.Background())
	var wg sync.WaitGroup
	wg.Go(func() {
		for client, err := l.Accept(); err == nil; client, err = l.Accept() {
			server, err := net.Dial("tcp", target)
			if err != nil {
				client.Close()
				continue
			}
			wg.Go(func() { r.copy(ctx, server, client) })
			wg.Go(func() { r.copy(ctx, client, server) })
		}
	})
	t.Cleanup(func() {
		l.Close()
		cancel()
		wg.Wait()
	})
	return r
}

func (r *Recorder) copy(ctx context.Context, to, from net.Conn) {
	defer to.Close()
	defer context.AfterFunc(ctx, func() { from.Close() })()
	t := &tape{mu: &r.mu}
	r.mu.Lock()
	r.tapes = append(r.tapes, t)
	r.mu.Unlock()
	_, _ = io.Copy(to, io.TeeReader(from, t)) // Any error is the end of the connection.
}

// Bytes returns all that has passed either way.
func (r *Recorder) Bytes() []byte {
	r.mu.Lock()
	defer r.mu.Unlock()
	var all bytes.Buffer
	for _, t := range r.tapes {
		all.Write(t.data)
	}
	return all.Bytes()
}
