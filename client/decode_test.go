package client

import (
	"bytes"
	"reflect"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/satcast/satcast/internal/regtest"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// sampler makes messages from the schema alone, so it knows of every event that is added to that.
type sampler struct {
	// changed is the one field that gets its second value.
	changed protoreflect.FullName
	fields  []protoreflect.FullName
}

// arms returns, for each kind of event, the oneof fields that lead to it.
func arms(m protoreflect.MessageDescriptor) (paths [][]protoreflect.FieldDescriptor) {
	if m.Oneofs().Len() == 0 || m.Oneofs().Get(0).IsSynthetic() {
		return [][]protoreflect.FieldDescriptor{nil}
	}
	for fields, i := m.Oneofs().Get(0).Fields(), 0; i < fields.Len(); i++ {
		for _, rest := range arms(fields.Get(i).Message()) {
			paths = append(paths, append([]protoreflect.FieldDescriptor{fields.Get(i)}, rest...))
		}
	}
	return paths
}

func (s *sampler) event(path []protoreflect.FieldDescriptor) *pb.NodeEvent {
	msg := &pb.NodeEvent{Cursor: at(7).message()}
	body := msg.ProtoReflect()
	for _, f := range path {
		body = body.Mutable(f).Message()
	}
	s.fill(body)
	return msg
}

func (s *sampler) fill(m protoreflect.Message) {
	for fields, i := m.Descriptor().Fields(), 0; i < fields.Len(); i++ {
		switch f := fields.Get(i); {
		case f.IsMap():
			m.Mutable(f).Map().Set(protoreflect.ValueOfString("key").MapKey(), s.scalar(f.MapValue()))
		case f.IsList() && f.Message() != nil:
			s.fill(m.Mutable(f).List().AppendMutable().Message())
		case f.IsList():
			m.Mutable(f).List().Append(s.scalar(f))
		case f.Message() != nil:
			s.fill(m.Mutable(f).Message())
		default:
			m.Set(f, s.scalar(f))
		}
	}
}

var sampleTxs = [...]*regtest.Tx{spend(1), spend(2)}

// spend returns a transaction with one input, and one output before its change.
func spend(n uint32) *regtest.Tx {
	owner := regtest.NamedAddress("owner")
	funding := regtest.NewTx([]regtest.Coin{{Amount: 1e8, Owner: owner}}, owner, owner.Output(int64(1e6*n)))
	return regtest.NewTx(regtest.CoinsOf(funding.Msg, owner)[:1], owner, regtest.NamedAddress("shop").Output(5000))
}

func (s *sampler) scalar(f protoreflect.FieldDescriptor) protoreflect.Value {
	n := 1
	if s.fields = append(s.fields, f.FullName()); f.FullName() == s.changed {
		n = 2
	}
	switch name := f.Name(); {
	case f.Kind() == protoreflect.BoolKind:
		return protoreflect.ValueOfBool(n == 1)
	case f.Kind() == protoreflect.EnumKind:
		return protoreflect.ValueOfEnum(protoreflect.EnumNumber(n))
	case f.Kind() == protoreflect.Uint32Kind:
		return protoreflect.ValueOfUint32(uint32(10 * n))
	case f.Kind() == protoreflect.Uint64Kind:
		return protoreflect.ValueOfUint64(uint64(n))
	case f.Kind() == protoreflect.StringKind:
		return protoreflect.ValueOfString(string(rune('a' + n)))
	case name == "raw_tx":
		return protoreflect.ValueOfBytes(sampleTxs[n-1].Bytes())
	case name == "tweak" || name == "scan_pubkey":
		return protoreflect.ValueOfBytes(bytes.Repeat([]byte{byte(n)}, 33))
	}
	return protoreflect.ValueOfBytes(bytes.Repeat([]byte{byte(n)}, 32))
}

func decoded(t *testing.T, msg *pb.NodeEvent) Event {
	t.Helper()
	event, err := decode(msg)
	check(t, err)
	return bare(event)[0]
}

func TestEveryEventAndFieldOfTheSchemaIsDecoded(t *testing.T) {
	kinds := map[reflect.Type]protoreflect.FullName{}
	for _, path := range arms((&pb.NodeEvent{}).ProtoReflect().Descriptor()) {
		name, s := path[len(path)-1].FullName(), &sampler{}
		event := decoded(t, s.event(path))
		switch event.(type) {
		case *Unknown:
			t.Errorf("%s is not decoded", name)
			continue
		case *answer:
			continue
		}
		if other, taken := kinds[reflect.TypeOf(event)]; taken {
			t.Errorf("%s and %s are both a %T", name, other, event)
		}
		kinds[reflect.TypeOf(event)] = name
		for _, field := range s.fields {
			if reflect.DeepEqual(event, decoded(t, (&sampler{changed: field}).event(path))) {
				t.Errorf("%s does not show in a %T", field, event)
			}
		}
	}
	if len(kinds) < 26 {
		t.Errorf("only %d kinds of event were tried", len(kinds))
	}
}

// These have fields of one type that could be swapped, or that change their form.
func TestDecodedValues(t *testing.T) {
	block := &Cursor{Height: 7, BlockHash: hash(7)}
	for body, want := range map[proto.Message]Event{
		&pb.MempoolEnter{Txid: raw(1), Fee: 2, Vsize: 3, FeeRateSatPerKvb: 4, Time: 5}:       &MempoolEntered{Txid: hash(1), Fee: 2, VSize: 3, FeeRate: 4, Time: time.Unix(5, 0)},
		&pb.MempoolLeaveEvicted{Txid: raw(1), Reason: pb.EvictReason_EVICT_REASON_FULL_POOL}: &MempoolEvicted{Txid: hash(1), Reason: "full_pool"},
		&pb.MempoolLeaveReplaced{Txid: raw(1), ReplacingTxid: raw(2)}:                        &MempoolReplaced{Txid: hash(1), ReplacedBy: hash(2)},
		&pb.Reorg{FromHeight: 1, OldTip: raw(1), ToHeight: 2, NewTip: raw(2)}:                &Reorg{OldTip: hash(1), NewTip: hash(2), OldHeight: 1, NewHeight: 2},
		&pb.StatusEvent{Kind: 3, State: 1, Severity: 3}:                                      &Status{Kind: "disk_low", State: "raised", Severity: SeverityCritical},
		&pb.StatusEvent{Kind: 99, State: 3, Severity: 4}:                                     &Status{Kind: "99", State: "edge", Severity: SeverityCritical + 1},
		&pb.TxidMatched{Txid: raw(1)}:                                                        &TxMatched{Match: Match{Txid: hash(1)}},
		&pb.OutpointSpent{OutpointTxid: raw(1), OutpointVout: 2, SpendingTxid: raw(3), SpendingVin: 4, Confirmed: true}: &OutpointSpent{
			Match: Match{Txid: hash(3), Confirmed: true, Height: 7, BlockHash: hash(7)}, Outpoint: Outpoint{hash(1), 2}, Vin: 4,
		},
		&pb.MempoolEvent{}: &Unknown{},
	} {
		same(t, decoded(t, wrap(block, body)), want)
	}
	same(t, SeverityWarning.String(), "warning")
}

func TestMalformedEventsAreErrors(t *testing.T) {
	for _, msg := range []*pb.NodeEvent{
		wrap(nil, &pb.ScriptMatched{Scripthash: raw(1), Txid: raw(1)[1:]}),
		wrap(nil, &pb.PrefixMatched{RawTx: []byte{2, 0}}),
		wrap(nil, &pb.MempoolTweak{}),
		wrap(nil, &pb.Checkpoint{}), wrap(nil, &pb.Rewound{}), wrap(nil, &pb.Lagged{}),
		{Cursor: &pb.Cursor{BlockHash: []byte{1}}},
	} {
		if _, err := decode(msg); err == nil {
			t.Errorf("%v was decoded", msg)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, path := range arms((&pb.NodeEvent{}).ProtoReflect().Descriptor()) {
		seed, err := proto.Marshal((&sampler{}).event(path))
		check(f, err)
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		msg := &pb.NodeEvent{}
		if proto.Unmarshal(data, msg) != nil {
			return
		}
		event, err := decode(msg)
		if event.Proto() != msg {
			t.Fatalf("a %T lost its message", event)
		}
		if match, ok := event.(*PrefixMatched); ok && err == nil {
			_, _, err := NewPrefixWatcher(8).Filter(match)
			check(t, err)
		}
	})
}
