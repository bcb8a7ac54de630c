// Package publisher is the role that follows the chain. It hosts the bus, writes the log, and
// serves history and JSON-RPC.
package publisher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/satcast/satcast/core-publisher/internal/addressindex"
	"github.com/satcast/satcast/core-publisher/internal/health"
	"github.com/satcast/satcast/core-publisher/internal/history"
	"github.com/satcast/satcast/core-publisher/internal/insync"
	"github.com/satcast/satcast/core-publisher/internal/journal"
	"github.com/satcast/satcast/core-publisher/internal/logwriter"
	"github.com/satcast/satcast/core-publisher/internal/rpc"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/core-publisher/internal/tweakindex"
	"github.com/satcast/satcast/core-publisher/internal/webhook"
	"github.com/satcast/satcast/core-publisher/internal/zmq"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/listen"
	"github.com/satcast/satcast/internal/record"
)

// Publisher is an open publisher.
type Publisher struct {
	cfg       Config
	journal   *journal.Journal
	judge     *insync.Judge
	source    *chainSource
	tweaks    *tweakindex.Index   // nil if it is off
	addresses *addressindex.Index // likewise
	zmq       *zmq.Publisher
	monitor   *health.Monitor
	hooks     *webhook.Dispatcher
	rpc       *rpc.Server
	server    *bus.Server
	conn      *bus.Conn
	writer    *logwriter.Writer
	post      *bus.Post
	peers     []bus.Peer
	reader    func(context.Context, record.Position) error // see AwaitReader; may be nil

	closers []func() error // in the order of opening
}

// Open locks the data folder, loads the chain and binds the listeners. The caller must Close it.
func Open(ctx context.Context, cfg Config) (*Publisher, error) {
	if err := cfg.check(); err != nil {
		return nil, err
	}
	p := &Publisher{cfg: cfg, post: bus.NewPost()}
	p.cfg.warnings = func() []string { return p.monitor.Warnings() }
	if err := p.open(ctx); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func (p *Publisher) open(ctx context.Context) (err error) {
	cfg := &p.cfg
	if p.journal, err = journal.Open(p.dir(), cfg.Network); err != nil {
		return err
	}
	p.closers = append(p.closers, p.journal.Close)

	hub := cfg.Server(filepath.Join(p.dir(), "log"), cfg.Log)
	hub.LeafAddr = cfg.LeafListen
	if p.server, err = bus.StartServer(hub); err != nil {
		return err
	}
	p.closers = append(p.closers, func() error { p.server.Close(); return nil })
	if p.conn, err = p.server.Connect(); err != nil {
		return err
	}
	p.closers = append(p.closers, func() error { p.conn.Close(); return nil })

	if err := p.dialPeers(); err != nil {
		return err
	}

	p.judge = insync.NewJudge(cfg.Sync, cfg.Network, cfg.Log)
	if cfg.Core.RPC != "" {
		p.source, err = openCore(ctx, cfg, p.journal, p.judge)
	} else {
		p.source, err = openSource(cfg, p.dir(), p.judge)
	}
	if err != nil {
		return err
	}
	p.closers = append(p.closers, p.source.close)

	if err := p.openTweaks(); err != nil {
		return err
	}
	if err := p.openAddresses(); err != nil {
		return err
	}
	notices := logwriter.NewNotices()
	if err := p.openAlerts(notices); err != nil {
		return err
	}
	if p.zmq, err = zmq.Open(zmq.Config{Options: cfg.ZMQ, Initial: p.source.download.Initial, Log: cfg.Log, Metrics: cfg.Metrics}); err != nil {
		return err
	}
	p.closers = append(p.closers, p.zmq.Close)
	maps.Copy(p.source.methods, p.zmq.Methods())
	p.settleChanges(p.source.methods)

	p.rpc, err = rpc.Listen(rpc.Config{
		Addr: cfg.RPC, User: cfg.RPCUser, Password: cfg.RPCPassword, CookiePath: p.CookiePath(), Log: cfg.Log, Metrics: cfg.Metrics,
	}, p.source.methods)
	if err != nil {
		return fmt.Errorf("--rpc: %w", err)
	}
	p.closers = append(p.closers, p.rpc.Close)

	p.writer, err = logwriter.Start(ctx, logwriter.Config{
		Source: source.Observe(p.judge.Watch(p.source), p.zmq.Step, p.monitor.Step), Notices: notices,
		Taps: []logwriter.Tap{p.zmq, p.hooks}, Reorged: p.monitor.Reorged, NodeID: record.NewNodeID(p.dir()), Name: p.name(),
		Journal: p.journal, Server: p.server, Conn: p.conn, Log: cfg.Log, Metrics: cfg.Metrics,
	})
	return err
}

func (p *Publisher) dir() string { return p.cfg.dir() }

// CookiePath returns the file that holds the RPC credential when no password is set.
func (p *Publisher) CookiePath() string { return filepath.Join(p.dir(), ".cookie") }

// RPCAddr returns where JSON-RPC is served.
func (p *Publisher) RPCAddr() net.Addr { return p.rpc.Addr() }

// Connect returns a bus connection for another role in this process.
func (p *Publisher) Connect() (*bus.Conn, error) { return p.server.Connect() }

// Run publishes until ctx ends or the node fails.
func (p *Publisher) Run(ctx context.Context) error {
	listen.Announce(p.cfg.Log, "bus", p.server.Addr())
	if addr := p.server.LeafAddr(); addr != nil {
		listen.Announce(p.cfg.Log, "leaf", addr)
	}
	listen.Announce(p.cfg.Log, "rpc", p.rpc.Addr())
	copies := p.newCopies()
	service := &history.Service{
		Network: p.cfg.Network, Txs: p.txFinder(), Source: p.journal.Backs(p.source), Journal: p.journal, Writer: p.writer, Metrics: p.cfg.Metrics,
		Tweaks: p.tweaks, Addresses: p.addresses, Oldest: p.source.oldest, Name: p.name(), AwaitsCopy: copies.Await,
	}
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { p.writer.Run(ctx); return nil })
	g.Go(func() error { return service.Serve(ctx, p.conn) })
	g.Go(func() error { return p.serveDesk(ctx, service.Txs) })
	g.Go(func() error { return p.rpc.Serve(ctx) })
	g.Go(func() error { return p.zmq.Run(ctx) })
	g.Go(func() error { p.monitor.Run(ctx); return nil })
	g.Go(func() error { return p.hearGateways(ctx) })
	g.Go(func() error { return p.answerSurveys(ctx) })
	g.Go(func() error { copies.Run(ctx); return nil })
	if p.tweaks != nil {
		g.Go(func() error { p.tweaks.Run(ctx); return nil })
	}
	if p.addresses != nil {
		g.Go(func() error { p.addresses.Run(ctx); return nil })
	}
	if p.source.restore != nil {
		g.Go(func() error { return p.restoreMempool(ctx) })
	}
	g.Go(func() error { return p.source.run(ctx) })
	return g.Wait()
}

// Ready says why the publisher is not publishing or is not in sync, or returns nil.
func (p *Publisher) Ready() error {
	return cmp.Or(p.source.Ready(), p.server.StoreReady(), p.writer.Ready())
}

// Close flushes the chain and releases the data folder. Run must have returned.
func (p *Publisher) Close() error {
	var err error
	for _, closer := range slices.Backward(p.closers) {
		err = errors.Join(err, closer())
	}
	return err
}
