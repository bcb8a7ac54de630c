package chainview

import (
	"context"
	"testing"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/testkit/bustest"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

type nobody struct{}

func (nobody) Begin(record.Place)                  {}
func (nobody) Append(*record.Record, record.Place) {}
func (nobody) Oldest() record.Seq                  { return 0 }

func TestAwaitWakesWhenTheMempoolHasLoaded(t *testing.T) {
	t.Parallel()
	b, release := bustest.Start(t, 1<<20), make(chan struct{})
	b.StartLog(t).Append() // and no record follows that could wake it
	serve(t, b.Conn, bus.Mempool, func(*clusterv1.MempoolRequest) *clusterv1.MempoolReply {
		select {
		case <-release:
		case <-t.Context().Done():
		}
		return &clusterv1.MempoolReply{}
	})
	v := New(Config{Bus: b.Conn, Meter: b.Conn.NewMeter(nil, bus.Gateway), Log: bustest.Quiet, Changed: func() {}})
	bustest.Go(t, func(ctx context.Context) { v.Run(ctx, nobody{}) })
	bustest.Await(t, "the log", func() bool { return v.Head().Era > 0 })

	loaded, asked := make(chan error, 1), make(chan bool, 2)
	bustest.Go(t, func(ctx context.Context) {
		_, err := v.Await(ctx, func(p record.Place) bool {
			has := v.HasMempool(p.Offset())
			asked <- has
			return has
		})
		loaded <- err
	})
	if bustest.Receive(t, asked) {
		t.Fatal("the view had a mempool that was never sent")
	}
	close(release)
	bustest.Check(t, bustest.Receive(t, loaded))
}
