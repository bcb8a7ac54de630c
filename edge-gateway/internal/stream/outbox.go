package stream

import (
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/satcast/satcast/edge-gateway/internal/control"
	"github.com/satcast/satcast/edge-gateway/internal/event"
	"github.com/satcast/satcast/edge-gateway/internal/render"
	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

var errNoStatus = fmt.Errorf("%w: the status category needs rpc:read", tenant.ErrPermissionDenied)

// Sink is a transport's side of a stream. Its methods are never called concurrently, and may
// block for as long as the client does not read.
type Sink interface {
	// Send may hold an event back until Flush.
	Send(*event.Event) error
	// SendRun is Send for each of its events.
	SendRun(*event.Run) error
	Flush() error
}

// outbox is the one way to a client. A failure ends the stream, and nothing is sent after that.
type outbox struct {
	engine *Engine
	life   *life
	stream *Stream // for the log
	sink   Sink    // nil before Attach
	// resume is the last cursor that was sent, or where the stream started.
	resume *eventsv1.Cursor
	// rawTx says that the client wants whole transactions in its matches.
	rawTx bool
	fees  render.LastFee

	totals totals
	// unflushed is added to the totals at the next flush, which spares each event an atomic write.
	unflushed uint64
}

// totals may be read by anyone.
type totals struct {
	sent             atomic.Uint64
	lagged, refusals atomic.Uint32
}

func (o *outbox) send(e *event.Event) {
	if e.Msg.GetStatus() != nil && !o.life.session.CanReadStatus() {
		o.life.end(errNoStatus) // a reload has taken it, and the client must not think that all is well
	}
	if o.life.ended() {
		return
	}
	if err := o.sink.Send(e); err != nil {
		o.life.end(err)
	}
	o.unflushed++
	if e.Msg.Cursor != nil {
		o.resume = e.Msg.Cursor
	}
}

// sendRun is for events that have no cursor, and that any token may see.
func (o *outbox) sendRun(run *event.Run) {
	if o.life.ended() {
		return
	}
	if err := o.sink.SendRun(run); err != nil {
		o.life.end(err)
	}
	o.unflushed += uint64(len(run.Events))
}

// stamp makes an event of a message of the gateway's own.
func (o *outbox) stamp(msg *eventsv1.NodeEvent) *event.Event {
	return o.engine.cfg.Stamper.Synthetic(msg)
}

// emit sends a message of the gateway's own.
func (o *outbox) emit(msg *eventsv1.NodeEvent) {
	o.send(o.stamp(msg))
	o.pace()
}

// emitPast sends a match of a block that the stream has passed. Lagged must not send the client back there.
func (o *outbox) emitPast(msg *eventsv1.NodeEvent) {
	resume := o.resume
	o.emit(msg)
	o.resume = resume
}

// pace lets other streams go first, if this one has had its time.
func (o *outbox) pace() {
	if o.life.client.Overdue() && !o.life.ended() {
		o.flush()
		o.life.client.Requeue(o.life.ctx)
	}
}

// answer sends a control's answers, but not its Ack.
func (o *outbox) answer(outcome control.Outcome) {
	if outcome.Answers == nil {
		return
	}
	for msg := range outcome.Answers {
		if kind, reason := refusalIn(msg); reason != nil {
			o.noteRefusal(kind, reason)
		}
		o.emit(msg)
	}
}

// noteRefusal leaves the refusal's own words out of the log, since they may quote an item.
func (o *outbox) noteRefusal(control string, reason fmt.Stringer) {
	o.totals.refusals.Add(1)
	o.engine.metrics.controlRefusals(control, reason).Inc()
	o.engine.cfg.Tenants.CountRefusal(o.life.session.Tenant())
	o.stream.debug("control refused", "control", control, "reason", strings.ToLower(reason.String()))
}

// conclude sends a control's answers, and its Ack if the client asked for one.
func (o *outbox) conclude(requestID uint64, outcome control.Outcome) {
	o.answer(outcome)
	if requestID != 0 {
		o.emit(outcome.Ack(requestID))
	}
}

// flush is also due before anything that may take long, so that events do not wait behind it.
func (o *outbox) flush() {
	o.totals.sent.Add(o.unflushed)
	o.unflushed = 0
	if err := o.sink.Flush(); err != nil {
		o.life.end(err)
	}
}

// options returns what the client's matches carry now.
func (o *outbox) options() render.Options {
	return render.Options{RawTx: o.rawTx, Prevouts: *o.engine.prevouts.Load(), Params: o.engine.view.Network().Params, Fees: &o.fees}
}
