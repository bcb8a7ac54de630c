package stream_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/testkit/bustest"
)

// lossyBus passes connections on to the bus, and drops some of what they publish to one kind of subject.
type lossyBus struct {
	subject string
	toDrop  atomic.Int32
}

func (b *lossyBus) serve(ctx context.Context, l net.Listener, upstream string) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	context.AfterFunc(ctx, func() { l.Close() })
	for {
		client, err := l.Accept()
		if err != nil {
			return nil
		}
		server, err := net.Dial("tcp", upstream)
		if err != nil {
			return err
		}
		hangUp := func() { client.Close(); server.Close() }
		wg.Go(func() { _, _ = io.Copy(client, server); hangUp() })
		wg.Go(func() { b.forward(server, bufio.NewReader(client)); hangUp() })
	}
}

func (b *lossyBus) forward(server io.Writer, client *bufio.Reader) {
	for {
		op, err := client.ReadBytes('\n')
		if err != nil {
			return
		}
		if words := strings.Fields(string(op)); strings.HasSuffix(words[0], "PUB") {
			size, _ := strconv.Atoi(words[len(words)-1])
			body := make([]byte, size+len("\r\n"))
			if _, err := io.ReadFull(client, body); err != nil {
				return
			}
			if op = append(op, body...); strings.Contains(words[1], b.subject) && b.toDrop.Add(-1) >= 0 {
				continue
			}
		}
		if _, err := server.Write(op); err != nil {
			return
		}
	}
}

func TestNoMatchIsLostWithAMessageOnTheLink(t *testing.T) {
	for name, subject := range map[string]string{"registration": ".region.shard.", "report": ".region.gateway."} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, lossy := newWorld(t), &lossyBus{subject: subject}
			l, err := net.Listen("tcp", "127.0.0.1:0")
			must(t, err)
			w.start(func(ctx context.Context) error { return lossy.serve(ctx, l, w.server.Addr().String()) })
			w.dial = func() (*bus.Conn, error) {
				return bus.Dial(bus.ClientConfig{Bus: []string{l.Addr().String()}}, bustest.Quiet)
			}
			g := gatewayOf(w, 100)
			c, old := g.watcher("free"), newScript()
			c.ask(addScripts(old))

			for drops := range int32(3) {
				fresh := newScript()
				lossy.toDrop.Store(drops + 1)
				c.send(control(addScripts(fresh)))
				g.enter(payment(old, 1))
				g.mine(payment(fresh, uint64(drops+2)))
				c.expect("script 1", fmt.Sprint("script ", drops+2))

				lossy.toDrop.Store(drops + 1)
				g.enter(payment(fresh, 9))
				g.enter(payment(old, 10))
				c.expect("script 9", "script 10")
			}
		})
	}
}
