package publisher

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/satcast/satcast/core-publisher/internal/desk"
	"github.com/satcast/satcast/core-publisher/internal/health"
	"github.com/satcast/satcast/core-publisher/internal/insync"
	"github.com/satcast/satcast/core-publisher/internal/node"
	"github.com/satcast/satcast/core-publisher/internal/noderpc"
	"github.com/satcast/satcast/core-publisher/internal/p2p"
	"github.com/satcast/satcast/core-publisher/internal/rpc"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
)

// chainSource is a source with what the publisher needs to host it.
type chainSource struct {
	source.Source
	archive  source.Archive
	txIndex  func(context.Context) (source.TxIndex, error)
	sender   source.Sender // nil if the source has no node
	methods  rpc.Methods
	download *insync.Download
	read     func() health.Reading
	oldest   func() uint32               // the first height that is not pruned; nil if the source never prunes
	restore  func(context.Context) error // brings back the saved mempool; nil if the source saves none
	run      func(context.Context) error
	close    func() error
}

// openNode opens the btcd node that runs inside this process.
func openNode(cfg *Config, dir string, judge *insync.Judge) (*chainSource, error) {
	params, rules, err := cfg.Rules.Resolve(cfg.Network)
	if err != nil {
		return nil, err
	}
	if err := cfg.checkBlockFiles(); err != nil {
		return nil, err
	}
	n, err := node.Open(node.Config{
		Dir:             dir,
		Params:          params,
		Rules:           rules,
		TxIndex:         cfg.TxIndex,
		MaxMempoolBytes: int64(cfg.MaxMempool) * megabyte,
		MempoolExpiry:   time.Duration(cfg.MempoolExpiry) * time.Hour,
		Log:             cfg.Log,

		AcceptNonStandard: cfg.AcceptNonStandard,
	})
	if err != nil {
		return nil, err
	}
	peers, err := p2p.Open(p2p.Config{
		Options: cfg.Peers, Node: n, Dir: dir, Log: cfg.Log, Metrics: cfg.Metrics,
		Dial: new(net.Dialer).DialContext, Lookup: net.DefaultResolver.LookupNetIP,
	})
	if err != nil {
		return nil, errors.Join(err, n.Close())
	}
	return &chainSource{
		Source:   source.Observe(n, peers.Step),
		archive:  n,
		txIndex:  n.TxIndex,
		sender:   desk.Embedded{Node: n, Announce: peers.Broadcast},
		methods:  noderpc.Methods(n, peers, cfg.Network, cfg.warnings),
		download: n.Download(),
		read:     func() health.Reading { return readNode(n, peers) },
		restore:  n.RestoreMempool,
		run:      func(ctx context.Context) error { return runNode(ctx, n, peers, judge, cfg.LoadBlock) },
		close:    func() error { return errors.Join(peers.Close(), n.Close()) },
	}, nil
}

func (c *Config) checkBlockFiles() error {
	for _, path := range c.LoadBlock {
		if _, err := os.Stat(path); err != nil {
			return fmt.Errorf("--loadblock: %w", err)
		}
	}
	return nil
}

// runNode imports before it talks to peers. Neither waits for the saved mempool.
func runNode(ctx context.Context, n *node.Node, peers *p2p.Network, judge *insync.Judge, blockFiles []string) error {
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return n.Run(ctx) })
	g.Go(func() error { reportNode(ctx, n, peers, judge); return nil })
	g.Go(func() error {
		for _, path := range blockFiles {
			if err := n.Import(ctx, path); err != nil && ctx.Err() == nil {
				return fmt.Errorf("--loadblock: %w", err)
			}
		}
		if ctx.Err() == nil {
			peers.Run(ctx)
		}
		return nil
	})
	return g.Wait()
}

// restoreMempool waits for the log to begin, which it does once the node has what was published. A
// node that has lost blocks would until then drop the saved transactions that spend from them.
func (p *Publisher) restoreMempool(ctx context.Context) error {
	for _, err := p.writer.Head(); err != nil; _, err = p.writer.Head() {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(reportInterval):
		}
	}
	if err := p.source.restore(ctx); err != nil && ctx.Err() == nil {
		return fmt.Errorf("restoring the mempool: %w", err)
	}
	return nil
}

// reportInterval is how often the embedded node's sync is judged.
const reportInterval = 50 * time.Millisecond

func reportNode(ctx context.Context, n *node.Node, peers *p2p.Network, judge *insync.Judge) {
	ticker := time.NewTicker(reportInterval)
	defer ticker.Stop()
	for {
		facts := peers.Facts()
		facts.MempoolWhole = n.MempoolRestored()
		if tip, work, err := n.Locate(n.Tip().Hash); err == nil {
			facts.Height, facts.Work = tip.Height, chain.WorkOf(work)
		}
		judge.Report(facts)
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}
