package integration

import (
	"context"
	"slices"
	"syscall"
	"testing"

	"github.com/coder/websocket"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/satcast/satcast/integration/internal/cluster"
	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/integration/internal/want"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// The drains here would last hours, so each test sees one stage without racing a clock.

func TestDrainingGatewayServesOnWhileUnready(t *testing.T) {
	t.Parallel()
	s := runScene(t, "--drain-delay", "1h")
	g, shop := s.watchShop(t)
	s.gateway.Signal(t, syscall.SIGTERM)
	s.gateway.AwaitUnready(t, "shutting down")

	late := probe.OpenGroup(t, transports, s.gateway.Endpoint, blocksOnly)
	late.Apply(t, addScripts(shop))
	s.payAndMine(t, shop)(slices.Concat(g, late))

	s.gateway.Signal(t, syscall.SIGTERM)
	if code := s.gateway.Wait(t); code != -1 {
		t.Errorf("exit code %d after a second signal", code)
	}
}

func TestDrainEndsStreamsOneByOne(t *testing.T) {
	t.Parallel()
	publisher, other := cluster.Run(t, t.TempDir())
	s := scene{cluster.NewChain(t, publisher, 1), other}
	s.Settle(t, other)
	leaving := cluster.StartGateway(t, publisher.Bus, "--drain-period", "10h")
	balancer := cluster.StartProxy(t, leaving.GRPC)
	conn, err := subscribe.Connect(balancer.Addr)
	check(t, err)
	defer conn.Close()
	ctx, cancel := context.WithTimeout(t.Context(), probe.Patience)
	defer cancel()
	call := func() (grpc.ServerStreamingClient[pb.NodeEvent], error) {
		stream, err := pb.NewNodeEventStreamClient(conn).Subscribe(ctx, &pb.SubscribeRequest{Categories: probe.Heartbeats})
		if err == nil {
			_, err = stream.Recv()
		}
		return stream, err
	}
	first, err := call()
	check(t, err)
	rest := probe.OpenGroup(t, transports, leaving.Endpoint, blocksOnly)

	balancer.Retarget(other.GRPC)
	leaving.Signal(t, syscall.SIGTERM)
	for err == nil {
		_, err = first.Recv()
	}
	if status.Code(err) != codes.Unavailable {
		t.Fatalf("the first stream ended with %v", err)
	}
	rest.Expect(t, want.Block(s.MineOnly(t)))
	for _, c := range transports {
		c.Refused(t, leaving.Endpoint, blocksOnly, probe.Unavailable)
	}
	// The client keeps its channel, and must not be stuck with the connection that it had.
	leaving.Await(t, "a retry to reach the other gateway", func() bool { _, err := call(); return err == nil })

	// With nobody left to send away, it does not wait out the period.
	rest.Close()
	if code := leaving.Wait(t); code != 0 {
		t.Errorf("exit code %d", code)
	}
}

func TestDrainedClientFindsItsQuotaFree(t *testing.T) {
	t.Parallel()
	_, redis := cluster.StartRedis(t)
	link := cluster.StartProxy(t, redis)
	k, shops := watchToken(t, "full", "--watch-quota", "2"), newAddresses(2)
	file := tempFile(t, "tokens.toml", tokenFile(k))
	publisher, other := cluster.Run(t, t.TempDir(), "--redis", "redis://"+redis, "--authfile", file)
	leaving := cluster.StartGateway(t, publisher.Bus, "--redis", "redis://"+link.Addr, "--authfile", file, "--drain-period", "1s")
	old, next := k.open(t, leaving.Endpoint, watchers...), k.open(t, other.Endpoint, watchers...)
	for i, stream := range old {
		stream.Apply(t, addScripts(shops[i]))
	}
	next[0].Refuse(t, addScripts(shops[0]), overQuota(1, 2, 2, shops[0]))

	link.Slow(cluster.Outbound)
	leaving.Signal(t, syscall.SIGTERM)
	for i, stream := range old {
		stream.ExpectEnd(t, codes.Unavailable, websocket.StatusServiceRestart)
		next[i].Apply(t, addScripts(shops[i]))
	}
	if code := leaving.Wait(t); code != 0 {
		t.Errorf("exit code %d", code)
	}
}
