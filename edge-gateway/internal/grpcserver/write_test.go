package grpcserver

import (
	"bytes"
	"errors"
	"io"
	"net"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/satcast/satcast/internal/testkit/bustest"
)

func TestAStockClientReadsGatheredMessagesOneByOne(t *testing.T) {
	var want [][]byte
	for i, size := range []int{0, 1, 100, batchBytes/2 - 5, batchBytes / 2, 7, batchBytes, 3, 1 << 20, 0} {
		for range 2 + 1000/(1+size) {
			want = append(want, bytes.Repeat([]byte{byte(i + len(want))}, size))
		}
	}
	freed := make(chan struct{})
	desc := grpc.StreamDesc{StreamName: "All", ServerStreams: true, Handler: func(_ any, rpc grpc.ServerStream) (err error) {
		w := newWriter(rpc, nil)
		for i, value := range want {
			if i%2 == 0 {
				message, _ := proto.Marshal(wrapperspb.Bytes(value))
				err = errors.Join(err, w.add(message))
			} else {
				err = errors.Join(err, w.encode(wrapperspb.Bytes(value)))
			}
			if w.encode(wrapperspb.String(string(value)+"\xff")) == nil { // and the client must get no part of it
				t.Errorf("bad UTF-8 was encoded after message %d", i)
			}
		}
		err = errors.Join(err, w.flush())
		w.unsent.await(nil)
		close(freed)
		return err
	}}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	bustest.Check(t, err)
	server := grpc.NewServer()
	server.RegisterService(&grpc.ServiceDesc{ServiceName: "Test", HandlerType: (*any)(nil), Streams: []grpc.StreamDesc{desc}}, nil)
	go server.Serve(l) //nolint:errcheck // the client shows a failure
	defer server.Stop()
	conn, err := grpc.NewClient(l.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	bustest.Check(t, err)
	defer conn.Close()
	rpc, err := conn.NewStream(t.Context(), &desc, "/Test/All")
	bustest.Check(t, err)
	var got wrapperspb.BytesValue
	for i := range want {
		if err := rpc.RecvMsg(&got); err != nil || !bytes.Equal(got.Value, want[i]) {
			t.Fatalf("message %d has %d bytes, want %d: %v", i, len(got.Value), len(want[i]), err)
		}
	}
	bustest.Receive(t, freed)
	if err := rpc.RecvMsg(&got); !errors.Is(err, io.EOF) {
		t.Errorf("the stream ended with %v", err)
	}
}
