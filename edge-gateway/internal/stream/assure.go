package stream

import (
	"errors"
	"fmt"

	"github.com/satcast/satcast/edge-gateway/internal/control"
	"github.com/satcast/satcast/edge-gateway/internal/tracker"
	"github.com/satcast/satcast/internal/chainview"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

var errTooOld = errors.New("the cursor is too old")

// assure answers an Assure, at a place that has reached its cursor.
func (s *Stream) assure(m *move) error {
	if s.watches != nil && s.watches.rescan != nil { // its blocks need not be on the chain that the client has
		s.refuseMove(m, eventsv1.CursorRejected_CONCURRENT_REANCHOR, errors.New("a rescan is not complete"))
		return nil
	}
	s.out.flush()
	from, err := s.toldAt(m.cursor)
	switch {
	case errors.Is(err, chainview.ErrUnknownBlock):
		s.refuseMove(m, eventsv1.CursorRejected_UNKNOWN_BLOCK, err)
		return nil
	case errors.Is(err, errTooOld):
		s.refuseMove(m, eventsv1.CursorRejected_TOO_OLD, err)
		return nil
	case err != nil:
		return err
	}
	unplaced, err := s.watching().tracker.Assure(s.life.ctx, from, m.Msg.GetAssure().GetFindMined())
	if err != nil {
		return err
	}
	o := control.CursorAccepted(&eventsv1.CursorAccepted{From: m.cursor, EarliestReplayed: from.Next})
	o.Unplaced = unplacedNotice(unplaced)
	s.cursors.moving.Store(false)
	s.out.conclude(m.Msg.RequestId, o)
	return nil
}

// toldAt returns which blocks' matches a client has, going by its cursor, which may be nil.
func (s *Stream) toldAt(c *eventsv1.Cursor) (told tracker.Told, _ error) {
	if c == nil && s.phase().Assured() {
		return s.watches.tracker.Told(), nil // the earlier promise stands
	} else if c == nil {
		return tracker.Through(s.place.Tip), nil
	}
	base, err := s.engine.view.Locate(s.life.ctx, c, s.place.Point)
	if err != nil {
		return told, err
	}
	if err := s.engine.view.CheckSpan(s.place.Tip.Height - base.Height); err != nil {
		return told, fmt.Errorf("%w: %w", errTooOld, err)
	}
	told = tracker.Through(base)
	// But for a Checkpoint's, a stream's cursors come before their block's matches, or among them.
	if c.InstanceId != 0 && c.TxIndex != tracker.WholeBlock && base.Height == c.Height && base.Height > 0 {
		told = tracker.Into(base)
	}
	if told.Next > s.place.Tip.Height {
		return told, nil
	}
	// That the node refuses a block would prove nothing, since it also does so while the block is off its chain.
	oldest, err := s.engine.view.Oldest(s.life.ctx)
	if err == nil && told.Next < oldest {
		err = fmt.Errorf("%w: the node has pruned the blocks below height %d", errTooOld, oldest)
	}
	return told, err
}
