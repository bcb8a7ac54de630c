package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	publisher "github.com/satcast/satcast/core-publisher"
	gateway "github.com/satcast/satcast/edge-gateway"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/ledger"
	keeper "github.com/satcast/satcast/ledger-keeper"
	shard "github.com/satcast/satcast/matcher-shard"
	relay "github.com/satcast/satcast/region-relay"
)

type runCommand struct {
	Demo      bool             `help:"Generate regtest payments, blocks and reorgs, and a ledger of them, with --addressindex and --webhook-allow-private, in a temporary folder unless --datadir is given."`
	Common    commonOptions    `embed:""`
	Publisher publisher.Config `embed:"" group:"Publisher:"`
	Gateway   gateway.Config   `embed:"" group:"Gateway:"`
	Ledgers   databaseOptions  `embed:"" group:"Ledgers:"`
	Keeper    keeper.Config    `embed:"" group:"Ledgers:"`
}

func (c *runCommand) Run(ctx context.Context, reparse reparser) error {
	c.Common.Metrics = cmp.Or(c.Common.Metrics, new("127.0.0.1:7353"))
	return serve(ctx, &c.Common, reparse, func(ctx context.Context, p *process) error {
		if c.Demo {
			c.Keeper.WebhookAllowPrivate = true
			if err := prepareDemo(p, &c.Publisher); err != nil {
				return err
			}
		}
		pub, gw, err := c.openRoles(ctx, p)
		if err == nil && c.Demo {
			p.tasks = append(p.tasks, func(ctx context.Context) error { return runDemo(ctx, p, c, pub, gw) })
		}
		return err
	})
}

func (c *runCommand) openRoles(ctx context.Context, p *process) (*publisher.Publisher, *gateway.Gateway, error) {
	if err := defaultDataDir(&c.Publisher.DataDir); err != nil {
		return nil, nil, err
	}
	pub, err := p.openPublisher(ctx, c.Publisher, func(cli *commandLine) publisher.Config { return cli.Run.Publisher })
	if err != nil {
		return nil, nil, err
	}
	if err := p.openShard(pub.Connect); err != nil {
		return nil, nil, err
	}
	if err := c.openLedgers(ctx, p, pub); err != nil {
		return nil, nil, err
	}
	c.Gateway.OnlyPublicWebhooks = !c.Keeper.WebhookAllowPrivate
	gw, err := p.openGateway(c.Gateway, pub.Connect, func(cli *commandLine) gateway.Config { return cli.Run.Gateway })
	if err != nil {
		return nil, nil, err
	}
	pub.AwaitReader(gw.Await)
	return pub, gw, nil
}

func (c *runCommand) openLedgers(ctx context.Context, p *process, pub *publisher.Publisher) (err error) {
	var keepers *ledger.Store
	if c.Ledgers.Database == "" {
		keepers, err = p.openSQLite(ctx, c.Publisher.DataDir, c.Publisher.Network)
		c.Gateway.Ledgers = keepers
	} else if keepers, err = p.openPostgres(c.Ledgers.Database, pub.Connect); err == nil {
		// Clients' calls must not take the connections that the keeper's lease needs.
		c.Gateway.Ledgers, err = p.openPostgres(c.Ledgers.Database, pub.Connect)
	}
	if err != nil {
		return err
	}
	return p.openKeeper(c.Keeper, pub.Connect, keepers)
}

type publisherCommand struct {
	Common    commonOptions    `embed:""`
	Publisher publisher.Config `embed:""`
}

func (c *publisherCommand) Run(ctx context.Context, reparse reparser) error {
	return serve(ctx, &c.Common, reparse, func(ctx context.Context, p *process) error {
		_, err := p.openPublisher(ctx, c.Publisher, func(cli *commandLine) publisher.Config { return cli.Publisher.Publisher })
		return err
	})
}

type relayCommand struct {
	Common commonOptions `embed:""`
	Relay  relay.Config  `embed:""`
}

func (c *relayCommand) Run(ctx context.Context, reparse reparser) error {
	return serve(ctx, &c.Common, reparse, func(_ context.Context, p *process) error { return p.openRelay(c.Relay) })
}

type matcherCommand struct {
	Common commonOptions    `embed:""`
	Bus    bus.ClientConfig `embed:""`
}

func (c *matcherCommand) Run(ctx context.Context, reparse reparser) error {
	return serve(ctx, &c.Common, reparse, func(_ context.Context, p *process) error { return p.openShard(p.dialer(c.Bus)) })
}

type gatewayCommand struct {
	Common  commonOptions    `embed:""`
	Bus     bus.ClientConfig `embed:""`
	Gateway gateway.Config   `embed:""`
	Ledgers databaseOptions  `embed:""`
}

func (c *gatewayCommand) Run(ctx context.Context, reparse reparser) error {
	return serve(ctx, &c.Common, reparse, func(_ context.Context, p *process) (err error) {
		if c.Ledgers.Database != "" {
			if c.Gateway.Ledgers, err = p.openPostgres(c.Ledgers.Database, p.dialer(c.Bus)); err != nil {
				return err
			}
		}
		_, err = p.openGateway(c.Gateway, p.dialer(c.Bus), func(cli *commandLine) gateway.Config { return cli.Gateway.Gateway })
		return err
	})
}

type keeperCommand struct {
	Common  commonOptions    `embed:""`
	Bus     bus.ClientConfig `embed:""`
	Ledgers databaseOptions  `embed:""`
	Keeper  keeper.Config    `embed:""`
}

func (c *keeperCommand) Run(ctx context.Context, reparse reparser) error {
	if err := c.Ledgers.required(); err != nil {
		return err
	}
	return serve(ctx, &c.Common, reparse, func(_ context.Context, p *process) error {
		store, err := p.openPostgres(c.Ledgers.Database, p.dialer(c.Bus))
		if err != nil {
			return err
		}
		return p.openKeeper(c.Keeper, p.dialer(c.Bus), store)
	})
}

// dialer makes a role's connection to the bus.
type dialer func() (*bus.Conn, error)

func (p *process) dialer(cfg bus.ClientConfig) dialer {
	return func() (*bus.Conn, error) {
		conn, err := bus.Dial(cfg, p.log)
		if err == nil {
			p.tasks = append(p.tasks, conn.Refusal)
		}
		return conn, err
	}
}

// openPublisher and openGateway take pick, which finds the role's options for a reload.
func (p *process) openPublisher(ctx context.Context, cfg publisher.Config, pick func(*commandLine) publisher.Config) (*publisher.Publisher, error) {
	if err := defaultDataDir(&cfg.DataDir); err != nil {
		return nil, err
	}
	cfg.AllowUnauthenticated, cfg.Log, cfg.Metrics = p.options.AllowUnauthenticated, p.log, p.metrics
	cfg.Curve = p.curve
	pub, err := publisher.Open(ctx, cfg)
	if err != nil {
		return nil, err
	}
	p.closers = append(p.closers, pub.Close)
	p.add(pub)
	p.drains = append(p.drains, pub.HandOver)
	p.reloaders = append(p.reloaders, func(cli *commandLine) { pub.Reload(pick(cli)) })
	return pub, nil
}

func (p *process) openRelay(cfg relay.Config) error {
	if err := defaultDataDir(&cfg.DataDir); err != nil {
		return err
	}
	cfg.AllowUnauthenticated, cfg.Log, cfg.Metrics = p.options.AllowUnauthenticated, p.log, p.metrics
	r, err := relay.Open(cfg)
	if err != nil {
		return err
	}
	p.closers = append(p.closers, r.Close)
	p.add(r)
	return nil
}

func defaultDataDir(dir *string) error {
	if *dir != "" {
		return nil
	}
	base, err := userDataDir()
	if err != nil {
		return fmt.Errorf("give --datadir: %w", err)
	}
	*dir = filepath.Join(base, "satcast")
	return nil
}

func userDataDir() (string, error) {
	if runtime.GOOS == "darwin" || runtime.GOOS == "windows" {
		return os.UserConfigDir() // which is for data too there
	}
	if dir := os.Getenv("XDG_DATA_HOME"); dir != "" {
		return dir, nil
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "share"), err
}

func (p *process) openShard(dial dialer) error {
	conn, err := dial()
	if err != nil {
		return err
	}
	p.atExit(conn.Close)
	p.add(shard.New(shard.Config{Bus: conn, Log: p.log, Metrics: p.metrics}))
	return nil
}

func (p *process) openKeeper(cfg keeper.Config, dial dialer, store *ledger.Store) error {
	conn, err := dial()
	if err != nil {
		return err
	}
	p.atExit(conn.Close)
	cfg.Log, cfg.Metrics = p.log, p.metrics
	p.add(keeper.New(cfg, conn, store))
	return nil
}

func (p *process) openGateway(cfg gateway.Config, dial dialer, pick func(*commandLine) gateway.Config) (*gateway.Gateway, error) {
	conn, err := dial()
	if err != nil {
		return nil, err
	}
	p.atExit(conn.Close)
	cfg.AllowUnauthenticated, cfg.Log, cfg.Metrics = p.options.AllowUnauthenticated, p.log, p.metrics
	cfg.Curve, cfg.Scheduler = p.curve, p.scheduler
	gw, err := gateway.Open(cfg, conn)
	if err != nil {
		return nil, err
	}
	p.atExit(gw.Close)
	p.add(gw)
	p.drains = append(p.drains, gw.Drain)
	p.reloaders = append(p.reloaders, func(cli *commandLine) { gw.Reload(pick(cli)) })
	return gw, nil
}
