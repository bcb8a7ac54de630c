package publisher

import (
	"context"
	"errors"
	"io/fs"

	"github.com/satcast/satcast/core-publisher/internal/follower"
	"github.com/satcast/satcast/core-publisher/internal/journal"
	"github.com/satcast/satcast/core-publisher/internal/webhook"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/checkup"
	"github.com/satcast/satcast/internal/disk"
	"github.com/satcast/satcast/internal/listen"
)

// Check reports what would keep a publisher from starting, or from working well.
func Check(ctx context.Context, report checkup.Report, cfg Config) {
	_, _, badRules := cfg.Rules.Resolve(cfg.Network)
	if report.Options(
		cfg.check(), badRules, cfg.checkBlockFiles(), cfg.Peers.Check(), cfg.ZMQ.Check(),
		listen.Check("--rpc", cfg.RPC), listen.Check("--leaf-listen", cfg.LeafListen), listen.Check("--listen", cfg.Peers.Listen),
	) {
		report.OK("options", "the publisher's are valid, for %s", cfg.Network)
	}
	cfg.Alerts.CheckNotify(report)
	webhook.Check(report, cfg.AlertFile)
	bus.CheckHost(report, cfg.HostConfig)
	bus.CheckPeers(ctx, report, cfg.peers(), cfg.Network)

	core := follower.Config{Options: cfg.Core, Network: cfg.Network}
	followable := cfg.Core.RPC != "" && cfg.Core.Check() == nil && follower.Check(ctx, report, core)

	wanted, option := cfg.Alerts.DiskFloor(), "--alertdiskfreemb"
	if log := uint64(cfg.LogSize) * megabyte; log > wanted {
		wanted, option = log, "--log-size"
	}
	if !disk.CheckFolder(report, cfg.dir(), wanted, option) {
		return
	}
	// It comes last, since a publisher cannot start while its journal is being read.
	const subject = "journal"
	j, err := journal.OpenToRead(cfg.dir(), cfg.Network)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case errors.Is(err, disk.ErrLocked):
		report.OK(subject, "a running satcast has it, so it was not read")
	case errors.Is(err, disk.ErrDamaged):
		report.Fail(subject, err, "see \"A damaged file\" in the manual")
	case err != nil:
		report.Fail(subject, err, "use the user, the release and the network that made it, or another --datadir")
	default:
		defer j.Close()
		report.OK(subject, "it is whole, and of this network")
		if core.Journal = j; followable {
			follower.CheckJournal(ctx, report, core)
		}
	}
}
