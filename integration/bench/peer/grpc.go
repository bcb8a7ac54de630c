package main

import (
	"net"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// plainGRPC is the generated service with gRPC's defaults, and one Send for each client and event.
type plainGRPC struct {
	pb.UnimplementedNodeEventStreamServer
	audience[[]*pb.NodeEvent]
}

func (p *plainGRPC) serve(l net.Listener) error {
	g := grpc.NewServer()
	pb.RegisterNodeEventStreamServer(g, p)
	return g.Serve(l)
}

func (p *plainGRPC) Subscribe(_ *pb.SubscribeRequest, stream grpc.ServerStreamingServer[pb.NodeEvent]) error {
	news := p.join()
	if err := stream.SendHeader(nil); err != nil {
		return err
	}
	for {
		for _, e := range <-news {
			if err := stream.Send(e); err != nil {
				return err
			}
		}
	}
}

func (p *plainGRPC) publish(encoded [][]byte) error {
	events := make([]*pb.NodeEvent, len(encoded))
	for i := range events {
		events[i] = &pb.NodeEvent{}
		if err := proto.Unmarshal(encoded[i], events[i]); err != nil {
			return err
		}
	}
	p.tell(events)
	return nil
}
