package replica

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/satcast/satcast/client"
)

// FeedPlant is a fault to put in place of the event that makes a received payment final.
type FeedPlant struct {
	Name      string
	objection error
	instead   func(client.LedgerEvent) []client.LedgerEvent
}

// FeedPlants returns the faults that AuditFeed must notice.
func FeedPlants() []FeedPlant {
	type events = []client.LedgerEvent
	// undone tells of a payment that goes back to a status, and then is final again.
	undone := func(status string) func(client.LedgerEvent) events {
		return func(e client.LedgerEvent) events {
			back := e
			back.Status, back.Standing, back.Credit, back.Credited = status, client.Standing{}, -e.Credit, 0
			return events{e, back, e}
		}
	}
	return []FeedPlant{
		{"a payment that never is final", errMissing, func(client.LedgerEvent) events { return nil }},
		{"a payment that is final twice", errBackwards, func(e client.LedgerEvent) events { return events{e, e} }},
		{"a payment that is pending again without a reorg", errBackwards, undone(pending)},
		{"a withdrawal without a conflict", errWithdrawn, undone(withdrawn)},
		{"a double credit", errCredit, func(e client.LedgerEvent) events { e.Credit *= 2; return events{e} }},
		{"a payment that its block lacks", errFalse, func(e client.LedgerEvent) events { e.Index += 100; return events{e} }},
	}
}

// CatchesInFeed fails unless AuditFeed objects to a plant as it deserves, at one place or another.
func (t *Truth) CatchesInFeed(ctx context.Context, p FeedPlant, f Feed) error {
	places := 0
	for i, e := range slices.Backward(f.Events) {
		if e.Credit <= 0 {
			continue
		}
		places++
		tampered, instead := f, p.instead(e)
		tampered.Events = slices.Concat(f.Events[:i], instead, f.Events[i+1:])
		tampered.Times = slices.Concat(f.Times[:i], slices.Repeat(f.Times[i:i+1], len(instead)), f.Times[i+1:])
		if errors.Is(t.AuditFeed(ctx, tampered), p.objection) {
			return nil
		}
	}
	return fmt.Errorf("%s: planted at each of %d places, it did not object that %w", p.Name, places, p.objection)
}
