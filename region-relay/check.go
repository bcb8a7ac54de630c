package relay

import (
	"context"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/checkup"
	"github.com/satcast/satcast/internal/disk"
)

// Check reports what would keep a relay from starting, or from working well.
func Check(ctx context.Context, report checkup.Report, cfg Config) {
	if report.Options(cfg.Check(cfg.AllowUnauthenticated)) {
		report.OK("options", "the relay's are valid")
	}
	bus.CheckHost(report, cfg.HostConfig)
	bus.CheckUpstream(ctx, report, bus.ClientConfig{Bus: cfg.Upstream, BusToken: cfg.BusToken, BusSecondToken: cfg.BusSecondToken, BusTLSCA: cfg.BusTLSCA})
	disk.CheckFolder(report, cfg.dir(), uint64(cfg.LogSize)*1_000_000, "--log-size")
}
