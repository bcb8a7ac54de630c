// Package bus connects satcast's roles over NATS: the log, requests for history, and the
// messages between gateways and shards.
package bus

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// subjectRoot carries the version of everything on the bus. Roles of different versions do not
// hear each other, rather than misread each other.
const subjectRoot = "satcast.v1."

const (
	reconnectWait = 250 * time.Millisecond
	// A silently dead link is noticed after maxMissedPings of these.
	pingInterval   = time.Second
	maxMissedPings = 3
)

// errDisconnected keeps a broken connection from passing for the caller's own cancellation.
var errDisconnected = errors.New("the connection to the bus broke")

// ClientConfig says how a role reaches the bus.
type ClientConfig struct {
	Bus      []string `default:"nats://127.0.0.1:7354" placeholder:"URL" help:"NATS URLs of the publisher (default: ${default})."`
	BusToken string   `placeholder:"SECRET" help:"The secret that the publisher was given."`
}

// Conn is a connection to the bus. It reconnects for as long as it is open.
type Conn struct {
	nats *nats.Conn
	js   jetstream.JetStream
	log  *slog.Logger

	mu sync.Mutex
	// unbroken ends at the next disconnect, so that readers need not wait out a timeout.
	unbroken context.Context
	broken   context.CancelFunc
}

// Dial connects to the bus. If it is not up yet, the connection is made in the background.
func Dial(cfg ClientConfig, log *slog.Logger) (*Conn, error) {
	return dial(strings.Join(cfg.Bus, ","), cfg.BusToken, log, nats.RetryOnFailedConnect(true))
}

func dial(urls, token string, log *slog.Logger, how nats.Option) (*Conn, error) {
	c := &Conn{log: log}
	c.unbroken, c.broken = context.WithCancel(context.Background())
	var err error
	c.nats, err = nats.Connect(urls, how,
		nats.Token(token),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(reconnectWait),
		nats.PingInterval(pingInterval),
		nats.MaxPingsOutstanding(maxMissedPings),
		// Every sender retries by itself, and a message kept over an outage would only be stale.
		nats.ReconnectBufSize(-1),
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { c.disconnected(err) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Debug("bus error", "error", err) }),
	)
	if err != nil {
		return nil, fmt.Errorf("bus: %w", err)
	}
	if c.js, err = jetstream.New(c.nats); err != nil {
		c.nats.Close()
		return nil, fmt.Errorf("bus: %w", err)
	}
	return c, nil
}

func (c *Conn) disconnected(err error) {
	c.log.Warn("bus disconnected", "error", err)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.broken()
	c.unbroken, c.broken = context.WithCancel(context.Background())
}

// untilDisconnect returns a context that also ends, with the cause errDisconnected, when the
// connection next breaks.
func (c *Conn) untilDisconnect(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	stop := context.AfterFunc(c.unbroken, func() { cancel(errDisconnected) })
	return ctx, func() { stop(); cancel(nil) }
}

// Ready says why the bus cannot be reached, or returns nil.
func (c *Conn) Ready() error {
	if c.nats.IsConnected() {
		return nil
	}
	if err := c.nats.LastError(); err != nil {
		return fmt.Errorf("not connected to the bus: %w", err)
	}
	return errors.New("not connected to the bus")
}

// Close sends what is buffered and closes the connection.
func (c *Conn) Close() { c.nats.Close() }
