package grpcserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/satcast/satcast/edge-gateway/internal/api"
	"github.com/satcast/satcast/edge-gateway/internal/event"
	"github.com/satcast/satcast/edge-gateway/internal/rescan"
	"github.com/satcast/satcast/edge-gateway/internal/stream"
	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/edge-gateway/internal/tweaks"
	"github.com/satcast/satcast/internal/chainview"
	"github.com/satcast/satcast/internal/limit"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/version"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// maxBacklog is how many bytes of a stream's controls are read ahead of those being applied.
const maxBacklog = 16 << 20

// call is an admitted stream.
type call struct {
	grpc.ServerStream
	sub *stream.Stream
	out *writer
}

func (c call) Send(e *event.Event) error {
	if !e.Shared {
		return c.out.encode(e.Msg)
	}
	message, err := e.Proto()
	if err != nil {
		return err
	}
	return c.out.add(message)
}

func (c call) SendRun(run *event.Run) error {
	framed, err := run.Framed(event.GRPC, func(b []byte, e *event.Event) ([]byte, error) {
		message, err := e.Proto()
		return append(appendHeader(b, len(message)), message...), err
	})
	if err = cmp.Or(err, c.Flush()); err != nil {
		return err
	}
	return c.out.put(nil, mem.SliceBuffer(framed))
}

func (c call) Flush() error { return c.out.flush() }

// handler admits a stream, and keeps it until it ends. The method runs beside the
// handler, so that the stream can be ended while the method waits for the client.
func (s *server) handler(method func(call) error) grpc.StreamHandler {
	return func(_ any, rpc grpc.ServerStream) error {
		client, _ := peer.FromContext(rpc.Context())
		sub, err := s.cfg.Engine.Admit(rpc.Context(), stream.GRPC, client.Addr.String(), bearer(rpc.Context()), tenant.Name{
			Session: metadata.ValueFromIncomingContext(rpc.Context(), "satcast-session"),
			Attempt: metadata.ValueFromIncomingContext(rpc.Context(), "satcast-session-attempt"),
		})
		if err != nil {
			return statusOf(err)
		}
		release := limit.Claim(client.LocalAddr)

		c := call{rpc, sub, newWriter(rpc, sub.Writes())}
		var running sync.WaitGroup
		running.Go(func() {
			if err := method(c); err != nil {
				sub.End(err)
			}
		})
		<-sub.Context().Done()
		s.workers.Go(func() {
			running.Wait()
			buffers := sub.CloseBuffered()
			defer buffers.Close()
			release()
			c.out.unsent.await(limit.Closed(client.LocalAddr))
			sub.AwaitKernel()
		})
		return statusOf(context.Cause(sub.Context()))
	}
}

// bearer returns a call's token, or "" if it has none.
func bearer(ctx context.Context) string {
	if values := metadata.ValueFromIncomingContext(ctx, "authorization"); len(values) > 0 {
		return stream.Bearer(values[0])
	}
	return ""
}

func (s *server) subscribe(c call) error {
	req := &eventsv1.SubscribeRequest{}
	if err := receiveSmall(c, req); errors.Is(err, io.EOF) {
		return status.Error(codes.InvalidArgument, "Subscribe needs a request")
	} else if err != nil {
		return err
	}
	start := stream.Request{Categories: req.Categories, SinceSeq: record.Seq(req.GetSinceSeq()), From: req.FromCursor}
	if event.Categories(req.Categories)&event.Tweaks != 0 {
		start.Tweaks = &tweaks.Options{
			DustLimit: req.GetTweakDustLimit(), Compact: req.GetTweaksOnly(), Mempool: req.GetMempoolTweaks(),
			Outputs: req.GetTweakOutputs(), UnspentOnly: req.GetTweakUnspentOnly(),
		}
	} else if req.GetMempoolTweaks() || req.GetTweakOutputs() || req.GetTweakUnspentOnly() {
		return status.Error(codes.InvalidArgument, "mempool_tweaks, tweak_outputs and tweak_unspent_only need the tweaks category")
	}
	return s.start(c, start)
}

func (s *server) watch(c call) error {
	err := s.start(c, stream.Request{MaxEntries: s.cfg.MaxEntries, MaxBacklog: maxBacklog})
	for err == nil {
		var control stream.Control
		if control, err = receiveControl(c, c.sub); errors.Is(err, io.EOF) {
			return nil // a client with no more to say keeps its stream and its watches
		} else if err == nil {
			err = c.sub.Submit(control)
		}
	}
	return err
}

// start sends the headers once the stream is live. satd's SDKs send no control before they have them.
func (s *server) start(c call, req stream.Request) error {
	client, _ := peer.FromContext(c.Context())
	req.Conn = client.LocalAddr
	req.SparseHeartbeats = slices.Contains(metadata.ValueFromIncomingContext(c.Context(), "satcast-heartbeats"), "sparse")
	head, err := c.sub.Open(req)
	if err != nil {
		return err
	}
	err = c.SendHeader(metadata.Pairs(
		"satd-version", version.Satd,
		"satd-events-schema", fmt.Sprint(version.Schema),
		"satd-head-cursor", fmt.Sprintf("%d:%d:%d:%d", head.Height, head.TxIndex, head.MempoolSeq, head.InstanceId),
		"satcast-version", version.Satcast,
		"satcast-network", string(s.cfg.Engine.Network()),
	))
	if err == nil {
		c.sub.Attach(c, nil)
	}
	return err
}

// statusOf takes an unforeseen cause for one that may pass, since satd's SDKs give up on INTERNAL.
func statusOf(cause error) error {
	if _, ok := status.FromError(cause); ok {
		return cause
	}
	code := api.Code(cause)
	switch {
	case errors.Is(cause, tenant.ErrReplaced):
		code = codes.AlreadyExists // satd's SDKs would retry ABORTED, and take the name back
	case errors.Is(cause, tenant.ErrBadName):
		code = codes.InvalidArgument
	case errors.Is(cause, chainview.ErrUnknownBlock), errors.Is(cause, tweaks.ErrNoIndex), errors.Is(cause, chainview.ErrIndexIncomplete):
		code = codes.FailedPrecondition
	case errors.Is(cause, chainview.ErrIndexDamaged):
		code = codes.Internal // no retry will help
	case errors.Is(cause, rescan.ErrReorged):
		code = codes.Aborted
	}
	return status.Error(code, cause.Error())
}
