package stream

import (
	"github.com/satcast/satcast/edge-gateway/internal/control"
	"github.com/satcast/satcast/edge-gateway/internal/render"
	"github.com/satcast/satcast/edge-gateway/internal/tracker"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// apply carries out a control at its place. A refusal is answered in the stream; an error ends it.
func (s *Stream) apply(c *queued) error {
	if c.Garbled != nil {
		s.ChargeRefusal(c.Size)
		o := control.Garbled(c.Msg, c.Garbled, s.place.Cursor())
		s.out.answer(o)
		s.out.emit(o.Ack(c.Msg.RequestId)) // asked for or not: the request id may be what was garbled
		return nil
	}
	var o control.Outcome
	switch m := c.Msg.Msg.(type) {
	case nil:
		o.Refused = control.ErrUnknown
	case *eventsv1.SubscribeControl_Authenticate:
		if o.Refused = c.refused; o.Refused != nil {
			s.out.emit(o.Ack(c.Msg.RequestId)) // asked for or not: the old token is about to expire
			return nil
		}
	case *eventsv1.SubscribeControl_SetCategories:
		s.firehose.setCategories(m.SetCategories.GetCategories())
	case *eventsv1.SubscribeControl_SetWatchOptions:
		s.out.rawTx = m.SetWatchOptions.GetIncludeRawTx()
	case *eventsv1.SubscribeControl_RescanBlocks:
		return s.startRescan(m.RescanBlocks, c.Msg.RequestId)
	case *eventsv1.SubscribeControl_SetCursor, *eventsv1.SubscribeControl_Assure:
		return s.startMove(c)
	default:
		return s.editWatches(c.Control)
	}
	s.out.conclude(c.Msg.RequestId, o)
	s.firehose.tellStanding(s.place)
	return nil
}

// editWatches has the editor change the set, and the tracker follow that up after the Ack.
func (s *Stream) editWatches(c Control) (err error) {
	ctx, w, msg := s.life.ctx, s.watching(), c.Msg
	if c.Size > smallControl || msg.GetAddDescriptor() != nil || msg.GetSetWatchSet() != nil {
		s.out.flush()
	}
	var o control.Outcome
	s.firehose.whileBusy(func() { o, err = w.editor.Apply(ctx, msg) })
	if err != nil {
		return err
	}
	if o.Refused != nil {
		s.ChargeRefusal(c.Size)
	}
	// A client would take the items that an add has left out to be watched. Only a WebSocket is told of
	// them unasked: JSON is where items are typed by hand.
	needsAck := msg.RequestId != 0 || s.transport == WebSocket && control.IsAdd(msg) && o.Skipped > 0
	replaced, categories := msg.GetSetWatchSet() != nil && o.Refused == nil, msg.GetSetWatchSet().GetCategories()
	// The answers may wait for the client, and a large message must not wait with them.
	if c.Size > smallControl {
		control.WipeSecrets(msg)
		msg.Msg = nil
	}

	s.out.answer(o)
	if o.Revision != nil {
		unplaced, err := w.tracker.LookUp(ctx, o.Revision.Txids)
		if err != nil {
			return err
		}
		o.Unplaced = unplacedNotice(unplaced)
	}
	if needsAck {
		s.out.emit(o.Ack(msg.RequestId))
	}
	if replaced {
		s.firehose.setCategories(categories)
		s.firehose.tellStanding(s.place)
	}
	if o.Revision == nil {
		return nil
	}
	return w.tracker.Revise(ctx, *o.Revision)
}

func unplacedNotice(u *tracker.Unplaced) *eventsv1.Unplaced {
	if u == nil {
		return nil
	}
	return render.Unplaced(u.Txids, u.Searched)
}
