// Package grpcserver serves satd.events.v1 and the request API over gRPC, with reflection and health.
package grpcserver

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/tap"

	"github.com/satcast/satcast/edge-gateway/internal/api"
	"github.com/satcast/satcast/edge-gateway/internal/stream"
	"github.com/satcast/satcast/internal/certs"
	"github.com/satcast/satcast/internal/limit"
	"github.com/satcast/satcast/internal/listen"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

const (
	// streamWindow is how much a client may send on a stream that is not being read. Left to itself, gRPC
	// would let that grow to 16 MiB.
	streamWindow, connWindow = 64 << 10, 1 << 20
	// writeBytes is the most that goes in one system call. A connection holds such a buffer only while it writes.
	writeBytes = 128 << 10
	// readAheadBytes is held by every connection, even one that never calls. Larger frames are read past it.
	readAheadBytes = 4 << 10
	// shutdownGrace is how long clients get to read their streams' last status.
	shutdownGrace = 2 * time.Second
)

// Config is what a server works with.
type Config struct {
	Engine *stream.Engine
	API    *api.API
	TLS    *certs.Store // nil serves plaintext
	Gate   limit.Gate
	// MaxEntries is 0 for no cap of its own.
	MaxEntries uint64
}

type server struct {
	cfg       Config
	sideCalls *sideCalls
	// admitsItself has the full names of the methods that are not side calls.
	admitsItself map[string]bool
	// workers outlive their handlers: a blocked Send or Recv returns only after its handler has.
	workers sync.WaitGroup
}

// Serve serves until ctx ends, or the engine has closed and its last stream is over.
func Serve(ctx context.Context, l net.Listener, cfg Config) error {
	s := &server{cfg: cfg, sideCalls: newSideCalls(cfg.Gate.Reporter), admitsItself: map[string]bool{
		eventsv1.NodeEventStream_Subscribe_FullMethodName: true, eventsv1.NodeEventStream_Watch_FullMethodName: true,
	}}
	defer s.workers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	g := grpc.NewServer(s.options()...)
	// Handlers of our own check the cap and the token before anything of a request is read.
	service := eventsv1.NodeEventStream_ServiceDesc
	service.HandlerType, service.Streams = (*any)(nil), []grpc.StreamDesc{
		{StreamName: "Subscribe", Handler: s.handler(s.subscribe), ServerStreams: true},
		{StreamName: "Watch", Handler: s.handler(s.watch), ServerStreams: true, ClientStreams: true},
	}
	g.RegisterService(&service, s)
	s.registerAPI(g)
	health := newHealth(cfg.Engine.Ready, slices.Collect(maps.Keys(g.GetServiceInfo())))
	grpc_health_v1.RegisterHealthServer(sideServices{g}, health)
	reflection.Register(sideServices{g})

	stopped := make(chan struct{})
	var helpers sync.WaitGroup
	defer helpers.Wait()
	helpers.Go(func() {
		health.run(ctx)
		select {
		case <-stopped:
		case <-time.After(shutdownGrace):
			g.Stop()
		}
	})
	helpers.Go(func() {
		defer close(stopped)
		select {
		case <-ctx.Done():
		case <-cfg.Engine.Closing():
		}
		// Its GOAWAY makes a client whose stream is drained dial again, and so reach another gateway.
		g.GracefulStop()
	})
	if l = cfg.Gate.Listener(l); cfg.TLS != nil {
		l = cfg.TLS.Listener(l)
	}
	err := g.Serve(l)
	if errors.Is(err, grpc.ErrServerStopped) {
		err = nil // it was stopped before it began
	}
	cancel()
	return err
}

func (s *server) options() []grpc.ServerOption {
	options := []grpc.ServerOption{
		grpc.StaticStreamWindowSize(streamWindow),
		grpc.StaticConnWindowSize(connWindow),
		grpc.WriteBufferSize(writeBytes),
		grpc.ReadBufferSize(readAheadBytes),
		grpc.MaxHeaderListSize(16 << 10),
		grpc.ConnectionTimeout(listen.HeaderTimeout),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 30 * time.Second, Timeout: 20 * time.Second, MaxConnectionIdle: 5 * time.Minute}),
		// satd's SDKs ping every 30 s, with or without a stream. The default policy would cut them off.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
		grpc.InTapHandle(s.capCalls),
		grpc.WaitForHandlers(true),
	}
	if s.cfg.TLS != nil {
		options = append(options, grpc.Creds(credentials.NewTLS(s.cfg.TLS.TLSConfig("h2"))))
	}
	return options
}

// capCalls refuses every call on a connection that is over its cap, and counts side calls.
func (s *server) capCalls(ctx context.Context, call *tap.Info) (context.Context, error) {
	if client, ok := peer.FromContext(ctx); ok {
		if err := limit.Refusal(client.LocalAddr); err != nil {
			return nil, status.Error(codes.ResourceExhausted, err.Error())
		}
	}
	if s.admitsItself[call.FullMethodName] {
		return ctx, nil
	}
	return s.sideCalls.begin(ctx), nil
}
