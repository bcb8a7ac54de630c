package tracker

import (
	"context"
	"time"

	"github.com/satcast/satcast/internal/chainview/digest"
	"github.com/satcast/satcast/internal/record"
)

// catchUp brings the client to the tracker's place. It is the one answer to a resume, a reorg, a new
// run of the publisher and slow reading.
//
// Any step may have to stop short. The catch-up is then due again at a later place.
func (t *Tracker) catchUp(ctx context.Context) error {
	t.stoppedAt = t.at.Offset()
	if done, err := t.rewind(ctx); !done {
		return err
	}
	t.phase = ReplayingBlocks
	t.set.SearchSince(t.blocks.Next)
	if done, err := t.repay(ctx, false); !done { // first, or it would hold back every block's Checkpoint
		return err
	}
	if done, err := t.replayBlocks(ctx); !done {
		return err
	}
	if t.owes() {
		if done, err := t.repay(ctx, false); !done {
			return err
		}
		t.sendCheckpoint(false)
	}
	t.tellMined()
	t.tellBuried(ctx, t.at.Tip.Height, nil)
	t.forgetScans()
	t.phase = ReplayingMempool
	if !t.ports.Mempool.HasMempool(t.at.Offset()) {
		return nil
	}
	if done, err := t.replayMempool(ctx); !done {
		if len(t.unconfirmed.byKey)+len(t.unconfirmed.silent) > 0 {
			t.phase = Rewinding // what it did send cannot be followed up
		}
		return err
	}
	if done, err := t.repay(ctx, true); !done {
		t.phase = Rewinding
		return err
	}
	t.phase = Live
	t.sendCheckpoint(true)
	return nil
}

// rewind takes back the client's unconfirmed matches, and those of blocks that have left the chain.
// It stops short while the source is behind the client: that is no reason to take anything away.
func (t *Tracker) rewind(ctx context.Context) (done bool, _ error) {
	t.ports.Out.Flush()
	base, ok, err := t.ports.Past.Fork(ctx, t.blocks.Last, t.at.Point)
	if err != nil || !ok {
		if t.phase == ReplayingMempool {
			t.phase = ReplayingBlocks // the mempool is no longer what it waits for
		}
		return false, err
	}
	if base != t.blocks.Last {
		t.blocks = Through(base)
	} else if t.phase != Rewinding {
		return true, nil
	}
	t.checkpoint.sent = time.Now()
	t.ports.Out.Rewound(t.toldCursor())
	return true, nil
}

// replayBlocks sends the matches of the blocks that the client lacks. It stops short at one that has
// been reorged away, which the tracker has yet to hear of.
func (t *Tracker) replayBlocks(ctx context.Context) (done bool, _ error) {
	if t.blocks.Next > t.at.Tip.Height {
		return true, nil
	}
	t.ports.Out.Flush()
	for block, err := range t.ports.Past.Blocks(ctx, t.set, t.at.Tip, t.blocks.Next) {
		if err != nil {
			return false, err
		}
		t.replayBlock(ctx, block)
	}
	return t.blocks.Next > t.at.Tip.Height, nil
}

func (t *Tracker) replayBlock(ctx context.Context, block Block) {
	cursor := t.cursorIn(block.Ref)
	for _, m := range block.Matches {
		t.tell(m, cursor)
	}
	for i := range block.Candidates {
		t.set.Confirm(block.Candidates[i].ID, block.Ref)
	}
	t.blocks = Through(block.Ref)
	// Blocks without matches share a Checkpoint.
	if len(block.Matches) > 0 || block.Ref == t.at.Tip || t.progressDue() {
		t.tellBuried(ctx, block.Ref.Height, cursor)
		t.sendCheckpoint(false)
		t.ports.Out.Flush()
	}
}

// replayMempool sends all of the mempool's matches to a client that has none. It stops short if the
// mempool of the tracker's place is lost meanwhile.
func (t *Tracker) replayMempool(ctx context.Context) (done bool, err error) {
	before := t.unconfirmed
	t.unconfirmed = unconfirmed{}
	done, err = t.ports.Mempool.SearchMempool(ctx, t.at.Offset(), digest.NewQuery(t.set.Keys()), func(txs []*record.Pooled) error {
		for _, tx := range txs {
			t.matchUnconfirmed(&tx.Tx)
		}
		return nil
	})
	if !done {
		return false, err
	}
	// What the scan keys were tried on while the client was live need not be tried again, unless it paid them.
	return t.scanMempool(ctx, t.set.ScanKeys(), func(tx *record.Pooled) bool {
		return before.scannedThrough.Era != t.at.Era || tx.Entered > before.scannedThrough.Seq || before.silent[tx.ID]
	})
}
