package probe

import (
	"fmt"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// firstAddition is the lowest field number that satd does not know.
const firstAddition = 1000

// Event puts a body, such as a BlockConnected, in its envelopes. An event is returned as it is.
func Event(body proto.Message) *pb.NodeEvent { return wrap[*pb.NodeEvent](body) }

// Control puts a message, such as AddScripts, in its envelope with a request_id.
func Control(m proto.Message, requestID uint64) *pb.SubscribeControl {
	control := wrap[*pb.SubscribeControl](m)
	control.RequestId = requestID
	return control
}

func wrap[E proto.Message](body proto.Message) E {
	if whole, ok := body.(E); ok {
		return whole
	}
	var none E
	envelope := none.ProtoReflect().New()
	if !place(envelope, body.ProtoReflect()) {
		panic(fmt.Sprintf("a %T cannot hold a %T", none, body))
	}
	return envelope.Interface().(E)
}

// place looks through nested oneofs for the arm that has the body's type.
func place(envelope, body protoreflect.Message) bool {
	fields := envelope.Descriptor().Fields()
	for i := range fields.Len() {
		arm := fields.Get(i)
		if arm.ContainingOneof() == nil || arm.HasOptionalKeyword() {
			continue
		}
		if arm.Message() == body.Descriptor() {
			envelope.Set(arm, protoreflect.ValueOfMessage(body))
			return true
		}
		if arm.Message().Oneofs().Len() == 0 {
			continue
		}
		if inner := envelope.NewField(arm); place(inner.Message(), body) {
			envelope.Set(arm, inner)
			return true
		}
	}
	return false
}

// withoutAdditions returns what a client built from satd's schema would keep of a message.
func withoutAdditions[M proto.Message](m M) M {
	m = proto.CloneOf(m)
	dropAdditions(m.ProtoReflect())
	return m
}

func dropAdditions(m protoreflect.Message) {
	m.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		if field.Number() >= firstAddition {
			m.Clear(field)
		} else if field.Message() != nil && field.Cardinality() != protoreflect.Repeated {
			dropAdditions(value.Message())
		}
		return true
	})
}

func isTweak(e *pb.NodeEvent) bool { return e.GetBlockTweaks() != nil || e.GetMempoolTweak() != nil }

// IsFirehose reports whether every stream gets the event, whatever it watches.
func IsFirehose(e *pb.NodeEvent) bool {
	return e.GetMempool() != nil || e.GetChain() != nil || e.GetHeartbeat() != nil || e.GetLagged() != nil || e.GetStatus() != nil
}
