//go:build fixture

package publisher

import (
	"context"
	"time"

	"github.com/satcast/satcast/core-publisher/internal/fixture"
	"github.com/satcast/satcast/core-publisher/internal/health"
)

type fixtureOptions struct {
	Fixture bool `help:"Run no node, and publish the unchecked blocks given to the feedblock RPC."`
}

func openSource(cfg *Config, dir string) (*chainSource, error) {
	if !cfg.Fixture {
		return openNode(cfg, dir)
	}
	f := fixture.New()
	return &chainSource{
		Source: f, txIndex: f.TxIndex, methods: f.Methods(), now: time.Now, read: func() health.Reading { return health.Reading{TipTime: time.Now()} },
		run: func(context.Context) error { return nil }, close: func() error { return nil },
	}, nil
}
