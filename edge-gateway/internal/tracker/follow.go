package tracker

import (
	"context"

	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
)

// Event is one of a record's events.
type Event struct {
	record.Change
	// Hits are those of Txs that may have a key of the set, in order.
	Hits []*record.Tx
	// Admitted, unless it is nil, has the seq at which each of a block's Txs entered the mempool, or 0.
	Admitted []record.Seq
}

// Reorg comes before the events of a record that disconnects blocks.
func (t *Tracker) Reorg() { t.interrupt() }

// Apply sends what an event means for the watches.
func (t *Tracker) Apply(ctx context.Context, e Event) error {
	block, connected := e.Connected()
	switch {
	case (connected || e.Entered()) && t.phase.CatchingUp():
		return nil // the catch-up will find these
	case connected:
		return t.connect(ctx, block, e)
	case e.Entered():
		return t.admit(ctx, e)
	}
	if block, ok := e.Disconnected(); ok {
		t.set.Disconnect(block)
		t.set.SearchSince(block.Height)
	}
	for _, tx := range e.Hits {
		if t.set.HasLifecycle(tx.ID) && e.Msg.GetMempool().GetLeaveConfirmed() == nil {
			t.ports.Out.Departed(tx.ID, e.Msg)
		}
	}
	if e.Msg.GetMempool() != nil && t.phase == Live {
		t.leave(e.Change)
	}
	return nil
}

// Reach moves the tracker to a place, once it has had every event that it needs up to there. A live
// client gets a Checkpoint if there is a new block, a change to its matches, or a change of being in sync.
func (t *Tracker) Reach(place record.Place) {
	t.at = place
	if t.phase == Live && (t.checkpoint.outdated || t.blocks.Last != place.Tip || t.checkpoint.live != place.InSync()) {
		t.blocks = Through(place.Tip)
		t.sendCheckpoint(true)
	}
}

// Skip moves the tracker to a place without the records that lead there. An assured client catches up.
func (t *Tracker) Skip(ctx context.Context, to record.Place) error {
	t.interrupt()
	t.at = to
	t.forgetScans()
	return t.recheckConfirmations(ctx)
}

func (t *Tracker) connect(ctx context.Context, block chain.BlockRef, e Event) error {
	tell := func(m watchset.Match) { t.tell(m, e.Msg.Cursor) }
	t.set.Match(e.Hits, watchset.AmountsTold, tell)
	if err := t.scanConnected(ctx, e, tell); err != nil {
		return err
	}
	for _, tx := range e.Hits {
		t.set.Confirm(tx.ID, block)
	}
	t.tellBuried(ctx, block.Height, e.Msg.Cursor)
	return nil
}

func (t *Tracker) admit(ctx context.Context, e Event) error {
	if len(e.Hits) > 0 {
		t.matchUnconfirmed(e.Hits[0])
	}
	return t.scanAdmitted(ctx, e.Change)
}
