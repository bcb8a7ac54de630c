package publisher

import (
	"context"
	"fmt"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/satcast/satcast/core-publisher/internal/follower"
	"github.com/satcast/satcast/core-publisher/internal/insync"
	"github.com/satcast/satcast/core-publisher/internal/journal"
)

// openCore opens the follower of Bitcoin Core. It starts from the last tip that was published, so
// what the chain did meanwhile is told as it would have been live.
func openCore(ctx context.Context, cfg *Config, j *journal.Journal, judge *insync.Judge) (*chainSource, error) {
	f, err := follower.Open(ctx, follower.Config{Options: cfg.Core, Network: cfg.Network, Journal: j, Judge: judge, Log: cfg.Log, Metrics: cfg.Metrics})
	if err != nil {
		return nil, err
	}
	return &chainSource{
		Source: f, archive: f, txIndex: f.TxIndex, methods: f.Methods(), download: f.Download(), read: f.Reading, oldest: f.Oldest,
		sender: f,
		run:    func(ctx context.Context) error { f.Run(ctx); return nil },
		close:  func() error { f.Close(); return nil },
	}, nil
}

// checkCore refuses options that would silently do nothing, because they are the embedded node's.
func (c *Config) checkCore() error {
	if err := c.Core.Check(); err != nil || c.Core.RPC == "" {
		return err
	}
	var unset Config
	if err := kong.ApplyDefaults(&unset); err != nil {
		return err
	}
	for _, option := range []struct {
		name  string
		given bool
	}{
		{"txindex", c.TxIndex},
		{"loadblock", len(c.LoadBlock) > 0},
		{"maxmempool", c.MaxMempool != unset.MaxMempool},
		{"mempoolexpiry", c.MempoolExpiry != unset.MempoolExpiry},
		{"acceptnonstdtxn", c.AcceptNonStandard},
		{"connect", slices.ContainsFunc(c.Peers.Connect, func(peer string) bool { return peer != "0" })},
		{"addnode", len(c.Peers.AddNode) > 0},
		{"listen", c.Peers.Listen != ""},
		{"externalip", c.Peers.ExternalIP != ""},
		{"maxconnections", c.Peers.MaxConnections != unset.Peers.MaxConnections},
		{"bantime", c.Peers.BanTime != unset.Peers.BanTime},
		{"whitelist", len(c.Peers.Whitelist) > 0},
		{"assumevalid", c.Peers.AssumeValid != ""},
		{"minimumchainwork", c.Rules.MinimumChainWork != ""},
		{"signetchallenge", c.Rules.SignetChallenge != ""},
	} {
		if option.given {
			return fmt.Errorf("--%s is for the embedded node, which does not run with --core-rpc: give it to Bitcoin Core", option.name)
		}
	}
	return nil
}
