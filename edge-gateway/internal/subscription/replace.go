package subscription

import (
	"cmp"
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
func (s *Subscription) replace(m *eventsv1.SetWatchSet) (outcome, error) {
	before := s.watches().Size()
	target := watchset.New(s.hub.cfg.MaxPrefixBits)
	defer target.Wipe()
	r, err := s.fill(target, m)
	after := target.Size()
	if r == nil && err == nil {
		if r = cmp.Or(checkScanKeys(len(target.ScanKeys())), s.checkEntries(after.Entries)); r == nil && after.Units > before.Units {
			r, err = s.hold(after.Units, after.Units)
		}
	}
	if err != nil {
		return outcome{}, err
	}
	if r != nil {
		return outcome{refused: s.rejectReplace(r)}, nil
	}

	var unchanged uint64
	s.edit(func() (d watchset.Delta) {
		d, unchanged = s.set.Become(target)
		return d
	})
	s.forgetScans()
	s.setCategories(m.GetCategories())
	s.emitWatchSetResult(&eventsv1.WatchSetResult{Outcome: &eventsv1.WatchSetResult_Accepted{Accepted: &eventsv1.WatchSetAccepted{
		Added: uint32(after.Entries - unchanged), Removed: uint32(before.Entries - unchanged), Unchanged: uint32(unchanged),
	}}})
	return outcome{revision: &revision{everything: true}, txids: s.set.Txids()}, nil
}

// fill puts all of a SetWatchSet into target, or says why not. Nothing in it may be skipped.
func (s *Subscription) fill(target *watchset.Set, m *eventsv1.SetWatchSet) (*refusal, error) {
	p := s.parser().watchSet(m)
	defer func() { p.items.Wipe() }()
	if r, err := s.parseTargets(p, "silent_payments", m.GetSilentPayments()); r != nil || err != nil {
		return r, err
	}
	if problem := cmp.Or(p.malformed, p.firstSkip); problem != nil {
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
		w, r, err := s.expand(d)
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

// rejectReplace tells the client that its set is unchanged, and returns the cause.
func (s *Subscription) rejectReplace(r *refusal) error {
	s.emitWatchSetResult(&eventsv1.WatchSetResult{Outcome: &eventsv1.WatchSetResult_Rejected{Rejected: &eventsv1.WatchSetRejected{
		Reason: replaceReasons[r.reason], Required: r.required, Quota: r.quota,
	}}})
	return r.cause
}

func (s *Subscription) emitWatchSetResult(result *eventsv1.WatchSetResult) {
	s.emit(&eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_SetWatchSetResult{SetWatchSetResult: result}})
}
