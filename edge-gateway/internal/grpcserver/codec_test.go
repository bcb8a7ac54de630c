package grpcserver

import (
	"bytes"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

func field(number protowire.Number, body []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), body)
}

func TestItemsThatCostNothingOnTheWireAreCounted(t *testing.T) {
	for name, raw := range map[string][]byte{
		"outpoints": field(5, bytes.Repeat(field(1, nil), 1000)),
		"floors":    field(3, field(2, make([]byte, 1000))),
	} {
		if n := countItems(raw, (&eventsv1.SubscribeControl{}).ProtoReflect().Descriptor()); n != 1000 {
			t.Errorf("%s: counted %d", name, n)
		}
	}
}

func decodedItems(m protoreflect.Message) (n int) {
	m.Range(func(f protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		if f.IsList() {
			n += v.List().Len()
			for i := 0; f.Message() != nil && i < v.List().Len(); i++ {
				n += decodedItems(v.List().Get(i).Message())
			}
		} else if f.Message() != nil {
			n += decodedItems(v.Message())
		}
		return true
	})
	return n
}

func FuzzCountItemsNeverCountsTooFew(f *testing.F) {
	seed, err := proto.Marshal(&eventsv1.SubscribeControl{Msg: &eventsv1.SubscribeControl_SetWatchSet{SetWatchSet: &eventsv1.SetWatchSet{
		Scripthashes: [][]byte{{1}, nil}, MinValues: []uint64{1, 1 << 40}, Addresses: []string{"a"},
		SilentPayments: []*eventsv1.SilentPaymentTarget{{Labels: []uint32{1, 300}}},
	}}})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Add(seed[:len(seed)-1])
	f.Add(field(3, []byte{0x10, 1, 0x10, 2})) // floors that are not packed
	f.Fuzz(func(t *testing.T, raw []byte) {
		msg := (&eventsv1.SubscribeControl{}).ProtoReflect()
		_ = decode(raw, msg.Interface()) // what a failed decoding has allocated counts too
		if counted, decoded := countItems(raw, msg.Descriptor()), decodedItems(msg); counted < decoded {
			t.Errorf("counted %d items, and decoded %d", counted, decoded)
		}
	})
}
