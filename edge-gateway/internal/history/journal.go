package history

import (
	"context"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

// journal mirrors the publisher's journal.
type journal struct {
	calls atomic.Uint64

	turn    *semaphore.Weighted // guards the rest, and is held over a request
	covered uint64              // the last call that the entries are fresh enough for
	entries timeline            // only appended to, or replaced
}

// timeline returns the journal as it was at some moment after the call began. Calls that overlap
// share one request.
func (h *History) timeline(ctx context.Context) (timeline, error) {
	j := &h.journal
	call := j.calls.Add(1)
	if err := j.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer j.turn.Release(1)
	if j.covered >= call {
		return j.entries, nil
	}
	covers := j.calls.Load()
	for more := true; more; {
		// Pages overlap by one entry, whose position is in no other journal at that place.
		overlap := min(len(j.entries), 1)
		page, err := ask(ctx, h, bus.Journal, &clusterv1.JournalRequest{Skip: uint64(len(j.entries) - overlap)})
		if err != nil {
			return nil, err
		}
		if overlap > 0 && (len(page.Entries) == 0 || record.DecodePosition(page.Entries[0].Position) != j.entries[len(j.entries)-1].Position) {
			j.entries = nil // the publisher has a new data folder, or one from a backup
			continue
		}
		for _, msg := range page.Entries[overlap:] {
			entry, err := record.DecodeJournalEntry(msg)
			if err != nil {
				return nil, err
			}
			j.entries = append(j.entries, entry)
		}
		more = page.More
	}
	j.covered = covers
	return j.entries, nil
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
