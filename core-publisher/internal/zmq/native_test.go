package zmq

import (
	"encoding/hex"
	"math"
	"strings"
	"testing"

	"github.com/satcast/satcast/internal/eventjson"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

var (
	someHash  = append([]byte{1}, make([]byte, 31)...)
	shownHash = strings.Repeat("00", 31) + "01"

	heartbeat = &pb.NodeEvent{Body: &pb.NodeEvent_Heartbeat{Heartbeat: &pb.Heartbeat{}}}
)

type nativeCase struct {
	event *pb.NodeEvent
	topic topic // the one after nodeevent, if any
	body  string
}

func nativeCases() []nativeCase {
	mempool := func(e *pb.MempoolEvent) *pb.NodeEvent { return &pb.NodeEvent{Body: &pb.NodeEvent_Mempool{Mempool: e}} }
	chain := func(e *pb.ChainEvent) *pb.NodeEvent { return &pb.NodeEvent{Body: &pb.NodeEvent_Chain{Chain: e}} }
	text := func(s string) string { return hex.EncodeToString([]byte(strings.ReplaceAll(s, "H", shownHash))) }
	return []nativeCase{
		{event: heartbeat},
		{event: chain(&pb.ChainEvent{Body: &pb.ChainEvent_BlockDisconnected{BlockDisconnected: &pb.BlockDisconnected{Hash: someHash}}})},
		{chain(&pb.ChainEvent{Body: &pb.ChainEvent_BlockConnected{BlockConnected: &pb.BlockConnected{Hash: someHash}}}), hashBlock, shownHash},
		{mempool(&pb.MempoolEvent{Body: &pb.MempoolEvent_Enter{Enter: &pb.MempoolEnter{Txid: someHash}}}), hashTx, shownHash},
		{
			mempool(&pb.MempoolEvent{Body: &pb.MempoolEvent_LeaveConfirmed{
				LeaveConfirmed: &pb.MempoolLeaveConfirmed{Txid: someHash, BlockHash: someHash, Height: 7},
			}}),
			mpConfirm, text(`{"kind":"leave_confirmed","txid":"H","block_hash":"H","height":7}`),
		},
		{
			mempool(&pb.MempoolEvent{Body: &pb.MempoolEvent_LeaveEvicted{
				LeaveEvicted: &pb.MempoolLeaveEvicted{Txid: someHash, Reason: pb.EvictReason_EVICT_REASON_EXPIRY},
			}}),
			mpEvict, text(`{"kind":"leave_evicted","txid":"H","reason":"expiry"}`),
		},
		{
			mempool(&pb.MempoolEvent{Body: &pb.MempoolEvent_LeaveReplaced{
				LeaveReplaced: &pb.MempoolLeaveReplaced{Txid: someHash, ReplacingTxid: someHash},
			}}),
			mpReplace, text(`{"kind":"leave_replaced","txid":"H","replacing_txid":"H"}`),
		},
	}
}

// expectNative publishes every kind of event, and expects all topics but one. It advances counters.
func expectNative(p *Publisher, s *subscriber, counters map[topic]uint32, off topic) {
	s.t.Helper()
	for _, c := range nativeCases() {
		p.Publish(1, &pb.NodeEvent{Body: &pb.NodeEvent_Status{Status: &pb.StatusEvent{}}})
		p.Publish(1, c.event)
		for _, m := range []message{{Topic: nodeEvent, Body: hex.EncodeToString(eventjson.Append(nil, c.event))}, {Topic: c.topic, Body: c.body}} {
			if m.Topic != "" && m.Topic != off {
				m.Seq = counters[m.Topic]
				counters[m.Topic]++
				s.expect(m)
			}
		}
	}
}

func TestLostLeavesAGapInEveryNativeTopic(t *testing.T) {
	p := start(t, configure(t, "--eventszmqbind", anyPort))
	s, counters := subscribe(t, p.sockets[0]), map[topic]uint32{}
	expectNative(p, s, counters, "")
	p.Lost()
	for name := range counters {
		counters[name]++
	}
	expectNative(p, s, counters, "")
}

func TestEachNativeTopicHasASwitch(t *testing.T) {
	for _, off := range []topic{nodeEvent, hashTx, hashBlock, mpConfirm, mpEvict, mpReplace} {
		p := start(t, configure(t, "--eventszmqbind", anyPort, "--eventszmq"+string(off)+"=0"))
		s, counters := subscribe(t, p.sockets[0]), map[topic]uint32{}
		for range 2 {
			expectNative(p, s, counters, off)
		}
	}
}

func TestCounterWraps(t *testing.T) {
	p := open(t, configure(t, "--eventszmqbind", anyPort))
	p.native.outlets[nodeEvent].counter = math.MaxUint32
	background(t, func() { _ = p.Run(t.Context()) })
	expectNative(p, subscribe(t, p.sockets[0]), map[topic]uint32{nodeEvent: math.MaxUint32}, "")
}
