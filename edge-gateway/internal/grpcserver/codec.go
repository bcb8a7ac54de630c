package grpcserver

import (
	"cmp"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/satcast/satcast/edge-gateway/internal/stream"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// maxItems caps the elements of all of a message's lists. An empty one takes two bytes on the
// wire and about a hundred once decoded, so the limit on bytes alone would not bound memory.
const maxItems = 4_000_000

// What a control takes while it is read, decoded and applied: so much for each byte, and for each item.
const controlBytesPerByte, controlBytesPerItem = 2, 250

// receiveControl reads the next control, once the stream has the memory for it.
func receiveControl(rpc grpc.ServerStream, sub *stream.Stream) (c stream.Control, err error) {
	raw, err := readMessage(rpc, maxControlBytes, func(size int) error {
		sub.Expect(size)
		return sub.Reserve(controlBytesPerByte * int64(size))
	})
	if err != nil {
		return c, err
	}
	defer clear(raw) // it may hold a scan secret
	defer func() {
		if err != nil {
			sub.ChargeRefusal(len(raw))
		}
	}()
	sub.Received()
	c.Msg, c.Size = &eventsv1.SubscribeControl{}, len(raw)
	var items int
	if err := sub.Decode(c.Size, func() { items = countItems(raw, c.Msg.ProtoReflect().Descriptor()) }); err != nil {
		return c, err
	}
	if items > maxItems {
		return c, undecodable(c.Msg, fmt.Errorf("it has %d items, and the limit is %d", items, maxItems))
	}
	if err := sub.Reserve(controlBytesPerByte*int64(c.Size) + controlBytesPerItem*int64(items)); err != nil {
		return c, err
	}
	var problem error
	err = sub.Decode(c.Size, func() { problem = decode(raw, c.Msg) })
	return c, cmp.Or(err, problem)
}

// receiveSmall reads any message but a control.
func receiveSmall(rpc grpc.ServerStream, m proto.Message) error {
	raw, err := readMessage(rpc, maxRequestBytes, func(int) error { return nil })
	if err != nil {
		return err
	}
	return decode(raw, m)
}

// decode names the cause of a failure, which gRPC's own decoding would answer with INTERNAL.
func decode(raw []byte, m proto.Message) error {
	if err := (proto.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(raw, m); err != nil {
		return undecodable(m, err)
	}
	return nil
}

func undecodable(m proto.Message, cause error) error {
	return status.Errorf(codes.InvalidArgument, "cannot decode the %s: %v", m.ProtoReflect().Descriptor().Name(), cause)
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
