package control

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

const (
	// longList is how many items are worth counting before they are parsed or put in a set.
	longList   = 1000
	maxOverlap = 4
)

var replaceReasons = map[eventsv1.WatchAddRejected_Reason]eventsv1.WatchSetRejected_Reason{
	eventsv1.WatchAddRejected_MALFORMED:      eventsv1.WatchSetRejected_MALFORMED,
	eventsv1.WatchAddRejected_CAP_EXCEEDED:   eventsv1.WatchSetRejected_CAP_EXCEEDED,
	eventsv1.WatchAddRejected_QUOTA_EXCEEDED: eventsv1.WatchSetRejected_QUOTA_EXCEEDED,
	eventsv1.WatchAddRejected_TOO_OLD:        eventsv1.WatchSetRejected_TOO_OLD,
	eventsv1.WatchAddRejected_RATE_LIMITED:   eventsv1.WatchSetRejected_RATE_LIMITED,
}

// replace carries out a SetWatchSet. It spends no rate token, since it is how clients come back,
// unless it asks for the past.
func (e *Editor) replace(ctx context.Context, m *eventsv1.SetWatchSet) (Outcome, error) {
	target := watchset.New(e.rules.MaxPrefixBits)
	defer target.Wipe()
	r, err := e.fill(ctx, target, m)
	if r == nil && err == nil {
		r, err = e.admitReplace(ctx, target)
	}
	if err != nil {
		return Outcome{}, err
	}
	if r != nil {
		return r.ofReplace(), nil
	}

	before, after, unchanged := e.set.Size(), target.Size(), uint64(0)
	e.commit(ctx, int(before.Entries+after.Entries), func() (d watchset.Delta) {
		d, unchanged = e.set.Become(target)
		return d
	})
	e.peak = 0
	accepted := &eventsv1.WatchSetAccepted{
		Added: uint32(after.Entries - unchanged), Removed: uint32(before.Entries - unchanged), Unchanged: uint32(unchanged),
	}
	return Outcome{
		Answers:  watchSetResult(&eventsv1.WatchSetResult{Outcome: &eventsv1.WatchSetResult_Accepted{Accepted: accepted}}),
		Revision: &watchset.Revision{Everything: true, Txids: e.set.Txids()},
	}, nil
}

func (e *Editor) admitReplace(ctx context.Context, target *watchset.Set) (*refusal, error) {
	if r := checkScanKeys(len(target.ScanKeys())); r != nil {
		return r, nil
	}
	return e.admitSize(ctx, target.Size(), target.Size())
}

// admitSize takes the units for a set of at least that size, or refuses, naming required.
func (e *Editor) admitSize(ctx context.Context, atLeast, required watchset.Size) (*refusal, error) {
	if r := e.checkEntries(atLeast.Entries, required.Entries); r != nil {
		return r, nil
	}
	return e.hold(ctx, atLeast.Units, required.Units)
}

// fill puts all of a SetWatchSet into target, or says why not. Nothing in it may be skipped.
func (e *Editor) fill(ctx context.Context, target *watchset.Set, m *eventsv1.SetWatchSet) (*refusal, error) {
	if r, err := e.admitAddresses(ctx, m); r != nil || err != nil {
		return r, err
	}
	p := e.parser(ctx).watchSet(m)
	defer func() { p.items.Wipe() }()
	if r, err := e.parseTargets(ctx, p, "silent_payments", m.GetSilentPayments()); r != nil || err != nil {
		return r, err
	}
	if problem := cmp.Or(p.malformed, p.FirstSkip); problem != nil {
		return malformed(problem), nil
	}
	windows, r := e.planAll(ctx, m.GetDescriptors())
	if r != nil {
		return r, nil
	}
	if r, err := e.admitSearches(ctx, windows); r != nil || err != nil {
		return r, err
	}
	fresh, _ := target.Split(p.items, func() { e.turn.Spend(ctx, lookUpCost) })
	if r, err := e.admitPlan(ctx, target.Cost(fresh), fresh.Bytes()+e.set.ArrearsBytes(), windows); r != nil || err != nil {
		return r, err
	}

	for part := range p.items.Parts(partItems) {
		e.turn.Spend(ctx, time.Duration(part.Len())*changeCost)
		target.Add(part)
	}
	for _, w := range windows {
		if r, err := e.derive(ctx, w); r != nil || err != nil {
			return r, err
		}
		e.turn.Spend(ctx, time.Duration(w.scripts)*changeCost)
		target.SetWindow(w.window.Descriptor, w.window)
		followUp(target, w.add)
	}
	return nil, nil
}

// admitAddresses refuses a long list that is far too long before it is decoded. An address has two
// spellings at most, in upper and in lower case.
func (e *Editor) admitAddresses(ctx context.Context, m *eventsv1.SetWatchSet) (*refusal, error) {
	if len(m.GetAddresses()) < longList {
		return nil, nil
	}
	distinct := make(map[string]struct{}, len(m.Addresses))
	for _, address := range m.Addresses {
		e.turn.Spend(ctx, lookUpCost)
		distinct[address] = struct{}{}
	}
	atLeast := uint64(len(distinct)) / 2
	listed := uint64(len(distinct) + len(m.Scripthashes) + len(m.Outpoints) + len(m.Prefixes) + len(m.Lifecycles) + len(m.DepthAlarms))
	return e.admitSize(ctx, watchset.Size{Entries: atLeast, Units: atLeast}, watchset.Size{Entries: listed, Units: listed})
}

// planAll parses the windows. Of two for one descriptor the later stands, as it would with adds.
func (e *Editor) planAll(ctx context.Context, list []*eventsv1.AddDescriptor) (windows []plannedWindow, _ *refusal) {
	last := map[string]int{}
	for i, d := range list {
		e.turn.Spend(ctx, lookUpCost)
		last[d.GetDescriptor_()] = i
	}
	if len(last) > maxDescriptors {
		return nil, overCap("descriptors", uint64(len(last)), maxDescriptors)
	}
	text := 0
	for i, d := range list {
		if last[d.GetDescriptor_()] != i {
			continue
		}
		w, r := e.plan(ctx, d)
		text += len(d.GetDescriptor_())
		if r = cmp.Or(r, checkText(text)); r != nil {
			r.cause = fmt.Errorf("descriptors[%d]: %w", i, r.cause)
			return nil, r
		}
		windows = append(windows, w)
	}
	return windows, nil
}

// admitSearches checks the windows' heights, and spends one rate token if there are any.
func (e *Editor) admitSearches(ctx context.Context, windows []plannedWindow) (*refusal, error) {
	searches := false
	for _, w := range windows {
		if r, err := e.checkFrom(ctx, w.add.FromHeight); r != nil || err != nil {
			return r, err
		}
		searches = searches || w.add.FromHeight != nil || w.add.ExtendFrom != nil
	}
	if searches {
		e.turn.End()
		if wait := e.client.Session.Spend(ctx); wait > 0 {
			return rateLimited(wait), nil
		}
	}
	return nil, nil
}

// admitPlan takes the memory for a new set, and refuses one that is too large before it is built. How
// far windows overlap is known only once they are derived, so costly ones are taken to do so fourfold at most.
func (e *Editor) admitPlan(ctx context.Context, plain watchset.Size, bytes int64, windows []plannedWindow) (*refusal, error) {
	var work int
	var scripts, largest uint64
	for _, w := range windows {
		work, bytes = work+w.work, bytes+watchset.WindowBytes(w.window.Descriptor, w.scripts)+w.arrearsBytes()
		scripts, largest = scripts+uint64(w.scripts), max(largest, uint64(w.scripts))
	}
	required := watchset.Size{Entries: plain.Entries + scripts, Units: plain.Units + scripts}
	if work > costlyWork || plain.Entries >= longList {
		derived := max(largest, scripts/maxOverlap)
		atLeast := watchset.Size{Entries: max(plain.Entries, derived), Units: max(plain.Units, derived)}
		if r, err := e.admitSize(ctx, atLeast, required); r != nil || err != nil {
			return r, err
		}
	}
	// The old set goes as soon as the new one is whole, and a client at its limit can still send the same again.
	return e.reserve(bytes, required.Entries)
}

// ofReplace tells the client that its set is unchanged.
func (r *refusal) ofReplace() Outcome {
	rejected := &eventsv1.WatchSetRejected{Reason: replaceReasons[r.reason], Required: r.required, Quota: r.quota}
	return Outcome{Refused: r.cause, Answers: watchSetResult(&eventsv1.WatchSetResult{Outcome: &eventsv1.WatchSetResult_Rejected{Rejected: rejected}})}
}

func watchSetResult(result *eventsv1.WatchSetResult) iter.Seq[*eventsv1.NodeEvent] {
	return one(&eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_SetWatchSetResult{SetWatchSetResult: result}})
}
