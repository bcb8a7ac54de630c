package publisher

import (
	"context"
	"fmt"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/satcast/satcast/core-publisher/internal/health"
	"github.com/satcast/satcast/core-publisher/internal/node"
	"github.com/satcast/satcast/core-publisher/internal/noderpc"
	"github.com/satcast/satcast/core-publisher/internal/rpc"
	"github.com/satcast/satcast/core-publisher/internal/source"
)

// chainSource is a source with what the publisher needs to host it.
type chainSource struct {
	source.Source
	methods rpc.Methods
	now     func() time.Time // the node's clock
	read    func() health.Reading
	run     func(context.Context) error
	close   func() error
}

// openNode opens the btcd node that runs inside this process.
func openNode(cfg *Config, dir string) (*chainSource, error) {
	params, err := cfg.Network.Params()
	if err != nil {
		return nil, err
	}
	for _, path := range cfg.LoadBlock {
		if _, err := os.Stat(path); err != nil {
			return nil, fmt.Errorf("--loadblock: %w", err)
		}
	}
	n, err := node.Open(node.Config{
		Dir:             dir,
		Params:          params,
		TxIndex:         cfg.TxIndex,
		MaxMempoolBytes: int64(cfg.MaxMempool) * megabyte,
		MempoolExpiry:   time.Duration(cfg.MempoolExpiry) * time.Hour,
		Log:             cfg.Log,
	})
	if err != nil {
		return nil, err
	}
	run := func(ctx context.Context) error {
		g, ctx := errgroup.WithContext(ctx)
		g.Go(func() error { return n.Run(ctx) })
		g.Go(func() error {
			for _, path := range cfg.LoadBlock {
				if err := n.Import(ctx, path); err != nil && ctx.Err() == nil {
					return fmt.Errorf("--loadblock: %w", err)
				}
			}
			return nil
		})
		return g.Wait()
	}
	return &chainSource{Source: n, methods: noderpc.Methods(n, cfg.Network), now: n.Now, read: func() health.Reading { return readNode(n) }, run: run, close: n.Close}, nil
}
