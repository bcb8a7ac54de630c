package subscription

import (
	"errors"

	"github.com/satcast/satcast/edge-gateway/internal/event"
	"github.com/satcast/satcast/edge-gateway/internal/history"
	"github.com/satcast/satcast/edge-gateway/internal/ring"
	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

var (
	errEmptyCursor        = errors.New("the message has no cursor")
	errPartialFrom        = errors.New("the message has no cursor, and the one that opened the stream lacks from_height")
	errConcurrentReanchor = errors.New("the last SetCursor or Assure is still being answered")
)

// reanchor is a SetCursor or an Assure. It is answered at a place from which its cursor can be
// resumed; later controls keep their own places meanwhile.
type reanchor struct {
	*queued
	at     ring.Place
	cursor *eventsv1.Cursor
	mask   event.Categories
}

func (s *Subscription) startReanchor(c *queued) (err error) {
	r, reach := &reanchor{c, s.place, c.Msg.GetSetCursor().GetCursor(), s.mask}, s.hub.history.Reach
	if m := c.Msg.GetAssure(); m != nil {
		r.cursor, reach = m.Cursor, s.hub.history.ReachExactly
		if r.cursor == nil && s.ledger == nil {
			r.cursor = s.asked // starting from now would skip the payments since
		}
	}
	switch {
	case !c.reanchors():
		s.refuseCursor(r, eventsv1.CursorRejected_EMPTY_CURSOR, errEmptyCursor)
	case s.session.Spend(s.ctx) > 0:
		s.refuseCursor(r, eventsv1.CursorRejected_RATE_LIMITED, tenant.ErrRateLimited)
	case c.concurrent:
		s.refuseCursor(r, eventsv1.CursorRejected_CONCURRENT_REANCHOR, errConcurrentReanchor)
	case r.cursor == nil && s.ledger == nil && s.req.PartialFrom:
		s.refuseCursor(r, eventsv1.CursorRejected_EMPTY_CURSOR, errPartialFrom)
	case r.cursor == nil:
		s.reanchor = r
	default:
		s.flush()
		if r.at, err = reach(s.ctx, r.cursor, s.place); errors.Is(err, history.ErrUnknownBlock) {
			s.refuseCursor(r, eventsv1.CursorRejected_UNKNOWN_BLOCK, err)
			return nil
		}
		s.reanchor = r
	}
	return err
}

func (s *Subscription) finishReanchor() error {
	r := s.reanchor
	if s.reanchor = nil; r.Msg.GetAssure() != nil {
		return s.finishAssure(r)
	}
	plan, err := s.hub.history.Plan(s.ctx, r.cursor, s.place.Point)
	if errors.Is(err, history.ErrUnknownBlock) {
		s.refuseCursor(r, eventsv1.CursorRejected_UNKNOWN_BLOCK, err)
		return nil
	} else if err != nil {
		return err
	}

	// Each event is held back by one, so that a client that has the last may send its next SetCursor.
	held := s.hub.cfg.Stamper.Synthetic(cursorAccepted(&eventsv1.CursorAccepted{From: r.cursor, Clamped: plan.Clamped, EarliestReplayed: plan.Earliest}))
	next := func(e *event.Event) bool {
		s.send(held)
		held = e
		return s.ctx.Err() == nil
	}
	s.resume, s.asked = r.cursor, r.cursor
	if r.Msg.RequestId != 0 {
		next(s.hub.cfg.Stamper.Synthetic(ack(r.Msg.RequestId, outcome{})))
	}
	s.replay(plan, r.mask)(next)
	s.reanchoring.Store(false)
	s.send(held)
	return nil
}

func (s *Subscription) refuseCursor(r *reanchor, reason eventsv1.CursorRejected_Reason, cause error) {
	if r.reanchors() && !r.concurrent {
		s.reanchoring.Store(false)
	}
	head := s.resume
	if r.Msg.GetAssure() != nil {
		head = s.place.Cursor() // a muted stream's last cursor may be old, and recovery starts from this one
	}
	s.emit(cursorRejected(reason, head))
	s.acknowledge(r.Msg.RequestId, outcome{refused: cause})
}

func cursorRejected(reason eventsv1.CursorRejected_Reason, head *eventsv1.Cursor) *eventsv1.NodeEvent {
	return cursorResult(&eventsv1.SetCursorResult{Outcome: &eventsv1.SetCursorResult_Rejected{
		Rejected: &eventsv1.CursorRejected{Reason: reason, CurrentHead: head},
	}})
}

func cursorAccepted(accepted *eventsv1.CursorAccepted) *eventsv1.NodeEvent {
	return cursorResult(&eventsv1.SetCursorResult{Outcome: &eventsv1.SetCursorResult_Accepted{Accepted: accepted}})
}

func cursorResult(result *eventsv1.SetCursorResult) *eventsv1.NodeEvent {
	return &eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_SetCursorResult{SetCursorResult: result}}
}
