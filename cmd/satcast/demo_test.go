package main

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/satcast/satcast/cmd/satcast/internal/demo"
	publisher "github.com/satcast/satcast/core-publisher"
	gateway "github.com/satcast/satcast/edge-gateway"
	"github.com/satcast/satcast/internal/regtest"
	"github.com/satcast/satcast/internal/testkit/bustest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// runRoles is `satcast run` inside the test. It returns once the roles are ready.
func runRoles(t *testing.T, options ...string) (pub *publisher.Publisher, gw *gateway.Gateway) {
	const anyPort = "127.0.0.1:0"
	cli, _, err := parse(append([]string{
		"run", "--datadir", t.TempDir(), "--connect", "0", "--log-level", "error",
		"--rpc", anyPort, "--bus-listen", anyPort, "--grpc", anyPort, "--http", anyPort,
	}, options...))
	bustest.Check(t, err)
	opened := make(chan *process, 1)
	bustest.Go(t, func(ctx context.Context) {
		err := serve(ctx, &cli.Run.Common, nil, func(ctx context.Context, p *process) (err error) {
			pub, gw, err = cli.Run.openRoles(ctx, p)
			opened <- p
			return err
		})
		if err != nil {
			t.Error(err)
		}
	})
	p := bustest.Receive(t, opened)
	bustest.Await(t, "the roles", func() bool { return p.ready() == nil })
	return pub, gw
}

// watchAddress returns a function that reads the address's matches, and the mempool's and the
// chain's events, up to one that it is told is the last.
func watchAddress(t *testing.T, gw *gateway.Gateway, address string) (until func(last func(*pb.NodeEvent) bool) []*pb.NodeEvent) {
	conn, err := grpc.NewClient(gw.GRPCAddr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	bustest.Check(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(func() { cancel(); conn.Close() })
	stream, err := pb.NewNodeEventStreamClient(conn).Watch(ctx)
	bustest.Check(t, err)
	until = func(last func(*pb.NodeEvent) bool) (events []*pb.NodeEvent) {
		for len(events) == 0 || !last(events[len(events)-1]) {
			e, err := stream.Recv()
			bustest.Check(t, err)
			events = append(events, e)
		}
		return events
	}

	const mempoolAndChain = 3
	bustest.Check(t, errors.Join(
		stream.Send(&pb.SubscribeControl{Msg: &pb.SubscribeControl_SetCategories{SetCategories: &pb.SetCategories{Categories: mempoolAndChain}}}),
		stream.Send(&pb.SubscribeControl{RequestId: 1, Msg: &pb.SubscribeControl_AddScripts{AddScripts: &pb.AddScripts{Addresses: []string{address}}}}),
	))
	events := until(func(e *pb.NodeEvent) bool { return e.GetAck() != nil })
	if ack := events[len(events)-1].GetAck(); !ack.Applied {
		t.Fatalf("the address was refused: %v", ack)
	}
	return until
}

// TestDemoScript takes the demo's steps without waiting for its clock.
func TestDemoScript(t *testing.T) {
	pub, gw := runRoles(t)
	rpc, err := regtest.NewCookieClient(pub.RPCAddr().String(), pub.CookiePath())
	bustest.Check(t, err)
	log := slog.New(slog.DiscardHandler)
	until := watchAddress(t, gw, demo.New(rpc, log).Address())

	// The second demo has to find the first one's coins.
	for _, steps := range []int{125, 25} {
		d := demo.New(rpc, log)
		for range steps {
			bustest.Check(t, d.Step(t.Context()))
		}
		tip, err := rpc.Tip(t.Context())
		bustest.Check(t, err)
		isTip := func(e *pb.NodeEvent) bool {
			return bytes.Equal(e.GetChain().GetBlockConnected().GetHash(), tip.Hash[:])
		}
		seen := map[string]bool{}
		for _, e := range until(isTip) {
			m := e.GetScriptMatched()
			for what, is := range map[string]bool{
				"payment":           m.GetIsOutput() && !m.Confirmed,
				"confirmed payment": m.GetIsOutput() && m.Confirmed,
				"spend":             m != nil && !m.IsOutput,
				"replacement":       e.GetMempool().GetLeaveReplaced() != nil,
				"reorg":             e.GetChain().GetReorg() != nil,
			} {
				seen[what] = seen[what] || is
			}
		}
		for what, happened := range seen {
			if !happened {
				t.Errorf("no %s in %d steps", what, steps)
			}
		}
	}
}
