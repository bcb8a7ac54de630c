package grpcserver

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/internal/limit"
)

// maxSideCalls caps the health and reflection calls in progress, which need no token.
const maxSideCalls = 128

// sideCalls lists those calls. Anyone can hold them open, so a new one ends the oldest rather than be refused.
type sideCalls struct {
	full *limit.Complaint

	mu    sync.Mutex
	calls list.List // of context.CancelCauseFunc
}

func newSideCalls(r limit.Reporter) *sideCalls {
	return &sideCalls{full: r.Complaint("--grpc, health and reflection", fmt.Sprint(maxSideCalls, " calls"))}
}

// begin returns the context for a new call.
func (s *sideCalls) begin(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancelCause(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.calls.Len() == maxSideCalls {
		s.calls.Remove(s.calls.Front()).(context.CancelCauseFunc)(s.full.Raise())
	}
	call := s.calls.PushBack(cancel)
	context.AfterFunc(ctx, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.calls.Remove(call)
	})
	return ctx
}

// sideServices registers services so that they read only small messages.
type sideServices struct{ *grpc.Server }

func (s sideServices) RegisterService(desc *grpc.ServiceDesc, impl any) {
	bounded := *desc
	bounded.Methods, bounded.Streams = nil, nil
	for _, m := range desc.Streams {
		handler := m.Handler
		m.Handler = func(impl any, rpc grpc.ServerStream) error {
			err := handler(impl, smallMessages{rpc})
			if cause := context.Cause(rpc.Context()); errors.Is(cause, limit.ErrFull) {
				return statusOf(cause)
			}
			return err
		}
		bounded.Streams = append(bounded.Streams, m)
	}
	// gRPC reads a unary call's message by itself, so these are served as streams. The wire is the same.
	for _, m := range desc.Methods {
		bounded.Streams = append(bounded.Streams, grpc.StreamDesc{StreamName: m.MethodName, Handler: func(impl any, rpc grpc.ServerStream) error {
			reply, err := m.Handler(impl, rpc.Context(), smallMessages{rpc}.RecvMsg, nil)
			if err != nil {
				return err
			}
			return smallMessages{rpc}.SendMsg(reply)
		}})
	}
	s.Server.RegisterService(&bounded, impl)
}

type smallMessages struct{ grpc.ServerStream }

func (s smallMessages) RecvMsg(m any) error { return receiveSmall(s.ServerStream, m.(proto.Message)) }

// callBytes is what gRPC holds for a call, beside its messages.
const callBytes = 2 << 10

// SendMsg charges the connection, since gRPC keeps a reply that the client does not take even after its
// call has ended.
func (s smallMessages) SendMsg(m any) error {
	if client, _ := peer.FromContext(s.Context()); !limit.Charge(client.LocalAddr, callBytes+proto.Size(m.(proto.Message))) {
		return status.Error(codes.Unavailable, "this connection has had its limit of health and reflection replies: connect again")
	}
	return s.ServerStream.SendMsg(m)
}
