package probe

import (
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// LegacyPingInterval is how often satd's SDKs ping, even with no stream open.
const LegacyPingInterval = 30 * time.Second

// Connect returns a gRPC connection, which the caller must close.
func (c Client) Connect(addr string) (*grpc.ClientConn, error) {
	security := insecure.NewCredentials()
	if c.TLS != nil {
		security = credentials.NewTLS(c.TLS)
	}
	options := []grpc.DialOption{grpc.WithTransportCredentials(security), grpc.WithContextDialer(c.dialTCP)}
	if c.Legacy {
		options = append(options, grpc.WithKeepaliveParams(keepalive.ClientParameters{
			Time: LegacyPingInterval, Timeout: 20 * time.Second, PermitWithoutStream: true,
		}))
	}
	if c.Narrow {
		options = append(options, grpc.WithStaticStreamWindowSize(64<<10))
	}
	return grpc.NewClient("passthrough:///"+addr, options...)
}

type grpcConn struct {
	cc     *grpc.ClientConn
	stream grpc.ServerStreamingClient[pb.NodeEvent]
}

func (c Client) dialGRPC(ctx context.Context, addr string, req Request) (conn, error) {
	cc, err := c.Connect(addr)
	if err != nil {
		return nil, err
	}
	if c.Token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+c.Token)
	}
	if c.Session+c.Attempt != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "satcast-session", c.Session, "satcast-session-attempt", c.Attempt)
	}
	for name := range c.Header {
		ctx = metadata.AppendToOutgoingContext(ctx, name, c.Header.Get(name))
	}
	g, service := &grpcConn{cc: cc}, pb.NewNodeEventStreamClient(cc)
	if c.Transport == Watch {
		g.stream, err = service.Watch(ctx)
	} else {
		g.stream, err = service.Subscribe(ctx, &pb.SubscribeRequest{
			Categories: req.Categories, FromCursor: req.From, SinceSeq: &req.SinceSeq,
			TweakDustLimit: &req.Tweaks.DustLimit, TweaksOnly: &req.Tweaks.TweaksOnly, MempoolTweaks: &req.Tweaks.Mempool,
			TweakOutputs: &req.Tweaks.Outputs, TweakUnspentOnly: &req.Tweaks.UnspentOnly,
		})
	}
	if err == nil {
		err = g.awaitHeaders()
	}
	if err != nil {
		g.close()
		return nil, err
	}
	return g, nil
}

// awaitHeaders blocks as satd's SDKs do, before sending anything.
func (g *grpcConn) awaitHeaders() error {
	header, err := g.stream.Header()
	if err != nil {
		return err
	}
	if header == nil {
		_, err := g.stream.Recv()
		return err
	}
	if !slices.Equal(header["satd-version"], []string{"0.6.1"}) ||
		!slices.Equal(header["satd-events-schema"], []string{"1"}) || len(header["satcast-version"]) != 1 {
		return fmt.Errorf("wrong version headers: %v", header)
	}
	return nil
}

func (g *grpcConn) recv() (*pb.NodeEvent, error)      { return g.stream.Recv() }
func (g *grpcConn) send(m *pb.SubscribeControl) error { return g.stream.SendMsg(m) }
func (g *grpcConn) close()                            { g.cc.Close() }
