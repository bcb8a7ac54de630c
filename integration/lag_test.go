package integration

import (
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/want"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/regtest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

func TestClientThatStopsReading(t *testing.T) {
	t.Parallel()
	// A round fits the ring. All of them outgrow it and every buffer on the way.
	const rounds, payments, ringEvents = 20, 100, "300"
	publisher, gateway := cluster.Run(t, t.TempDir(), "--ring-events", ringEvents)
	s := scene{cluster.NewChain(t, publisher, rounds*payments), gateway}
	reading := s.open(t, []probe.Client{subscribe}, changes)
	stalled := probe.OpenGroup(t, each(transports, func(c *probe.Client) { c.Narrow = true }), gateway.Endpoint, changes)
	s.quiet(t, append(stalled, reading...))

	var blocks []chain.BlockRef
	for range rounds {
		txs := make([]*regtest.Tx, payments)
		for i := range txs {
			txs[i] = s.Pay(t)
			reading.Expect(t, want.Enter(txs[i]))
		}
		block := s.MineOnly(t, txs...)
		for _, tx := range txs {
			reading.Expect(t, want.Mined(tx, block))
		}
		reading.Expect(t, want.Block(block))
		blocks = append(blocks, block)
	}

	resumeAt := make([]*pb.Cursor, len(stalled))
	for i, stream := range stalled {
		for resumeAt[i] == nil {
			last := stream.Cursor()
			if lagged := stream.Next(t).GetLagged(); lagged != nil {
				if resumeAt[i] = lagged.ResumeCursor; lagged.DroppedCount == 0 || !proto.Equal(resumeAt[i], last) {
					t.Fatalf("%s: got Lagged {%v}, want it at the last cursor, %v", stream, lagged, last)
				}
			} else if stream.Cursor().Height == blocks[rounds-1].Height {
				t.Fatalf("%s: it was never lagged", stream)
			}
		}
	}

	blocks = append(blocks, s.Mine(t))
	for i, stream := range stalled {
		stream.UntilBlock(t, blocks[rounds])
		resumed := stream.Open(t, gateway.Endpoint, probe.Request{Categories: probe.Chain, From: resumeAt[i]})
		resumed.Expect(t, want.Connected(blocks[resumeAt[i].Height+1-blocks[0].Height:]...)...)
	}
}
