package chainview

import (
	"context"
	"errors"
	"time"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// catchUpWait is how long a resume waits for a gateway that is behind the client.
const catchUpWait = 5 * time.Second

var (
	// ErrUnknownBlock means that the journal cannot vouch for a cursor, and that it names no block
	// that the node has seen. So nobody can say which of the client's blocks still stand.
	ErrUnknownBlock = errors.New("the cursor's block is not known here")
	// ErrBehind means that the client has seen more than this gateway has.
	ErrBehind = errors.New("this gateway has not reached the cursor")
)

func position(c *eventsv1.Cursor) record.Position {
	return record.Position{Instance: record.Instance(c.InstanceId), Seq: record.Seq(c.MempoolSeq)}
}

// Reach returns a place from which a cursor can be resumed: from, if it will do, or else a later
// head. Any later place will do too. An earlier one could miss a reorg, or make one up.
func (v *View) Reach(ctx context.Context, c *eventsv1.Cursor, from record.Place) (record.Place, error) {
	return v.reach(ctx, c, c.Height, from)
}

// reach waits for the cursor's position and, if the journal vouches for it, for what is left of a height.
func (v *View) reach(ctx context.Context, c *eventsv1.Cursor, height uint32, from record.Place) (record.Place, error) {
	t, c, err := v.resolve(ctx, c)
	if err != nil {
		return record.Place{}, err
	}
	var target record.Position
	seen := t.seenBy(c)
	byHash := seen == 0 && len(c.BlockHash) > 0
	switch {
	case seen > 0:
		target, height = position(c), lowestFork(height, t[seen:])
	case byHash:
		// A block that the gateway has yet to hear of would look like one that was reorged away.
		head, err := v.publisherHead(ctx)
		if err != nil {
			return record.Place{}, err
		}
		target, height = head.Position, 0
	default:
		height = 0
	}
	place, ok := v.await(ctx, from, func(p record.Place) bool {
		return t.upTo(p.Position) == len(t) && (p.Instance != target.Instance || p.Seq >= target.Seq) && p.Tip.Height >= height
	})
	if !ok {
		return place, ErrBehind
	}
	if byHash && !t.disconnected(cursorBlock(c)) {
		// Another publisher may have had the block a moment before this one.
		place, _ = v.await(ctx, place, func(p record.Place) bool { return p.Tip.Height >= c.Height })
	}
	return place, ctx.Err()
}

// await returns from, or else the first head, that is reached. It gives from and false after catchUpWait.
func (v *View) await(ctx context.Context, from record.Place, reached func(record.Place) bool) (record.Place, bool) {
	if reached(from) {
		return from, true
	}
	// The consumer, which gave from, may be one record ahead of the head.
	later := func(p record.Place) bool { return p.Offset().Compare(from.Offset()) > 0 && reached(p) }
	wait, cancel := context.WithTimeout(ctx, catchUpWait)
	defer cancel()
	if place, err := v.Await(wait, later); err == nil {
		return place, true
	}
	return from, false
}

// cursorBlock returns the block that a cursor names, with a zero hash if it has none or a malformed one.
func cursorBlock(c *eventsv1.Cursor) chain.BlockRef {
	block := chain.BlockRef{Height: c.Height}
	_ = block.Hash.SetBytes(c.BlockHash)
	return block
}

func lowestFork(height uint32, entries timeline) uint32 {
	for _, e := range entries {
		if e.Reorg != nil {
			height = min(height, e.Reorg.Fork.Height)
		}
	}
	return height
}
