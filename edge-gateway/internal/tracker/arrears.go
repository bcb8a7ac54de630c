package tracker

import (
	"context"
	"slices"

	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// owes reports whether the client lacks an item's past, or a descriptor's range. No Checkpoint is sent
// meanwhile, so a client that is cut off resumes from before what caused the debt, and causes it again.
func (t *Tracker) owes() bool { return t.set.InArrears() || t.set.RangesChanged() }

// nextHeight returns the first block against which the whole set has yet to be matched.
func (t *Tracker) nextHeight() uint32 {
	if t.phase.Assured() {
		return t.blocks.Next
	}
	return t.at.Tip.Height + 1
}

// repayNow is repay for a client that is not catching up.
func (t *Tracker) repayNow(ctx context.Context) error {
	done, err := t.repay(ctx, true)
	switch {
	case err != nil:
	case !done && t.phase == Live:
		t.interrupt()
	case !done:
		t.stoppedAt = t.at.Offset()
	case t.phase == Live:
		t.sendCheckpoint(true)
	}
	return err
}

// repay grows the windows and searches the past until nothing more follows from either. It is told whether
// the client has been sent the mempool's matches, and so lacks those of new scripts. It stops short at a
// block that has been reorged away, or if an assured client's mempool is lost.
func (t *Tracker) repay(ctx context.Context, withMempool bool) (done bool, err error) {
	for done = true; done && err == nil && t.owes(); {
		// Growth goes first, so that one search serves all that the mempool leads to.
		if t.set.RangesChanged() {
			done, err = t.extend(ctx, withMempool)
		} else {
			done, err = t.recall(ctx)
		}
	}
	return done && err == nil, err
}

func (t *Tracker) extend(ctx context.Context, withMempool bool) (done bool, _ error) {
	added, err := t.ports.Watches.Extend(ctx)
	if err != nil || !withMempool {
		return err == nil, err
	}
	scripts := t.set.Only(added)
	complete, err := t.withKeys(ctx, slices.Collect(scripts.Keys()), func(tx *record.Tx) { t.matchUnconfirmedIn(scripts, tx) })
	return complete || t.phase == Plain, err // a plain client hears of those when they confirm
}

// recall sends the arrears' matches, in the blocks that the client has had for the rest of the set.
func (t *Tracker) recall(ctx context.Context) (done bool, _ error) {
	last := t.at.Tip
	if t.phase.Assured() {
		last = t.blocks.Last
	}
	items, from := t.set.Arrears(last.Height)
	defer items.Wipe()
	if done = from > last.Height; !done {
		t.ports.Out.Flush()
		for block, err := range t.ports.Past.Blocks(ctx, items, last, from) {
			if err != nil {
				return false, err
			}
			t.recallBlock(block)
			done = block.Ref == last
		}
	}
	if done {
		t.set.Repaid(t.phase.Assured())
	}
	return done, nil
}

func (t *Tracker) recallBlock(block Block) {
	cursor := t.cursorIn(block.Ref)
	for _, m := range block.Matches {
		if t.set.Owes(m, block.Ref.Height) {
			t.set.NoteUse(m)
			t.ports.Out.Recalled(m, cursor)
		}
	}
	for i := range block.Candidates {
		t.set.Place(block.Candidates[i].ID, block.Ref)
	}
	t.keepAlive()
}

// tell sends a match that has its place in the stream's order.
func (t *Tracker) tell(m watchset.Match, block *eventsv1.Cursor) {
	t.set.NoteUse(m)
	t.ports.Out.Matched(m, block)
}
