package grpcserver

import (
	"cmp"
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/edge-gateway/internal/api"
	"github.com/satcast/satcast/internal/limit"
)

// registerAPI serves each method as a stream, since gRPC reads a unary call's message before anyone can check
// its token. The wire is the same.
func (s *server) registerAPI(g *grpc.Server) {
	for name, methods := range s.cfg.API.Methods() {
		service := grpc.ServiceDesc{ServiceName: name, HandlerType: (*any)(nil)}
		for _, m := range methods {
			service.Streams = append(service.Streams, grpc.StreamDesc{StreamName: m.Name, Handler: s.callHandler(m), ServerStreams: m.Streams()})
			s.admitsItself["/"+name+"/"+m.Name] = true
		}
		g.RegisterService(&service, s)
	}
}

// callHandler admits a call. That is answered beside the handler, so that it can be ended while it waits for the client.
func (s *server) callHandler(m *api.Method) grpc.StreamHandler {
	return func(_ any, rpc grpc.ServerStream) error {
		client, _ := peer.FromContext(rpc.Context())
		call, err := s.cfg.API.Admit(rpc.Context(), m, bearer(rpc.Context()), client.LocalAddr, client.Addr.String())
		if err != nil {
			return api.Status(err).Err()
		}
		answered, outcome := make(chan error, 1), make(chan error, 1)
		s.workers.Go(func() {
			reply := newWriter(rpc, nil)
			answered <- answer(rpc, m, call, reply)
			reply.unsent.await(limit.Closed(client.LocalAddr))
			call.Close(<-outcome)
		})
		select {
		case err = <-answered:
		case <-call.Context().Done():
			err = context.Cause(call.Context())
		}
		outcome <- err
		return api.Status(err).Err()
	}
}

func answer(rpc grpc.ServerStream, m *api.Method, call *api.Call, reply *writer) error {
	raw, err := readMessage(rpc, maxControlBytes, func(size int) error { return call.Expect(int64(size)) })
	if errors.Is(err, io.EOF) {
		return status.Error(codes.InvalidArgument, "the call needs a request")
	} else if err != nil {
		return err
	}
	decode := func(request proto.Message) error {
		if err := call.CheckItems(func() int { return countItems(raw, request.ProtoReflect().Descriptor()) }); err != nil {
			return err
		}
		return decodeStrictly(raw, request)
	}
	send := func(encoded []byte) error {
		return cmp.Or(reply.add(encoded), reply.flush())
	}
	if m.Streams() {
		return call.Follow(decode, proto.Marshal, send)
	}
	var encoded []byte
	call.Do(len(raw), func() {
		var result proto.Message
		if result, err = call.Invoke(decode); err == nil {
			encoded, err = proto.Marshal(result)
		}
	})
	if err != nil {
		return err
	}
	return send(encoded)
}

// decodeStrictly refuses a field of a later release, as JSON does a key. Ignoring one could give a wrong answer.
func decodeStrictly(raw []byte, m proto.Message) error {
	if err := proto.Unmarshal(raw, m); err != nil {
		return undecodable(m, err)
	}
	if len(m.ProtoReflect().GetUnknown()) > 0 {
		return undecodable(m, errors.New("it has a field that this gateway does not know"))
	}
	return nil
}
