package grpcserver

import (
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/satcast/satcast/edge-gateway/internal/event"
)

// maxItems caps the elements of all of a message's lists. An empty one takes two bytes on the
// wire and about a hundred once decoded, so the limit on bytes alone would not bound memory.
const maxItems = 4_000_000

// rawMessage is a message that is received undecoded. gRPC would answer a decoding error with
// INTERNAL, and without the cause.
type rawMessage []byte

// codec sends each event's shared encoding, and leaves the side services to the usual codec.
type codec struct{ encoding.CodecV2 }

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	e, ok := v.(*event.Event)
	if !ok {
		return c.CodecV2.Marshal(v)
	}
	b, err := e.Proto()
	return mem.BufferSlice{mem.SliceBuffer(b)}, err
}

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	raw, ok := v.(*rawMessage)
	if !ok {
		return c.CodecV2.Unmarshal(data, v)
	}
	*raw = data.Materialize()
	return nil
}

// receive reads the next message into m, and returns its size.
func receive(stream grpc.ServerStream, m proto.Message) (int, error) {
	var raw rawMessage
	if err := stream.RecvMsg(&raw); err != nil {
		return 0, err
	}
	defer clear(raw) // it may hold a scan secret
	if err := decode(raw, m); err != nil {
		return 0, status.Errorf(codes.InvalidArgument, "cannot decode the %s: %v", m.ProtoReflect().Descriptor().Name(), err)
	}
	return len(raw), nil
}

func decode(raw []byte, m proto.Message) error {
	if n := countItems(raw, m.ProtoReflect().Descriptor()); n > maxItems {
		return fmt.Errorf("it has %d items, and the limit is %d", n, maxItems)
	}
	return proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(raw, m)
}

// countItems counts list elements, up to the first thing that the decoder will refuse. Our
// messages do not contain themselves, so the schema bounds the recursion.
func countItems(b []byte, message protoreflect.MessageDescriptor) (items int) {
	for len(b) > 0 {
		number, kind, tagSize := protowire.ConsumeTag(b)
		if tagSize < 0 {
			break
		}
		size := protowire.ConsumeFieldValue(number, kind, b[tagSize:])
		if size < 0 {
			break
		}
		value, field := b[tagSize:tagSize+size], message.Fields().ByNumber(number)
		b = b[tagSize+size:]
		if field == nil {
			continue
		}
		var body []byte
		if kind == protowire.BytesType {
			body, _ = protowire.ConsumeBytes(value)
		}
		if field.Message() != nil {
			items += countItems(body, field.Message())
		}
		if field.IsPacked() && kind == protowire.BytesType {
			items += countVarints(body)
		} else if field.IsList() {
			items++
		}
	}
	return items
}

func countVarints(b []byte) (n int) {
	for _, c := range b {
		if c < 0x80 {
			n++
		}
	}
	return n
}
