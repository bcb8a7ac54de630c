package probe

import (
	"encoding/hex"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// encodeControl returns a control message's JSON form: its fields by their protobuf names, and a type.
func encodeControl(m *pb.SubscribeControl) map[string]any {
	envelope := m.ProtoReflect()
	arm := envelope.WhichOneof(envelope.Descriptor().Oneofs().ByName("msg"))
	object := encodeMessage(envelope.Get(arm).Message())
	object["type"] = arm.Name()
	if m.RequestId != 0 {
		object["request_id"] = m.RequestId
	}
	return object
}

// encodeMessage writes every number that is not optional, zeros too, and leaves out whatever else is empty.
func encodeMessage(m protoreflect.Message) map[string]any {
	object := map[string]any{}
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		name, value := string(field.Name()), m.Get(field)
		switch {
		case field.IsList():
			var items []any
			for j := range value.List().Len() {
				items = append(items, encodeValue(field, value.List().Get(j)))
			}
			if items != nil {
				object[name] = items
			}
		case m.Has(field) || !field.HasPresence() && field.Kind() != protoreflect.BytesKind:
			object[name] = encodeValue(field, value)
		}
	}
	return object
}

func encodeValue(field protoreflect.FieldDescriptor, value protoreflect.Value) any {
	switch name := field.Name(); {
	case name == "instance_id":
		return value.String()
	case name == "txid" || name == "txids" || name == "block_hash":
		return hex.EncodeToString(reversed(value.Bytes()))
	case field.Kind() == protoreflect.BytesKind:
		return hex.EncodeToString(value.Bytes())
	case field.Kind() == protoreflect.MessageKind:
		return encodeMessage(value.Message())
	default:
		return value.Interface()
	}
}

// reversed turns a hash from internal order to display order, or back.
func reversed(hash []byte) []byte {
	hash = slices.Clone(hash)
	slices.Reverse(hash)
	return hash
}
