package desk

import (
	"context"
	"time"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

const spreadTimeout = 15 * time.Second

// hearSpreads offers the node what clients have sent through other publishers, in order, until ctx ends.
// Nobody waits for the outcome.
func (d *desk) hearSpreads(ctx context.Context, conn *bus.Conn) error {
	spreads, err := bus.Spreads.Listen(conn)
	if err != nil {
		return err
	}
	spreads.Run(ctx, func(m *clusterv1.Spread) {
		if d.Own(record.Instance(m.AskedInstanceId)) {
			return
		}
		ctx, cancel := context.WithTimeout(ctx, spreadTimeout)
		defer cancel()
		if reply, err := d.send(ctx, m.Send); err != nil || reply.Reason != "" {
			d.Log.Debug("a broadcast through another publisher was not taken here", "reason", reply.GetReason(), "error", err)
		}
	})
	return nil
}
