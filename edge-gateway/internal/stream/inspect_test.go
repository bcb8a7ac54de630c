package stream_test

import (
	"io"
	"slices"
	"testing"

	"github.com/satcast/satcast/edge-gateway/internal/stream"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

func TestAStreamSaysWhatItIsWaitingFor(t *testing.T) {
	g := newGateway(t, 100)
	c := g.watcher("free")
	waits := func(what stream.Wait, lag uint64) {
		t.Helper()
		g.settle()
		await(t, "a wait for "+what.String(), func() bool {
			info := slices.Collect(g.engine.Open())[0]
			return info.Waiting == what && info.LagEvents == lag && (lag == 0 || info.Lag > 0)
		})
	}
	c.send(control(&eventsv1.AddScripts{Scripthashes: [][]byte{make([]byte, 32)}}))
	c.drain()
	g.mine()
	waits(stream.ForEvents, 0)

	resume := c.stall()
	g.mine()
	waits(stream.ForClient, 1)
	resume()
	waits(stream.ForEvents, 0)

	g.stopShard()
	g.mine()
	g.mine()
	waits(stream.ForShards, 2)
	g.startShard()
	waits(stream.ForEvents, 0)

	c.stall()
	await(t, "the watchdog", c.sub.Stalled)
	c.sub.End(io.EOF)
	<-c.sub.Context().Done()
	if ended := slices.Collect(g.engine.Ended()); len(ended) != 1 || ended[0].Cause != "the client had stopped reading" {
		t.Errorf("the ended streams are %+v", ended)
	}
}
