package control

import (
	"context"
	"errors"
	"fmt"

	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/internal/limit"
)

// charge makes an add's checks, in the protocol's order, and takes its units and its memory. The add
// would bring the set to that many entries.
func (e *Editor) charge(ctx context.Context, entries, units uint64, bytes int64) (*refusal, error) {
	if r := e.checkAddedEntries(entries, entries); r != nil {
		return r, nil
	}
	if r := e.checkRateAndPermission(ctx); r != nil {
		return r, nil
	}
	if r, err := e.hold(ctx, e.set.Size().Units+units, units); r != nil || err != nil {
		return r, err
	}
	return e.reserve(e.set.Bytes()+bytes, entries)
}

// checkAddedEntries is checkEntries for an add.
func (e *Editor) checkAddedEntries(atLeast, required uint64) *refusal {
	// A set can be over a soft cap, and a slide that makes it no larger must still pass.
	if now := e.set.Size().Entries; atLeast <= now || e.client.Cap.Soft && now < e.client.Cap.Entries {
		return nil
	}
	return e.checkEntries(atLeast, required)
}

// checkEntries refuses a set of at least that many entries if that is over the cap, naming required.
func (e *Editor) checkEntries(atLeast, required uint64) *refusal {
	c := e.client.Cap
	if c.Entries == 0 || atLeast <= c.Entries {
		return nil
	}
	r := overCap("entries", required, c.Entries)
	r.cause = fmt.Errorf("%w: %w", r.cause, c.Reached.Raise())
	return r
}

func (e *Editor) checkRateAndPermission(ctx context.Context) *refusal {
	e.turn.End()
	if wait := e.client.Session.Spend(ctx); wait > 0 {
		return rateLimited(wait)
	}
	if !e.client.Session.CanWatch() {
		return permissionDenied()
	}
	return nil
}

// hold raises the client's units to total, if the set has fewer, or refuses, naming required.
func (e *Editor) hold(ctx context.Context, total, required uint64) (*refusal, error) {
	if total <= e.set.Size().Units {
		return nil, nil
	}
	e.turn.End()
	err := e.client.Session.Hold(ctx, total)
	if over, ok := errors.AsType[*tenant.QuotaError](err); ok {
		return overQuota(required, over), nil
	}
	return nil, err
}

// reserve takes the memory for a set of that many bytes and entries. If there is none to be had, the
// set's present size is its cap. If there may be later, the stream ends, and its client tries again.
func (e *Editor) reserve(bytes int64, entries uint64) (*refusal, error) {
	more := max(0, bytes-e.bytes)
	switch err := e.client.Memory.Keep(more); {
	case errors.Is(err, limit.ErrBorrowed):
		return nil, err
	case err != nil:
		r := overCap("entries", entries, e.set.Size().Entries)
		r.cause = err
		return r, nil
	}
	e.bytes += more
	return nil, nil
}
