package zmq

import (
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/internal/eventjson"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// satd's topics. It has a hashtx and a hashblock too, with other rules and counters than Core's.
const (
	nodeEvent topic = "nodeevent"
	mpConfirm topic = "mpconfirm"
	mpEvict   topic = "mpevict"
	mpReplace topic = "mpreplace"
)

// Publish implements logwriter.Tap. The native topics come from it. Status events are left out,
// since they need a credential and ZMQ has none.
func (p *Publisher) Publish(_ record.Instance, event *eventsv1.NodeEvent) {
	if p.native.unused() || event.GetStatus() != nil {
		return
	}
	p.native.offer(job{proto.Size(event) + itemOverhead, func(emit emitter) { emitEvent(emit, event) }})
}

// Lost implements logwriter.Tap. Nobody knows what was lost, so every native topic skips a number.
func (p *Publisher) Lost() {
	if p.native.unused() {
		return
	}
	p.native.offer(job{itemOverhead, func(emit emitter) {
		for t := range p.native.outlets {
			emit(t, nil)
		}
	}})
}

func emitEvent(emit emitter, event *eventsv1.NodeEvent) {
	emit(nodeEvent, func() []byte { return eventjson.Append(nil, event) })

	mempool, connected := event.GetMempool(), event.GetChain().GetBlockConnected()
	leave := func() []byte { return eventjson.AppendMempool(nil, mempool) }
	switch {
	case connected != nil:
		emit(hashBlock, func() []byte { return displayOrder(connected.Hash) })
	case mempool.GetEnter() != nil:
		emit(hashTx, func() []byte { return displayOrder(mempool.GetEnter().Txid) })
	case mempool.GetLeaveConfirmed() != nil:
		emit(mpConfirm, leave)
	case mempool.GetLeaveEvicted() != nil:
		emit(mpEvict, leave)
	case mempool.GetLeaveReplaced() != nil:
		emit(mpReplace, leave)
	}
}
