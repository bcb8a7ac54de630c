package console

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/satcast/satcast/internal/payment"
	"github.com/satcast/satcast/internal/version"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// farAhead stands in for a gateway whose chain is empty, and longer than a test has time to mine.
type farAhead struct {
	pb.UnimplementedNodeEventStreamServer
}

const farTip = 15_000

func (farAhead) Watch(stream pb.NodeEventStream_WatchServer) error {
	head := &pb.Cursor{Height: farTip, BlockHash: []byte(strings.Repeat("h", 32))}
	live := &pb.NodeEvent{Cursor: head, Body: &pb.NodeEvent_Checkpoint{Checkpoint: &pb.Checkpoint{Live: true}}}
	err := stream.SendHeader(metadata.Pairs("satd-version", version.Satd, "satcast-version", "1", "satcast-network", "regtest"))
	for err == nil {
		var control *pb.SubscribeControl
		if control, err = stream.Recv(); err != nil {
			break
		}
		ack, result := &pb.Ack{RequestId: control.RequestId, Applied: true}, &pb.SetCursorResult{}
		events := []*pb.NodeEvent{{Body: &pb.NodeEvent_Ack{Ack: ack}}}
		answer := &pb.NodeEvent{Body: &pb.NodeEvent_SetCursorResult{SetCursorResult: result}}
		switch assure, rescan := control.GetAssure(), control.GetRescanBlocks(); {
		case assure != nil && assure.Cursor.GetHeight() != farTip:
			result.Outcome = &pb.SetCursorResult_Rejected{Rejected: &pb.CursorRejected{Reason: pb.CursorRejected_TOO_OLD, CurrentHead: head}}
			ack.Applied, events = false, []*pb.NodeEvent{answer, events[0]}
		case assure != nil:
			result.Outcome = &pb.SetCursorResult_Accepted{Accepted: &pb.CursorAccepted{}}
			events = []*pb.NodeEvent{answer, events[0], {Cursor: head, Body: &pb.NodeEvent_Rewound{Rewound: &pb.Rewound{}}}, live}
		case rescan != nil && rescan.FromHeight <= 500:
			return status.Error(codes.OutOfRange, "the block is pruned")
		case rescan != nil:
			events = append(events, &pb.NodeEvent{Body: &pb.NodeEvent_RescanComplete{RescanComplete: &pb.RescanComplete{}}}, live)
		}
		for _, e := range events {
			err = stream.Send(e)
		}
	}
	return err
}

// Subscribe sends the tip's block, and then refuses to go on.
func (farAhead) Subscribe(_ *pb.SubscribeRequest, stream pb.NodeEventStream_SubscribeServer) error {
	block := &pb.BlockConnected{Hash: []byte(strings.Repeat("h", 32)), Height: farTip}
	event := &pb.NodeEvent{Body: &pb.NodeEvent_Chain{Chain: &pb.ChainEvent{Body: &pb.ChainEvent_BlockConnected{BlockConnected: block}}}}
	return cmp.Or(stream.SendHeader(metadata.Pairs("satd-version", version.Satd)), stream.Send(event), status.Error(codes.PermissionDenied, "enough"))
}

func serveFarAhead(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer(grpc.WaitForHandlers(true))
	pb.RegisterNodeEventStreamServer(server, farAhead{})
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(listener) }) // it ends with Stop
	t.Cleanup(func() { server.Stop(); serving.Wait() })
	return listener.Addr().String()
}

// untilWatching takes a command's notes, and stops it once it has caught up.
type untilWatching context.CancelFunc

func (stop untilWatching) Write(note []byte) (int, error) {
	if strings.HasPrefix(string(note), "watching") {
		stop()
	}
	return len(note), nil
}

func TestAStateThatIsTooOldOrFromElsewhere(t *testing.T) {
	server, txid := serveFarAhead(t), payment.Hash{1}
	for _, c := range []struct {
		network   string
		from      *uint32
		forgotten uint32
		want      string
	}{
		{"signet", nil, 0, "is on regtest, and this watch began on signet"},
		{"regtest", nil, 0, "add --from 900"},
		{"regtest", new(uint32(901)), 0, "add --from 900"},
		{"regtest", new(uint32(900)), 0, "withdrawn"},
		{"regtest", new(uint32(1)), 0, "pruned"},
		{"regtest", new(uint32(1)), 500, "withdrawn"},
	} {
		// The last block that the watch saw, and the transaction in it, have since left the chain.
		saved, path := savedState(), filepath.Join(t.TempDir(), "state")
		saved.Network, saved.Items, saved.Checkpoint.Cursor.Height = c.network, []string{txid.String()}, 1000
		saved.Book = payment.Snapshot{Forgotten: c.forgotten, Payments: []payment.Report{{
			Status: payment.Final, Payment: payment.Payment{ID: payment.ID{Kind: payment.Transaction, Txid: txid}, Items: saved.Items, Height: 1000},
		}}}
		if err := (&stateFile{path: path}).save(saved); err != nil {
			t.Fatal(err)
		}

		var results strings.Builder
		ctx, stop := context.WithCancel(t.Context())
		w := Watch{Items: saved.Items, Confirmations: 1, Gap: 1, From: c.from, State: path, Options: Options{Server: []string{server}}}
		err := w.Follow(ctx, Output{&results, untilWatching(stop)})
		stop()
		if got := fmt.Sprint(results.String(), err); !strings.Contains(got, c.want) || (err == nil) != (c.want == "withdrawn") {
			t.Errorf("%+v gave %q", c, got)
		}
	}
}
