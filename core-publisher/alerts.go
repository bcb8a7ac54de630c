package publisher

import (
	"context"
	"errors"
	"maps"

	"github.com/satcast/satcast/core-publisher/internal/health"
	"github.com/satcast/satcast/core-publisher/internal/logwriter"
	"github.com/satcast/satcast/core-publisher/internal/node"
	"github.com/satcast/satcast/core-publisher/internal/p2p"
	"github.com/satcast/satcast/core-publisher/internal/webhook"
	"github.com/satcast/satcast/internal/bus"
)

// readNode returns the embedded node's state for the detectors.
func readNode(n *node.Node, peers *p2p.Network) health.Reading {
	pool, tip := n.MempoolStats(), n.Tip()
	r := health.Reading{Height: tip.Height, MempoolBytes: pool.Usage, MempoolCap: pool.MaxUsage, MinFeeRate: n.MinFeeRate()}
	r.PeersIn, r.PeersOut = peers.Counts()
	return r
}

// openAlerts starts watching the open source. Its status events go to notices.
func (p *Publisher) openAlerts(notices *logwriter.Notices) (err error) {
	cfg, s := &p.cfg, p.source
	p.monitor = health.New(health.Config{
		Options: cfg.Alerts, Network: cfg.Network, Dir: p.dir(), Download: s.download, Read: s.read,
		Post: notices.Post, Log: cfg.Log, Metrics: cfg.Metrics,
	})
	maps.Copy(s.methods, p.monitor.Methods())
	if p.hooks, err = webhook.Open(webhook.Config{File: cfg.AlertFile, Synced: s.download.OverBy, Log: cfg.Log, Metrics: cfg.Metrics}); err != nil {
		return err
	}
	p.closers = append(p.closers, func() error { p.hooks.Close(); return nil })
	return nil
}

// hearGateways passes their reports to the monitor until ctx ends.
func (p *Publisher) hearGateways(ctx context.Context) error {
	reports, err := bus.TokenFiles.Listen(p.conn)
	if err == nil {
		reports.Run(ctx, p.monitor.TokenFile)
	}
	return err
}

// Reload reads --alertfile again, and takes the other alert options from cfg. No other option can
// change while the publisher runs.
func (p *Publisher) Reload(cfg Config) {
	err := cfg.Alerts.Check()
	// Hooks first, so that a new one hears what the new thresholds raise.
	if failure := errors.Join(err, p.hooks.Reload()); failure != nil {
		p.cfg.Log.Error("some alert options were not reloaded; the old ones stay in force", "error", failure)
	}
	if err == nil {
		p.monitor.Reload(cfg.Alerts)
		p.cfg.Log.Info("read the alert options again")
	}
}
