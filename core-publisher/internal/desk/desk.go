// Package desk answers what the request API asks of the publisher beside history: fees, sending, and single
// transactions. It treats both kinds of source alike.
package desk

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/core-publisher/internal/txfinder"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

const (
	// workers caps sends and look-ups, so that no number of clients can overload the node.
	workers = 2
	// featuresWait keeps a silent Core from holding up a client's status.
	featuresWait = time.Second
)

var errNoNode = errors.New("this publisher has no node")

// Config is what a desk works with.
type Config struct {
	Sender source.Sender // nil if the source has no node
	Source source.History
	Txs    *txfinder.Finder
	Index  func(context.Context) (source.TxIndex, error)
	// Tip and Mempool are as the log has told them.
	Tip     func() (chain.BlockRef, error)
	Mempool func() []*source.Tx
	// Own reports whether a run is this publisher's.
	Own func(record.Instance) bool
	Log *slog.Logger
}

type desk struct {
	Config
	// Each of these belongs to its method's one worker.
	fees    estimator
	txIndex source.TxIndex // the node's last answer
}

// Serve answers until ctx ends.
func Serve(ctx context.Context, conn *bus.Conn, cfg Config) error {
	d := &desk{Config: cfg, fees: estimator{cfg: cfg}}
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return bus.Features.Serve(ctx, conn, 1, d.features) })
	g.Go(func() error { return bus.Fees.Serve(ctx, conn, 1, d.fees.answer) })
	g.Go(func() error { return bus.Send.Serve(ctx, conn, workers, d.send) })
	g.Go(func() error { return bus.MinedTx.Serve(ctx, conn, workers, d.minedTx) })
	g.Go(func() error { return d.hearSpreads(ctx, conn) })
	return g.Wait()
}

func (d *desk) features(ctx context.Context, _ *clusterv1.FeaturesRequest) (*clusterv1.FeaturesReply, error) {
	ctx, cancel := context.WithTimeout(ctx, featuresWait)
	defer cancel()
	if index, err := d.Index(ctx); err == nil {
		d.txIndex = index
	}
	return &clusterv1.FeaturesReply{TxIndex: d.txIndex.Complete}, nil
}
