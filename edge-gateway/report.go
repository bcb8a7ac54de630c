package gateway

import (
	"context"
	"time"

	"github.com/satcast/satcast/internal/bus"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

// reportTokenFile tells the publisher of a bad token file, since that is where alerts are raised.
// It repeats itself, because the bus may drop a report and the publisher may restart.
func (g *Gateway) reportTokenFile(ctx context.Context) {
	ticker := time.NewTicker(bus.ReportInterval)
	defer ticker.Stop()
	for wasValid := true; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		valid := g.tenants.FileValid()
		if !valid || !wasValid {
			bus.TokenFiles.Send(g.conn, &clusterv1.TokenFileReport{Gateway: g.name(), Valid: valid})
		}
		wasValid = valid
	}
}
