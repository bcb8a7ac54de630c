package stream

import (
	"errors"
	"sync/atomic"

	"github.com/satcast/satcast/edge-gateway/internal/control"
	"github.com/satcast/satcast/edge-gateway/internal/event"
	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/internal/chainview"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

var (
	errEmptyCursor    = errors.New("the message has no cursor")
	errPartialFrom    = errors.New("the message has no cursor, and the one that opened the stream lacks from_height")
	errConcurrentMove = errors.New("the last SetCursor or Assure is still being answered")
)

// cursors is where a client has asked to resume: on opening, with SetCursor or with Assure.
type cursors struct {
	// moving is set from when a SetCursor is read until its replay is over, or an Assure until its answer.
	// The transport's reader sets it.
	moving atomic.Bool
	// asked is where the client last asked to resume; nil if it never has.
	asked *eventsv1.Cursor
	// partial is the Request's PartialFrom.
	partial bool
	opening *replay // what Open planned, until it is sent
	waiting *move   // one that waits for its place
}

// move is a SetCursor or an Assure. It is answered at a place from which its cursor can be resumed;
// later controls keep their own places meanwhile.
type move struct {
	*queued
	at     record.Place
	cursor *eventsv1.Cursor
	mask   event.Categories
}

func (s *Stream) startMove(c *queued) (err error) {
	m, reach := &move{c, s.place, c.Msg.GetSetCursor().GetCursor(), s.firehose.mask}, s.engine.view.Reach
	if assure := c.Msg.GetAssure(); assure != nil {
		m.cursor, reach = assure.Cursor, s.engine.view.ReachExactly
		if m.cursor == nil && !s.phase().Assured() {
			m.cursor = s.cursors.asked // starting from now would skip the payments since
		}
	}
	switch {
	case !c.moves():
		s.refuseMove(m, eventsv1.CursorRejected_EMPTY_CURSOR, errEmptyCursor)
	case s.life.session.Spend(s.life.ctx) > 0:
		s.refuseMove(m, eventsv1.CursorRejected_RATE_LIMITED, tenant.ErrRateLimited)
	case c.concurrent:
		s.refuseMove(m, eventsv1.CursorRejected_CONCURRENT_REANCHOR, errConcurrentMove)
	case m.cursor == nil && !s.phase().Assured() && s.cursors.partial:
		s.refuseMove(m, eventsv1.CursorRejected_EMPTY_CURSOR, errPartialFrom)
	case m.cursor == nil:
		s.cursors.waiting = m
	default:
		s.out.flush()
		if m.at, err = reach(s.life.ctx, m.cursor, s.place); errors.Is(err, chainview.ErrUnknownBlock) {
			s.refuseMove(m, eventsv1.CursorRejected_UNKNOWN_BLOCK, err)
			return nil
		}
		s.cursors.waiting = m
	}
	return err
}

func (s *Stream) finishMove(m *move) error {
	if m.Msg.GetAssure() != nil {
		return s.assure(m)
	}
	plan, err := s.engine.view.Plan(s.life.ctx, m.cursor, s.place.Point)
	if errors.Is(err, chainview.ErrUnknownBlock) {
		s.refuseMove(m, eventsv1.CursorRejected_UNKNOWN_BLOCK, err)
		return nil
	} else if err != nil {
		return err
	}

	// Each event is held back by one, so that a client that has the last may send its next SetCursor.
	o := control.CursorAccepted(&eventsv1.CursorAccepted{From: m.cursor, Clamped: plan.Clamped, EarliestReplayed: plan.Earliest})
	var held *event.Event
	for msg := range o.Answers { // there is one
		held = s.out.stamp(msg)
	}
	send := func(e *event.Event) {
		s.out.send(held)
		held = e
	}
	s.out.resume, s.cursors.asked = m.cursor, m.cursor
	if id := m.Msg.RequestId; id != 0 {
		send(s.out.stamp(o.Ack(id)))
	}
	if err := s.firehose.replay(&replay{m.cursor, s.place, plan, m.mask}, send); err != nil {
		return err
	}
	s.cursors.moving.Store(false)
	s.out.send(held)
	return nil
}

func (s *Stream) refuseMove(m *move, reason eventsv1.CursorRejected_Reason, cause error) {
	if m.moves() && !m.concurrent {
		s.cursors.moving.Store(false)
	}
	head := s.out.resume
	if m.Msg.GetAssure() != nil {
		head = s.place.Cursor() // a muted stream's last cursor may be old, and recovery starts from this one
	}
	s.out.conclude(m.Msg.RequestId, control.CursorRefused(reason, cause, head))
}
