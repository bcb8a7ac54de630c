package gateway

import (
	"context"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/wake"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

// reportTokenFile tells the publisher of a bad token file, since that is where alerts are raised.
// It repeats itself, because the bus may drop a report and the publisher may restart.
func (g *Gateway) reportTokenFile(ctx context.Context) {
	wasValid := true
	wake.Every(ctx, bus.ReportInterval, func() {
		valid := g.tenants.FileValid()
		if !valid || !wasValid {
			bus.TokenFiles.Send(g.conn, &clusterv1.TokenFileReport{Gateway: g.name(), Valid: valid})
		}
		wasValid = valid
	})
}
