package stream

import (
	"context"
	"fmt"

	"github.com/satcast/satcast/edge-gateway/internal/control"
	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/chainview"
)

// trackedWatches is the editor as the tracker uses it.
type trackedWatches struct {
	*control.Editor
	firehose *firehose
}

func (w trackedWatches) Extend(ctx context.Context) (added []watchset.Derived, err error) {
	var o control.Outcome
	w.firehose.out.flush()
	w.firehose.whileBusy(func() { added, o, err = w.Editor.Extend(ctx) })
	w.firehose.out.answer(o)
	return added, err
}

// cutSearch returns nil if the blocks from a height up to the stream's tip may all be searched.
func (s *Stream) cutSearch(ctx context.Context, from uint32) (cut *watchset.Cut, _ error) {
	view, tip := s.engine.view, s.place.Tip.Height
	if from > tip {
		return nil, nil
	}
	if tooLong := view.CheckSpan(tip - from + 1); tooLong != nil {
		from = tip + 1 - chainview.MaxBlocks
		cut = &watchset.Cut{From: from, Cause: tooLong}
	}
	oldest, err := view.Oldest(ctx)
	if err == nil && from < oldest {
		cut = &watchset.Cut{From: oldest, Cause: fmt.Errorf("the node has pruned the blocks below height %d", oldest)}
	}
	return cut, err
}
