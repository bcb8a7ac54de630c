package subscription

import (
	"context"
	"errors"
	"iter"

	"github.com/satcast/satcast/edge-gateway/internal/event"
	"github.com/satcast/satcast/edge-gateway/internal/history"
	"github.com/satcast/satcast/edge-gateway/internal/ring"
	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

var (
	errEmptyCursor        = errors.New("the message has no cursor")
	errConcurrentReanchor = errors.New("the last SetCursor is still being replayed")
)

// replay yields the firehose events between a plan's cursor and the subscription's place.
func (s *Subscription) replay(plan *history.Replay, mask event.Categories) iter.Seq[*event.Event] {
	return func(yield func(*event.Event) bool) {
		var tweaks *tweakReplay
		if mask&event.Tweaks != 0 {
			tweaks = s.newTweakReplay(plan, mask)
		}
		if mask&event.Chain != 0 {
			for msg := range plan.Events() {
				// A block's tweaks go between it and the next.
				if block := msg.GetChain().GetBlockConnected(); block != nil && !tweaks.through(block.Height-1, yield) {
					return
				}
				if !yield(s.hub.cfg.Stamper.Synthetic(msg)) {
					return
				}
			}
		}
		if !tweaks.through(s.place.Tip.Height, yield) {
			return
		}
		if mask&event.Mempool != 0 {
			s.replayMempool(plan.MempoolAfter, yield)
		}
	}
}

// replayMempool yields the mempool's events after a seq, as far as the ring has them.
func (s *Subscription) replayMempool(after record.Seq, yield func(*event.Event) bool) {
	at, buf := s.place, make([]*ring.Entry, 0, batchSize)
	at.Seq = after
	// What was gone at the start is not announced: satd's SDKs would reconnect for ever.
	for whole, first := true, true; at.Seq < s.place.Seq; first = false {
		batch := s.hub.ring.Read(at, s.place.Seq, event.Mempool, buf)
		if batch.Missed && whole && !first && !yield(s.lagged(lagSlow, uint64(max(batch.Tail.Seq, at.Seq)-at.Seq))) {
			return
		}
		if whole = whole && !batch.Missed; len(batch.Entries) == 0 {
			return
		}
		for _, entry := range batch.Entries {
			for _, item := range entry.Events {
				if item.Category == event.Mempool && item.Seq > after && !yield(item.Event) {
					return
				}
			}
			at.Seq = entry.End.Seq
		}
	}
}

func (s *Subscription) sendOpening() error {
	if s.opening != nil {
		for e := range s.opening {
			if s.send(e); s.ctx.Err() != nil {
				break
			}
		}
		s.opening = nil
		s.flush()
	}
	return context.Cause(s.ctx)
}

// reanchor is an admitted SetCursor. It is answered at a place from which its cursor can be
// resumed; later controls keep their own places meanwhile.
type reanchor struct {
	at        ring.Place
	cursor    *eventsv1.Cursor
	mask      event.Categories
	requestID uint64
}

func (s *Subscription) setCursor(cursor *eventsv1.Cursor, c *queued) error {
	refuse := func(reason eventsv1.CursorRejected_Reason, cause error) error {
		if cursor != nil && !c.concurrent {
			s.reanchoring.Store(false)
		}
		s.rejectCursor(reason)
		s.acknowledge(c.Msg.RequestId, outcome{refused: cause})
		return nil
	}
	switch {
	case cursor == nil:
		return refuse(eventsv1.CursorRejected_EMPTY_CURSOR, errEmptyCursor)
	case s.session.Spend(s.ctx) > 0:
		return refuse(eventsv1.CursorRejected_RATE_LIMITED, tenant.ErrRateLimited)
	case c.concurrent:
		return refuse(eventsv1.CursorRejected_CONCURRENT_REANCHOR, errConcurrentReanchor)
	}
	s.flush()
	at, err := s.hub.history.Reach(s.ctx, cursor, s.place)
	s.reanchor = &reanchor{at, cursor, s.mask, c.Msg.RequestId}
	return err
}

func (s *Subscription) finishReanchor() error {
	r := s.reanchor
	s.reanchor = nil
	plan, err := s.hub.history.Plan(s.ctx, r.cursor, s.place.Point)
	if errors.Is(err, history.ErrUnknownBlock) {
		s.reanchoring.Store(false)
		s.rejectCursor(eventsv1.CursorRejected_UNKNOWN_BLOCK)
		s.acknowledge(r.requestID, outcome{refused: err})
		return nil
	} else if err != nil {
		return err
	}

	// Each event is held back by one, so that a client that has the last may send its next SetCursor.
	held := s.hub.cfg.Stamper.Synthetic(cursorResult(&eventsv1.SetCursorResult{Outcome: &eventsv1.SetCursorResult_Accepted{
		Accepted: &eventsv1.CursorAccepted{From: r.cursor, Clamped: plan.Clamped, EarliestReplayed: plan.Earliest},
	}}))
	next := func(e *event.Event) bool {
		s.send(held)
		held = e
		return s.ctx.Err() == nil
	}
	s.resume = r.cursor
	if r.requestID != 0 {
		next(s.hub.cfg.Stamper.Synthetic(ack(r.requestID, outcome{})))
	}
	s.replay(plan, r.mask)(next)
	s.reanchoring.Store(false)
	s.send(held)
	return nil
}

func (s *Subscription) rejectCursor(reason eventsv1.CursorRejected_Reason) {
	s.emit(cursorResult(&eventsv1.SetCursorResult{Outcome: &eventsv1.SetCursorResult_Rejected{
		Rejected: &eventsv1.CursorRejected{Reason: reason, CurrentHead: s.resume},
	}}))
}

func cursorResult(result *eventsv1.SetCursorResult) *eventsv1.NodeEvent {
	return &eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_SetCursorResult{SetCursorResult: result}}
}
