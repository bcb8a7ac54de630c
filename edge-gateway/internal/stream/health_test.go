package stream_test

import (
	"context"
	"errors"
	"testing"

	"github.com/satcast/satcast/edge-gateway/internal/stream"
	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/internal/testkit/bustest"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

func TestQuotaIsBackBeforeTheTransportHearsOfTheEnd(t *testing.T) {
	g := newGateway(t, 100)
	c := g.watcher("limited")
	c.send(&eventsv1.SubscribeControl{Msg: &eventsv1.SubscribeControl_AddScripts{
		AddScripts: &eventsv1.AddScripts{Scripthashes: [][]byte{make([]byte, 32)}},
	}})
	await(t, "the add", func() bool { return g.held() == 1 })
	c.stall() // A client that is not reading must not keep its units either.

	held := make(chan uint64, 1)
	context.AfterFunc(c.sub.Context(), func() { held <- g.held() })
	g.engine.Drain(t.Context(), 0, 0)
	if units := bustest.Receive(t, held); units != 0 {
		t.Errorf("%d units were still held", units)
	}
	if cause := context.Cause(c.sub.Context()); !errors.Is(cause, stream.ErrShutdown) {
		t.Errorf("the stream ended with %v", cause)
	}
	if _, err := g.engine.Admit(t.Context(), stream.GRPC, "127.0.0.1:1", g.tokens["free"], tenant.Name{}); !errors.Is(err, stream.ErrShutdown) {
		t.Errorf("a new stream got %v", err)
	}
}
