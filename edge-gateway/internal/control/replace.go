package control

import (
	"cmp"
	"context"
	"fmt"

	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

var replaceReasons = map[eventsv1.WatchAddRejected_Reason]eventsv1.WatchSetRejected_Reason{
	eventsv1.WatchAddRejected_MALFORMED:      eventsv1.WatchSetRejected_MALFORMED,
	eventsv1.WatchAddRejected_CAP_EXCEEDED:   eventsv1.WatchSetRejected_CAP_EXCEEDED,
	eventsv1.WatchAddRejected_QUOTA_EXCEEDED: eventsv1.WatchSetRejected_QUOTA_EXCEEDED,
}

// replace carries out a SetWatchSet. It spends no rate token, since it is how clients come back.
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
	e.commit(ctx, func() (d watchset.Delta) {
		d, unchanged = e.set.Become(target)
		return d
	})
	accepted := &eventsv1.WatchSetAccepted{
		Added: uint32(after.Entries - unchanged), Removed: uint32(before.Entries - unchanged), Unchanged: uint32(unchanged),
	}
	return Outcome{
		Answers:  watchSetResult(&eventsv1.WatchSetResult{Outcome: &eventsv1.WatchSetResult_Accepted{Accepted: accepted}}),
		Revision: &watchset.Revision{Everything: true, Txids: e.set.Txids()},
	}, nil
}

func (e *Editor) admitReplace(ctx context.Context, target *watchset.Set) (*refusal, error) {
	size := target.Size()
	if r := cmp.Or(checkScanKeys(len(target.ScanKeys())), e.checkEntries(size.Entries)); r != nil || size.Units <= e.set.Size().Units {
		return r, nil
	}
	return e.hold(ctx, size.Units, size.Units)
}

// fill puts all of a SetWatchSet into target, or says why not. Nothing in it may be skipped.
func (e *Editor) fill(ctx context.Context, target *watchset.Set, m *eventsv1.SetWatchSet) (*refusal, error) {
	p := e.parser().watchSet(m)
	defer func() { p.items.Wipe() }()
	if r, err := e.parseTargets(ctx, p, "silent_payments", m.GetSilentPayments()); r != nil || err != nil {
		return r, err
	}
	if problem := cmp.Or(p.malformed, p.FirstSkip); problem != nil {
		return malformed(problem), nil
	}
	// Of two windows for one descriptor the later stands, as it would with adds.
	last := map[string]int{}
	for i, d := range m.GetDescriptors() {
		last[d.GetDescriptor_()] = i
	}
	if len(last) > maxDescriptors {
		return overCap("descriptors", uint64(len(last)), maxDescriptors), nil
	}

	target.Add(p.items)
	for i, d := range m.GetDescriptors() {
		if last[d.GetDescriptor_()] != i {
			continue
		}
		w, r, err := e.expand(ctx, d)
		if r != nil {
			r.cause = fmt.Errorf("descriptors[%d]: %w", i, r.cause)
		}
		if w == nil {
			return r, err
		}
		target.SetWindow(w.Descriptor, w)
	}
	return nil, nil
}

// ofReplace tells the client that its set is unchanged.
func (r *refusal) ofReplace() Outcome {
	rejected := &eventsv1.WatchSetRejected{Reason: replaceReasons[r.reason], Required: r.required, Quota: r.quota}
	return Outcome{Refused: r.cause, Answers: watchSetResult(&eventsv1.WatchSetResult{Outcome: &eventsv1.WatchSetResult_Rejected{Rejected: rejected}})}
}

func watchSetResult(result *eventsv1.WatchSetResult) []*eventsv1.NodeEvent {
	return []*eventsv1.NodeEvent{{Body: &eventsv1.NodeEvent_SetWatchSetResult{SetWatchSetResult: result}}}
}
