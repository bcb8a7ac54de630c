//go:build fixture

package publisher

import (
	"context"
	"time"

	"github.com/satcast/satcast/core-publisher/internal/fixture"
	"github.com/satcast/satcast/core-publisher/internal/health"
	"github.com/satcast/satcast/core-publisher/internal/insync"
)

type fixtureOptions struct {
	Fixture bool `help:"Run no node, and publish the unchecked blocks given to the feedblock RPC."`
}

func openSource(cfg *Config, dir string, judge *insync.Judge) (*chainSource, error) {
	if !cfg.Fixture {
		return openNode(cfg, dir, judge)
	}
	f := fixture.New()
	return &chainSource{
		Source: f, archive: f, txIndex: f.TxIndex, methods: f.Methods(), read: func() health.Reading { return health.Reading{} },
		download: insync.NewDownload(0, time.Now(), time.Now, nil),
		run:      func(context.Context) error { judge.Report(insync.Facts{MempoolWhole: true}); return nil },
		close:    func() error { return nil },
	}, nil
}
