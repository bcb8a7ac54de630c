package chainview

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/testkit/bustest"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

func TestTheChainUnderAnEraIsAskedForUntilItComes(t *testing.T) {
	t.Parallel()
	b := bustest.Start(t, 1<<20)
	b.StartLog(t).Append()
	var asked atomic.Int32
	bustest.Go(t, func(ctx context.Context) {
		_ = bus.Hashes.Serve(ctx, b.Conn, 1, func(_ context.Context, req *clusterv1.HashesRequest) (*clusterv1.HashesReply, error) {
			if asked.Add(1) == 1 {
				return nil, errors.New("the link broke")
			}
			return &clusterv1.HashesReply{Hashes: append(make([]byte, (req.ToHeight-req.FromHeight)*chainhash.HashSize), req.Tip.Hash...)}, nil
		})
	})
	v := New(Config{Bus: b.Conn, Meter: b.Conn.NewMeter(nil, bus.Gateway), Log: bustest.Quiet, Changed: func() {}})
	bustest.Go(t, func(ctx context.Context) { v.Run(ctx, nobody{}) })
	bustest.Await(t, "the tip's parent", func() bool { return len(v.lineage.descent(v.Head().Tip)) > 1 })
}
