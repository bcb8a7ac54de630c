// Package admin answers an operator for all the gateways of a region. Nothing is gathered ahead of time: the
// gateway that is called asks the others over the bus, and joins their answers to its own.
package admin

import (
	"context"
	"log/slog"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/satcast/satcast/edge-gateway/internal/stream"
	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/ledger"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

// Config is what an Admin works with.
type Config struct {
	// Name is how an operator knows this gateway.
	Name    string
	Bus     *bus.Conn
	Engine  *stream.Engine
	Tenants *tenant.Registry
	// Store is nil if there is no database.
	Store   *ledger.Store
	Log     *slog.Logger
	Metrics prometheus.Registerer // may be nil
}

// Admin is safe for concurrent use.
type Admin struct {
	cfg     Config
	region  *region
	keepers keepers
	// reading holds a value while the revoked subjects are read and applied, so that no list replaces a newer one.
	reading chan struct{}
}

// New returns an Admin that knows no other gateway until it is Run.
func New(cfg Config) *Admin {
	a := &Admin{cfg: cfg, keepers: keepers{byID: map[string]keeper{}}, reading: make(chan struct{}, 1)}
	a.region = newRegion(cfg.Bus, cfg.Name, a.answer)
	if cfg.Metrics != nil {
		cfg.Metrics.MustRegister(tenantMetrics{a})
	}
	return a
}

// Run answers the other gateways, and follows the revoked subjects, until ctx ends.
func (a *Admin) Run(ctx context.Context) error {
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return a.region.run(ctx) })
	g.Go(func() error { return a.keepers.run(ctx, a.cfg.Bus) })
	if a.cfg.Store != nil {
		g.Go(func() error { a.followRevoked(ctx); return nil })
	}
	return g.Wait()
}

// answer is this gateway's own.
func (a *Admin) answer(ctx context.Context, question *clusterv1.AdminQuestion) *clusterv1.AdminAnswer {
	answer := &clusterv1.AdminAnswer{}
	switch q := question.About.(type) {
	case *clusterv1.AdminQuestion_Streams:
		answer.Streams, answer.TotalStreams = a.ownStreams(q.Streams)
	case *clusterv1.AdminQuestion_EndStreamId:
		if info, found := a.cfg.Engine.End(stream.ID(q.EndStreamId)); found {
			answer.Streams = []*clusterv1.RankedStream{{Stream: show(&info, a.cfg.Name)}}
		}
	case *clusterv1.AdminQuestion_Tenants:
		answer.Tenants = firstTenants(a.ownTenants(), q.Tenants)
	case *clusterv1.AdminQuestion_Status:
		answer.Status = a.ownStatus()
	case *clusterv1.AdminQuestion_ReadRevoked:
		answer.Failure = a.confirmRevoked(ctx)
	}
	return answer
}
