// Package gateway is the role that serves clients, over gRPC, WebSocket, SSE and plain HTTP. It keeps
// nothing on disk.
package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/satcast/satcast/edge-gateway/internal/admin"
	"github.com/satcast/satcast/edge-gateway/internal/api"
	"github.com/satcast/satcast/edge-gateway/internal/event"
	"github.com/satcast/satcast/edge-gateway/internal/grpcserver"
	"github.com/satcast/satcast/edge-gateway/internal/httpserver"
	"github.com/satcast/satcast/edge-gateway/internal/render"
	"github.com/satcast/satcast/edge-gateway/internal/stream"
	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/certs"
	"github.com/satcast/satcast/internal/descriptor"
	"github.com/satcast/satcast/internal/listen"
	"github.com/satcast/satcast/internal/record"
)

// Gateway is an open gateway.
type Gateway struct {
	cfg        Config
	conn       *bus.Conn
	tenants    *tenant.Registry
	engine     *stream.Engine
	admin      *admin.Admin
	api        *api.API
	jsonAPI    http.Handler
	certs      []*certs.Store
	grpc, http endpoint
}

type endpoint struct {
	listener net.Listener
	certs    *certs.Store // nil for plaintext
}

// Open loads the gateway's files and binds its listeners. The caller must Close it, and then the bus.
func Open(cfg Config, conn *bus.Conn) (*Gateway, error) {
	if err := cfg.check(); err != nil {
		return nil, err
	}
	g := &Gateway{cfg: cfg, conn: conn}
	if err := g.open(conn); err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

func (g *Gateway) open(conn *bus.Conn) (err error) {
	cfg := &g.cfg
	if g.grpc, err = g.listen(cfg.GRPC, cfg.grpcTLS()); err != nil {
		return fmt.Errorf("--grpc: %w", err)
	}
	if g.http, err = g.listen(cfg.HTTP, cfg.httpTLS()); err != nil {
		return fmt.Errorf("--http: %w", err)
	}
	g.tenants, err = tenant.Open(tenant.Config{
		AuthFile: cfg.AuthFile, RedisURL: cfg.Redis, RedisTLS: cfg.redisTLS(), Log: cfg.Log, Metrics: cfg.Metrics,
		// Without a token file, check lets a listener leave loopback only by one of these options.
		OpenAdmin: !cfg.AllowUnauthenticated && !cfg.GRPCMutualTLS, StoresRevoked: cfg.Ledgers != nil,
	})
	if err != nil {
		return err
	}
	limits, err := cfg.limits()
	if err != nil {
		return err
	}
	cfg.Log.Info("room for clients", "client-memory", limits.Memory/1_000_000, "streams", limits.Files)
	g.engine = stream.NewEngine(stream.Config{
		Bus: conn, Tenants: g.tenants, Curve: cfg.Curve, Scheduler: cfg.Scheduler, Limits: limits, Log: cfg.Log, Metrics: cfg.Metrics, SilenceLimit: cfg.SilenceLimit,
		Stamper:    &event.Stamper{Node: record.NewNodeID(cfg.Region, g.GRPCAddr().String(), g.HTTPAddr().String()), Region: cfg.Region, Started: time.Now()},
		RingEvents: int(cfg.RingEvents), DigestBytes: int(cfg.DigestCache) * 1_000_000,
		MinPrefixBits: cfg.MinPrefixBits, MaxPrefixBits: cfg.MaxPrefixBits,
		Prevouts: render.PrevoutMeta(cfg.PrevoutMeta),
	})
	g.admin = admin.New(admin.Config{
		Name: g.name(), Bus: conn, Engine: g.engine, Tenants: g.tenants, Store: cfg.Ledgers, Log: cfg.Log, Metrics: cfg.Metrics,
	})
	g.api = api.New(api.Config{
		Engine: g.engine, Tenants: g.tenants, Scheduler: cfg.Scheduler, Ledgers: cfg.Ledgers, MaxCalls: int(cfg.MaxCalls), Log: cfg.Log, Metrics: cfg.Metrics,
		OnlyPublicWebhooks: cfg.OnlyPublicWebhooks, Admin: g.admin,
	})
	g.jsonAPI, err = g.api.Handler()
	return err
}

func (g *Gateway) listen(addr string, files certs.Config) (e endpoint, err error) {
	if files.Given() {
		files.Log = g.cfg.Log
		store, err := certs.Load(files)
		if err != nil {
			return e, err
		}
		g.certs, e.certs = append(g.certs, store), store
	}
	e.listener, err = net.Listen("tcp", addr)
	return e, err
}

// name is how an operator knows the gateway.
func (g *Gateway) name() string {
	host, _ := os.Hostname() // the address alone still tells a machine's gateways apart
	return host + "/" + g.GRPCAddr().String()
}

// GRPCAddr returns where gRPC is served.
func (g *Gateway) GRPCAddr() net.Addr { return g.grpc.listener.Addr() }

// HTTPAddr returns where /ws, /sse and /v1 are served.
func (g *Gateway) HTTPAddr() net.Addr { return g.http.listener.Addr() }

// Ready says why the gateway cannot serve every kind of stream, or returns nil.
func (g *Gateway) Ready() error {
	err := g.engine.Ready()
	if ignored := g.conn.IgnoredShard(); err != nil && ignored != nil && g.conn.Ready() == nil {
		return fmt.Errorf("%w; %w", err, ignored)
	}
	return err
}

// HistoryReady says why the address index cannot answer yet, or returns nil.
func (g *Gateway) HistoryReady(ctx context.Context) error {
	index, err := g.engine.View().AddressIndex(ctx)
	if err == nil && (index == nil || index.Building) {
		err = errors.New("the address index is not built")
	}
	return err
}

// Await returns once the gateway has read the log up to a position, or ctx ends.
func (g *Gateway) Await(ctx context.Context, at record.Position) error {
	return g.engine.Await(ctx, at)
}

// Reload reads the token file and certificates again, and takes PrevoutMeta and GRPCClientNames from
// cfg. No other option can change while the gateway runs.
func (g *Gateway) Reload(cfg Config) {
	g.tenants.Reload()
	for _, store := range g.certs {
		store.Reload()
	}
	if g.cfg.GRPCMutualTLS {
		g.grpc.certs.Allow(cfg.GRPCClientNames)
	}
	g.engine.SetPrevouts(render.PrevoutMeta(cfg.PrevoutMeta))
	g.cfg.Log.Info("reloaded", "streamprevoutmeta", cfg.PrevoutMeta)
}

// Drain sends the gateway's clients elsewhere, at the configured pace. Run must go on meanwhile.
func (g *Gateway) Drain(ctx context.Context) {
	g.cfg.Log.Info("draining", "delay", g.cfg.DrainDelay, "period", g.cfg.DrainPeriod)
	deadline := time.Now().Add(g.cfg.DrainDelay + g.cfg.DrainPeriod)
	g.engine.Drain(ctx, g.cfg.DrainDelay, g.cfg.DrainPeriod)
	g.api.Drain(ctx, deadline)
}

// Run serves until ctx ends. Open streams are then told to try again.
func (g *Gateway) Run(ctx context.Context) error {
	cfg := &g.cfg
	listen.Announce(cfg.Log, "grpc", g.GRPCAddr())
	listen.Announce(cfg.Log, "http", g.HTTPAddr())
	group, ctx := errgroup.WithContext(ctx)
	// Redis is needed until the last stream has given back its units.
	counting, stopCounting := context.WithCancel(context.WithoutCancel(ctx))
	group.Go(func() error { defer stopCounting(); return g.engine.Run(ctx) })
	group.Go(func() error { return g.tenants.Run(counting) })
	group.Go(func() error { return g.admin.Run(ctx) })
	group.Go(func() error { descriptor.Prepare(); return nil })
	group.Go(func() error { g.api.Run(ctx); return nil })
	group.Go(func() error { g.reportTokenFile(ctx); return nil })
	for _, store := range g.certs {
		group.Go(func() error { return store.Run(ctx) })
	}
	group.Go(func() error {
		return grpcserver.Serve(ctx, g.grpc.listener, grpcserver.Config{
			Engine: g.engine, API: g.api, TLS: g.grpc.certs, MaxEntries: cfg.GRPCMaxEntries,
			Gate: cfg.gate("--grpc", cfg.GRPCMaxConns, "--eventsgrpcmaxconns", cfg.AuthFile != "" || cfg.GRPCMutualTLS),
		})
	})
	var httpTLS *tls.Config
	if g.http.certs != nil {
		httpTLS = g.http.certs.TLSConfig("http/1.1")
	}
	group.Go(func() error {
		return httpserver.Serve(ctx, g.http.listener, httpserver.Config{
			Engine: g.engine, API: g.jsonAPI, TLS: httpTLS, Log: cfg.Log, Origins: cfg.AllowOrigin,
			Gate:            cfg.gate("--http", cfg.HTTPMaxSockets, "--streamwsmaxsockets", cfg.AuthFile != ""),
			MaxMessageBytes: cfg.HTTPMaxMessage, MaxEntries: cfg.HTTPMaxEntries,
		})
	})
	return group.Wait()
}

// Close releases the listeners, if Run has not.
func (g *Gateway) Close() {
	for _, e := range []endpoint{g.grpc, g.http} {
		if e.listener != nil {
			_ = e.listener.Close() // it can only be closed already
		}
	}
}
