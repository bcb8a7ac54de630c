// Package relay is the role that brings the log to a region. It is that region's bus server: it
// keeps one copy of the log for all the region's readers, and passes their questions to the hub.
package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/disk"
	"github.com/satcast/satcast/internal/listen"
)

// silenceLimit is how long a relay stays ready without a record.
const silenceLimit = 10 * time.Second

// Config is a relay's options. The tags give each one's flag and default.
type Config struct {
	Upstream       []string `required:"" placeholder:"URL" help:"Each publisher's --leaf-listen, as nats://HOST:PORT or tls://HOST:PORT."`
	BusTLSCA       string   `name:"bus-tls-ca" type:"path" placeholder:"FILE" help:"Require the hub to have a --bus-tls-cert from one of these authorities."`
	DataDir        string   `name:"datadir" type:"path" placeholder:"DIR" help:"Keeps its copy of the log under DIR/relay (default: satcast in the user's data folder)."`
	bus.HostConfig `embed:""`

	// AllowUnauthenticated lets the bus listen off loopback without a token.
	AllowUnauthenticated bool                  `kong:"-"`
	Log                  *slog.Logger          `kong:"-"`
	Metrics              prometheus.Registerer `kong:"-"`
}

func (c *Config) dir() string { return filepath.Join(c.DataDir, "relay") }

// Relay is an open relay.
type Relay struct {
	cfg      Config
	lock     io.Closer // empty; it keeps a second relay from emptying this one's folder
	server   *bus.Server
	conn     *bus.Conn
	upstream *bus.Upstream
	copied   atomic.Uint64 // bytes
}

// Open locks the folder and starts the region's bus. The caller must Close it.
func Open(cfg Config) (*Relay, error) {
	if err := cfg.Check(cfg.AllowUnauthenticated); err != nil {
		return nil, err
	}
	r := &Relay{cfg: cfg}
	if err := r.open(); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	metrics := promauto.With(cfg.Metrics)
	metrics.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "satcast_relay_upstream_connected", Help: "1 while the relay is connected to the hub.",
	}, func() float64 { return bus.Indicator(r.upstream.Connected()) })
	metrics.NewCounterFunc(prometheus.CounterOpts{
		Name: "satcast_relay_copied_bytes_total", Help: "How much of the log has crossed to this relay.",
	}, func() float64 { return float64(r.copied.Load()) })
	return r, nil
}

func (r *Relay) open() (err error) {
	dir := r.cfg.dir()
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	r.lock, err = disk.Lock(filepath.Join(dir, "lock"), disk.LockWait)
	if errors.Is(err, disk.ErrLocked) {
		return fmt.Errorf("%s is in use by another relay: give each its own --datadir", dir)
	} else if err != nil {
		return fmt.Errorf("locking %s: %w", dir, err)
	}
	if r.server, err = bus.StartServer(r.cfg.Server(filepath.Join(dir, "log"), r.cfg.Log)); err != nil {
		return err
	}
	if r.conn, err = r.server.Connect(); err != nil {
		return err
	}
	r.upstream, err = r.server.Upstream(r.conn, bus.UpstreamConfig{URLs: r.cfg.Upstream, CAFile: r.cfg.BusTLSCA, Metrics: r.cfg.Metrics})
	return err
}

// Run relays until ctx ends.
func (r *Relay) Run(ctx context.Context) error {
	listen.Announce(r.cfg.Log, "bus", r.server.Addr())
	return r.upstream.Run(ctx, func(bytes int) { r.copied.Add(uint64(bytes)) })
}

// Ready says why the region is not getting the log, or returns nil.
func (r *Relay) Ready() error {
	if err := cmp.Or(r.upstream.Ready(), r.conn.Ready(), r.server.StoreReady()); err != nil {
		return err
	}
	if r.copied.Load() == 0 || r.upstream.Meter().Silence() > silenceLimit {
		return errors.New("no record is coming from the hub")
	}
	return nil
}

// Close stops the bus and releases the folder. Run must have returned.
func (r *Relay) Close() error {
	if r.upstream != nil {
		r.upstream.Close()
	}
	if r.conn != nil {
		r.conn.Close()
	}
	if r.server != nil {
		r.server.Close()
	}
	if r.lock == nil {
		return nil
	}
	return r.lock.Close()
}
