package chainview

import (
	"context"
	"slices"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// timeline returns the publisher's journal as it was at some moment after the call began.
func (v *View) timeline(ctx context.Context) (timeline, error) {
	return v.journal.get(ctx, func(old timeline) (timeline, error) { return v.extend(ctx, old) })
}

// extend appends to a copy of the journal, or replaces it.
func (v *View) extend(ctx context.Context, entries timeline) (timeline, error) {
	for more := true; more; {
		// Pages overlap by one entry, whose position is in no other journal at that place.
		overlap := min(len(entries), 1)
		page, err := ask(ctx, v, bus.Journal, &clusterv1.JournalRequest{Skip: uint64(len(entries) - overlap)})
		if err != nil {
			return nil, err
		}
		if overlap > 0 && (len(page.Entries) == 0 || record.DecodePosition(page.Entries[0].Position) != entries[len(entries)-1].Position) {
			entries = nil // the publisher has a new data folder, or one from a backup
			continue
		}
		added, err := record.DecodeJournalEntries(page.Entries[overlap:])
		if err != nil {
			return nil, err
		}
		entries = append(entries, added...)
		more = page.More
	}
	return entries, nil
}

// timeline is the publisher's runs and reorgs, in order.
type timeline []record.JournalEntry

// upTo returns how many entries are at or before a position, or 0 if its run is unknown.
func (t timeline) upTo(p record.Position) int {
	for i, e := range slices.Backward(t) {
		if e.Instance == p.Instance && e.Seq <= p.Seq {
			return i + 1
		}
	}
	return 0
}

// seenBy is upTo for a cursor. It also gives 0 for one from beyond where its run is known to have
// ended, as after a backup has been restored: the journal may lack the reorgs on either side of it.
func (t timeline) seenBy(c *eventsv1.Cursor) int {
	at := position(c)
	seen := t.upTo(at)
	if seen == 0 || seen == len(t) || t[seen].Previous == nil {
		return seen
	}
	// A replayed cursor's seq is older than its block, so the height counts too.
	if end := t[seen].Previous; c.Height > end.Tip.Height || end.Instance == at.Instance && at.Seq > end.Seq {
		return 0
	}
	return seen
}

// disconnected reports whether a reorg has taken a block off the chain.
func (t timeline) disconnected(block chain.BlockRef) bool {
	return slices.ContainsFunc(t, func(e record.JournalEntry) bool {
		return e.Reorg != nil && slices.Contains(e.Reorg.Disconnected, block)
	})
}
