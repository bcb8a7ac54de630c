package keeper

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"time"

	"github.com/satcast/satcast/internal/bus"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

// report tells the gateways how the keeper stands, until ctx ends.
func (k *Keeper) report(ctx context.Context) {
	host, _ := os.Hostname() // the process's id still tells a machine's keepers apart
	id, name := rand.Text(), fmt.Sprintf("%s/%d", host, os.Getpid())
	for ticks := time.Tick(bus.ReportInterval); ; {
		status := &satcastv1.RoleStatus{Name: name, Active: k.leading.Load()}
		if k.Ready() != nil {
			status.Cause = new("it cannot reach the database") // The driver's error names the server and its user.
		}
		bus.Keepers.Send(k.conn, &clusterv1.KeeperReport{KeeperId: id, Status: status})
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}
