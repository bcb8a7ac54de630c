package client

import (
	"context"
	"flag"
	"iter"
	"log/slog"
	"net"
	"reflect"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// patience is how long a test waits for anything. Only a failing test waits that long.
const patience = 20 * time.Second

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, can choose another
	goleak.VerifyTestMain(m)
}

// tester is a *testing.T or a *rapid.T.
type tester interface {
	Helper()
	Fatalf(string, ...any)
	Cleanup(func())
	Context() context.Context
}

func check(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func same(t tester, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %T %+v, want %T %+v", got, got, want, want)
	}
}

func take[T any](t tester, from <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-from:
	case <-time.After(patience):
		t.Fatalf("no %T came", v)
	}
	return v
}

// gateway is a gRPC server on loopback whose every move is the test's. It gives the orders of
// events and the failures that a real one cannot be made to.
type gateway struct {
	pb.UnimplementedNodeEventStreamServer
	addr  string
	calls chan *call
}

// call is one stream, from the server's side.
type call struct {
	grpc.ServerStream
	t        tester
	request  *pb.SubscribeRequest
	controls chan *pb.SubscribeControl
	end      chan error
}

func startGateway(t tester) *gateway {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	g, server := &gateway{addr: l.Addr().String(), calls: make(chan *call)}, grpc.NewServer(grpc.WaitForHandlers(true))
	pb.RegisterNodeEventStreamServer(server, g)
	var serving sync.WaitGroup
	serving.Go(func() { _ = server.Serve(l) })
	t.Cleanup(func() {
		server.Stop()
		serving.Wait()
	})
	return g
}

func (g *gateway) Subscribe(request *pb.SubscribeRequest, stream pb.NodeEventStream_SubscribeServer) error {
	return g.serve(&call{ServerStream: stream, request: request})
}

func (g *gateway) Watch(stream pb.NodeEventStream_WatchServer) error {
	c := &call{ServerStream: stream, controls: make(chan *pb.SubscribeControl, 16)}
	go func() { // it ends with the stream
		for control, err := stream.Recv(); err == nil; control, err = stream.Recv() {
			c.controls <- control
		}
	}()
	return g.serve(c)
}

func (g *gateway) serve(c *call) error {
	c.end = make(chan error, 1)
	for offer := g.calls; ; offer = nil {
		select {
		case offer <- c:
		case err := <-c.end:
			return err
		case <-c.Context().Done():
			return nil
		}
	}
}

// config retries at once and logs nothing.
func (g *gateway) config() Config {
	return Config{Servers: []string{g.addr}, MinBackoff: time.Microsecond, MaxBackoff: time.Millisecond, Logger: slog.New(slog.DiscardHandler)}
}

func (g *gateway) client(t tester, changes ...func(*Config)) *Client {
	cfg := g.config()
	for _, change := range changes {
		change(&cfg)
	}
	c, err := New(cfg)
	check(t, err)
	return c
}

// head is where every stream begins.
const head = 100

// accept makes the next stream live.
func (g *gateway) accept(t tester) *call {
	t.Helper()
	c := take(t, g.calls)
	c.greet(t)
	if c.controls != nil && take(t, c.controls).GetSetCategories().GetCategories()&uint32(CategoryHeartbeat) == 0 {
		t.Fatalf("a watch did not begin by asking for heartbeats")
	}
	return c
}

func (c *call) greet(t tester) {
	c.t = t
	_ = c.SendHeader(metadata.Pairs("satd-version", "0.6.1", "satd-events-schema", "1", "satcast-version", "1.2.3",
		"satcast-network", "regtest", "satd-head-cursor", at(head).String())) // the client may have left
}

// wrap puts a body in its envelope, and in the mempool's or the chain's message if it needs that.
func wrap(cursor *Cursor, body proto.Message) *pb.NodeEvent {
	for _, outer := range []proto.Message{&pb.MempoolEvent{}, &pb.ChainEvent{}, &pb.SetCursorResult{}, &pb.RescanResult{}, &pb.WatchSetResult{}} {
		if nest(outer, body) {
			body = outer
		}
	}
	msg := &pb.NodeEvent{Cursor: cursor.message()}
	nest(msg, body)
	return msg
}

func nest(outer, inner proto.Message) bool {
	fields := outer.ProtoReflect().Descriptor().Fields()
	for i := range fields.Len() {
		if f := fields.Get(i); f.Message() == inner.ProtoReflect().Descriptor() {
			outer.ProtoReflect().Set(f, protoreflect.ValueOfMessage(inner.ProtoReflect()))
			return true
		}
	}
	return false
}

func (c *call) sendAt(cursor *Cursor, bodies ...proto.Message) {
	for _, body := range bodies {
		_ = c.SendMsg(wrap(cursor, body)) // the client may have left
	}
}

func (c *call) send(bodies ...proto.Message) { c.sendAt(nil, bodies...) }

// expect reads the next control, which must be that one, and returns its id.
func (c *call) expect(body proto.Message) uint64 {
	c.t.Helper()
	got := take(c.t, c.controls)
	want := &pb.SubscribeControl{RequestId: got.RequestId}
	if nest(want, body); !proto.Equal(got, want) {
		c.t.Fatalf("the client sent %v, want %v", got, want)
	}
	return got.RequestId
}

func (c *call) ack(id uint64, result ...proto.Message) {
	c.send(append(result, &pb.Ack{RequestId: id, Applied: true})...)
}

func (c *call) refuse(id uint64, result proto.Message) {
	c.send(result, &pb.Ack{RequestId: id, Error: "no"})
}

func (c *call) apply(body proto.Message, result ...proto.Message) {
	c.t.Helper()
	c.ack(c.expect(body), result...)
}

func (c *call) block(height uint32) {
	c.sendAt(at(height), &pb.BlockConnected{Hash: raw(height), Height: height})
}

func at(height uint32) *Cursor {
	return &Cursor{Height: height, MempoolSeq: uint64(height), InstanceID: 9}
}

func hash(n uint32) Hash { return Hash{byte(n), byte(n >> 8), byte(n >> 16), 31: 1} }

func raw(n uint32) []byte { h := hash(n); return h[:] }

func script(n uint32) Script { return Script{Hash: ScriptHash(hash(n))} }

func addScript(n uint32) *pb.AddScripts {
	return &pb.AddScripts{Scripthashes: [][]byte{raw(n)}, MinValues: []uint64{0}}
}

var (
	throttled = &pb.WatchAddRejected{Reason: pb.WatchAddRejected_RATE_LIMITED}
	overQuota = &pb.WatchAddRejected{Reason: pb.WatchAddRejected_QUOTA_EXCEEDED, Required: 1, Held: 2, Quota: 3}
)

// reader is the caller's loop, on a goroutine of its own.
type reader[T any] struct {
	t      tester
	values chan result[T]
}

type result[T any] struct {
	value T
	err   error
}

func read[T any](t tester, stream func(context.Context) iter.Seq2[T, error]) reader[T] {
	r := reader[T]{t, make(chan result[T], 64)}
	var loop sync.WaitGroup
	t.Cleanup(loop.Wait)
	loop.Go(func() {
		for v, err := range stream(t.Context()) {
			r.values <- result[T]{v, err}
		}
	})
	return r
}

func (r reader[T]) next() T {
	r.t.Helper()
	got := take(r.t, r.values)
	check(r.t, got.err)
	return got.value
}

func (r reader[T]) failure() error {
	r.t.Helper()
	got := take(r.t, r.values)
	if got.err == nil {
		r.t.Fatalf("got %T %+v, want an error", got.value, got.value)
	}
	return got.err
}

// bare strips events of their messages, so that they equal literals.
func bare(events ...Event) []Event {
	for _, e := range events {
		e.wrap(nil)
	}
	return events
}

func expect(r reader[Event], want ...Event) {
	r.t.Helper()
	for _, w := range want {
		got := r.next()
		// A copy, since the stream may still be looking at the original.
		clone := reflect.New(reflect.TypeOf(got).Elem())
		clone.Elem().Set(reflect.ValueOf(got).Elem())
		same(r.t, bare(clone.Interface().(Event))[0], w)
	}
}

func connected(height uint32) Event { return &BlockConnected{Hash: hash(height), Height: height} }

func refusal(t tester, v any) *Refusal {
	t.Helper()
	r, ok := v.(*Refusal)
	if !ok {
		t.Fatalf("got %T %+v, want a refusal", v, v)
	}
	return r
}
