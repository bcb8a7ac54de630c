// Package bus connects satcast's roles over NATS: the log, requests for history, and the
// messages between gateways and shards.
package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"github.com/satcast/satcast/internal/awake"
)

const (
	// subjectRoot is the same in every release, so that two can tell each other that they differ.
	subjectRoot = "satcast.v1."
	// methodRoot starts the subjects of requests.
	methodRoot = subjectRoot + "history."
	// regionRoot starts the subjects that never leave the server on which they are published.
	regionRoot = subjectRoot + "region."
	// cutSubject is where a relay says that it has lost the hub.
	cutSubject = regionRoot + "cut"
)

const (
	reconnectWait = 250 * time.Millisecond
	// pingInterval is how often a link is given something to carry.
	pingInterval = time.Second
	// deadLink is how long a link may carry nothing at all. Pings cannot tell that, since their answers
	// wait behind whatever else it is carrying.
	deadLink = 4 * pingInterval
	// maxMissedPings ends a link that works in one direction only, and clears a dead relay from its hub.
	maxMissedPings = 30
)

// errDisconnected keeps a broken connection from passing for the caller's own cancellation.
var errDisconnected = errors.New("the connection to the bus broke")

// Conn is a connection to the bus. It reconnects for as long as it is open.
type Conn struct {
	nats *nats.Conn
	js   jetstream.JetStream
	log  *slog.Logger

	releases releaseCheck

	clock awake.Clock
	pace  pace

	chooser *chooser // nil with one server
	refused chan error

	// The tasks run the clock and the chooser, until open ends.
	tasks     sync.WaitGroup
	open      context.Context
	stopTasks context.CancelFunc

	mu sync.Mutex
	// unbroken ends when the way to the publisher next breaks, so that nobody waits out a timeout.
	unbroken context.Context
	broken   context.CancelFunc
}

// Dial connects to the bus. If it is not up yet, the connection is made in the background.
func Dial(cfg ClientConfig, log *slog.Logger) (*Conn, error) {
	urls, err := parseURLs("--bus", cfg.Bus)
	if err != nil {
		return nil, err
	}
	return dialURLs(urls, cfg, log)
}

// Peer is a publisher's connection to another.
type Peer struct {
	*Conn
	Host string
}

// DialPeers connects to each server separately. The caller must close those that it is given, even with an error.
func DialPeers(cfg ClientConfig, log *slog.Logger) (peers []Peer, _ error) {
	if len(cfg.Bus) == 0 {
		return nil, nil
	}
	urls, err := parseURLs("--peer-publisher", cfg.Bus)
	for _, u := range urls {
		conn, err := dialURLs([]*url.URL{u}, cfg, log.With("peer", u.Host))
		if err != nil {
			return peers, err
		}
		peers = append(peers, Peer{conn, u.Host})
	}
	return peers, err
}

func dialURLs(urls []*url.URL, cfg ClientConfig, log *slog.Logger) (*Conn, error) {
	p, err := newProof(cfg.BusToken, cfg.BusSecondToken, log)
	if err != nil {
		return nil, err
	}
	options, err := linkOptions(p, cfg.BusTLSCA, urls...)
	if err != nil {
		return nil, err
	}
	c, err := dial(urls[0].String(), log, options...)
	if err != nil || len(urls) == 1 {
		return c, err
	}

	c.chooser = newChooser("--bus", hosts(urls), false, log)
	for _, u := range urls {
		conn, err := dial(u.String(), log.With("server", u.Host), options...)
		if err != nil {
			c.Close()
			return nil, err
		}
		c.chooser.conns = append(c.chooser.conns, conn)
	}
	at := 0
	c.tasks.Go(func() {
		c.refused <- c.chooser.run(c.open, func(to int) {
			if to != at {
				at = to
				// These fail only on a closed connection.
				_ = c.nats.SetServerPool([]string{urls[to].String()})
				_ = c.nats.ForceReconnect()
			}
		})
	})
	return c, nil
}

// linkOptions are those of a connection over the network.
func linkOptions(p *proof, caFile string, urls ...*url.URL) ([]nats.Option, error) {
	secure, err := clientTLS(p, caFile, urls...)
	options := []nats.Option{nats.RetryOnFailedConnect(true), nats.SetCustomDialer(dialer{})}
	if secure != nil {
		options = append(options, nats.Secure(secure))
	}
	return options, err
}

// Refusal waits until ctx ends, unless it finds that the servers do not belong together.
func (c *Conn) Refusal(ctx context.Context) error {
	select {
	case err := <-c.refused:
		return err
	case <-ctx.Done():
		return nil
	}
}

// dialer makes connections that break when they have carried nothing for deadLink.
type dialer struct{}

func (dialer) Dial(network, address string) (net.Conn, error) {
	conn, err := net.DialTimeout(network, address, nats.DefaultTimeout)
	if err != nil {
		return nil, err
	}
	return awake.Conn(conn, deadLink), nil
}

func dial(server string, log *slog.Logger, options ...nats.Option) (*Conn, error) {
	c := &Conn{log: log, refused: make(chan error, 1)}
	c.releases.log, c.releases.complain.Interval = log, complainEvery
	c.unbroken, c.broken = context.WithCancel(context.Background())
	var err error
	c.nats, c.js, err = connect(server, log, append(slices.Clip(options), nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
		log.Warn("bus disconnected", "error", err)
		c.interrupt()
	})))
	if err != nil {
		return nil, err
	}
	c.open, c.stopTasks = context.WithCancel(context.Background())
	c.tasks.Go(func() { c.clock.Run(c.open) })
	if _, err := c.nats.Subscribe(cutSubject, func(*nats.Msg) { c.interrupt() }); err != nil {
		c.Close()
		return nil, fmt.Errorf("bus: %w", err)
	}
	return c, nil
}

func connect(server string, log *slog.Logger, options []nats.Option) (*nats.Conn, jetstream.JetStream, error) {
	complain := rate.Sometimes{Interval: complainEvery}
	conn, err := nats.Connect(server, append([]nats.Option{
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectErrHandler(func(_ *nats.Conn, err error) {
			if cause := mismatch(err); cause != "" {
				complain.Do(func() { log.Warn("cannot join the bus", "server", server, "cause", cause, "error", err) })
			}
		}),
		nats.ReconnectWait(reconnectWait),
		nats.ReconnectJitter(nats.DefaultReconnectJitter, nats.DefaultReconnectJitter), // the default for TLS is a second
		nats.PingInterval(pingInterval),
		nats.MaxPingsOutstanding(maxMissedPings),
		nats.ReconnectOnFlusherError(),
		// Every sender retries by itself, and a message kept over an outage would only be stale.
		nats.ReconnectBufSize(-1),
		nats.SyncQueueLen(replyBacklog),
		nats.NoCallbacksAfterClientClose(),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Debug("bus error", "error", err) }),
	}, options...)...)
	if err != nil {
		return nil, nil, fmt.Errorf("bus: %w", err)
	}
	js, err := jetstream.New(conn)
	if err != nil {
		conn.Close()
		return nil, nil, fmt.Errorf("bus: %w", err)
	}
	return conn, js, nil
}

func (c *Conn) interrupt() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.broken()
	c.unbroken, c.broken = context.WithCancel(context.Background())
}

// untilDisconnect returns a context that also ends, with the cause errDisconnected, when this
// connection or its relay's link to the hub next breaks.
func (c *Conn) untilDisconnect(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	stop := context.AfterFunc(c.unbroken, func() { cancel(errDisconnected) })
	return ctx, func() { stop(); cancel(nil) }
}

// received counts the messages that have come. The library's own count waits for its lock, which it holds while it connects.
func (c *Conn) received() uint64 { return atomic.LoadUint64(&c.nats.InMsgs) }

// Clock counts the time that this process has been running. Silence is measured by it.
func (c *Conn) Clock() *awake.Clock { return &c.clock }

// Ready says why no server of the bus can be used, or its publisher is of another release, or returns nil.
func (c *Conn) Ready() error {
	return cmp.Or(c.releases.publisher.recent(), c.chooser.ready(), c.connected())
}

func (c *Conn) connected() error {
	if c.nats.IsConnected() {
		return nil
	}
	if err := c.nats.LastError(); err != nil {
		return fmt.Errorf("not connected to the bus: %w", explain(err))
	}
	return errors.New("not connected to the bus")
}

// Close sends what is buffered and closes the connection.
func (c *Conn) Close() {
	c.stopTasks()
	c.tasks.Wait()
	if c.chooser != nil {
		for _, conn := range c.chooser.conns {
			conn.Close()
		}
	}
	c.nats.Close()
}
