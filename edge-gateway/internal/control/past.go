package control

import (
	"context"
	"fmt"

	"github.com/btcsuite/btcd/txscript/v2"

	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// checkFrom refuses an add whose past cannot all be searched. Its from_height may be nil.
func (e *Editor) checkFrom(ctx context.Context, from *uint32) (*refusal, error) {
	if r := checkHeight("from_height", from); r != nil || from == nil {
		return r, nil
	}
	e.turn.End()
	cut, err := e.client.CutSearch(ctx, *from)
	if cut == nil || err != nil {
		return nil, err
	}
	return &refusal{reason: eventsv1.WatchAddRejected_TOO_OLD, cause: fmt.Errorf("from_height: %w", cut.Cause)}, nil
}

// checkHeight admits one above the tip, which a reorg or another gateway can cause, and which owes
// nothing. A wallet's birthday in seconds would owe nothing either, and lose all of its past.
func checkHeight(name string, height *uint32) *refusal {
	if height != nil && *height >= txscript.LockTimeThreshold {
		return malformed(fmt.Errorf("%s is a time, and must be a block's height", name))
	}
	return nil
}
