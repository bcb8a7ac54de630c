package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/coder/websocket"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/integration/internal/probe"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// patience is how long a crowd may take over one round.
const patience = 5 * time.Minute

// client is one connection of the load, to satcast or to a peer.
type client interface {
	// await returns once the server has taken the client on.
	await() error
	// next returns the txid of the next event that has one.
	next() (chainhash.Hash, error)
	// encoded returns a copy of that event.
	encoded() ([]byte, error)
	close()
}

// crowd is clients that all get the same events.
type crowd []client

// gather dials them all before it awaits any, since a server that batches its writes is slow to answer.
func (t *trial) gather(n int, dial func() client) crowd {
	c := make(crowd, n)
	for i := range c {
		c[i] = dial()
	}
	for _, client := range c {
		t.check(client.await())
	}
	return c
}

// deliver runs send, and returns once every client has read exactly these transactions' events, in
// order. It returns the events.
func (t *trial) deliver(c crowd, txids []chainhash.Hash, send func()) (events [][]byte) {
	var readers errgroup.Group
	abandon := sync.OnceFunc(func() {
		for _, client := range c {
			client.close()
		}
	})
	defer time.AfterFunc(patience, abandon).Stop()
	for i, client := range c {
		readers.Go(func() error {
			for n, want := range txids {
				got, err := client.next()
				if err == nil && got != want {
					err = fmt.Errorf("got %s, want %s", got, want)
				}
				if err == nil && i == 0 {
					events = append(events, nil)
					events[n], err = client.encoded()
				}
				if err != nil {
					return fmt.Errorf("client %d, event %d of %d: %w", i, n+1, len(txids), err)
				}
			}
			return nil
		})
	}
	defer func() {
		if t.Failed() { // send has ended the trial
			abandon()
			_ = readers.Wait()
		}
	}()
	send()
	t.check(readers.Wait())
	return events
}

// wsClient takes a message as lines of JSON, since centrifuge packs several events into one.
type wsClient struct {
	conn       *websocket.Conn
	key        []byte // what comes before a txid in display order
	greeted    bool
	message    bytes.Buffer
	line, rest []byte
}

// dialWebSocket connects, and sends the greeting if there is one.
func (t *trial) dialWebSocket(url, greeting string) *wsClient {
	return t.dialWebSocketBy(nil, url, greeting)
}

func (t *trial) dialWebSocketBy(web *http.Client, url, greeting string) *wsClient {
	ctx, cancel := context.WithTimeout(t.ctx, probe.Patience)
	defer cancel()
	conn, _, err := websocket.Dial(ctx, url, &websocket.DialOptions{HTTPClient: web}) //nolint:bodyclose // the library owns the body
	t.check(err)
	conn.SetReadLimit(-1)
	c := &wsClient{conn: conn, key: []byte(`"txid":"`), greeted: greeting != ""}
	t.Cleanup(c.close)
	if c.greeted {
		t.check(conn.Write(ctx, websocket.MessageText, []byte(greeting)))
	}
	return c
}

// await reads the answer to the greeting into line.
func (c *wsClient) await() (err error) {
	if c.greeted {
		ctx, cancel := context.WithTimeout(context.Background(), probe.Patience)
		defer cancel()
		_, c.line, err = c.conn.Read(ctx)
	}
	return err
}

// skipTo reads the first message that has this text into line.
func (c *wsClient) skipTo(text string) (err error) {
	ctx, cancel := context.WithTimeout(context.Background(), probe.Patience)
	defer cancel()
	for c.line = nil; err == nil && !bytes.Contains(c.line, []byte(text)); {
		_, c.line, err = c.conn.Read(ctx)
	}
	return err
}

func (c *wsClient) next() (txid chainhash.Hash, _ error) {
	for {
		if len(c.rest) == 0 {
			_, r, err := c.conn.Reader(context.Background())
			if c.message.Reset(); err == nil {
				_, err = c.message.ReadFrom(r)
			}
			if err != nil {
				return txid, err
			}
			c.rest = c.message.Bytes()
		}
		c.line, c.rest, _ = bytes.Cut(c.rest, []byte("\n"))
		if _, text, found := bytes.Cut(c.line, c.key); found {
			text, _, _ = bytes.Cut(text, []byte(`"`))
			return txid, chainhash.Decode(&txid, string(text))
		}
	}
}

func (c *wsClient) encoded() ([]byte, error) { return bytes.Clone(c.line), nil }

func (c *wsClient) close() { _ = c.conn.CloseNow() } // It fails only if it is closed already.

// grpcClient is the generated client, with gRPC's defaults and a connection of its own.
type grpcClient struct {
	conn   *grpc.ClientConn
	stream grpc.ServerStreamingClient[pb.NodeEvent]
	event  *pb.NodeEvent
}

func (t *trial) dialGRPC(addr string) client {
	conn, err := grpc.NewClient("passthrough:///"+addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	t.check(err)
	c := &grpcClient{conn: conn}
	t.Cleanup(c.close)
	c.stream, err = pb.NewNodeEventStreamClient(conn).Subscribe(t.ctx, &pb.SubscribeRequest{Categories: probe.Mempool})
	t.check(err)
	return c
}

func (c *grpcClient) await() error {
	_, err := c.stream.Header()
	return err
}

func (c *grpcClient) next() (txid chainhash.Hash, err error) {
	if c.event, err = c.stream.Recv(); err != nil {
		return txid, err
	}
	if txid.SetBytes(c.event.GetMempool().GetLeaveConfirmed().GetTxid()) != nil {
		return txid, errors.New("got " + probe.Describe(c.event))
	}
	return txid, nil
}

func (c *grpcClient) encoded() ([]byte, error) { return proto.Marshal(c.event) }

func (c *grpcClient) close() { c.conn.Close() }
