package subscription

import (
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
	target, r, err := s.buildTarget(m)
	var after watchset.Size
	if target != nil {
		after = target.Size()
		if r = s.checkEntries(after.Entries); r == nil && after.Units > before.Units {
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
	s.setCategories(m.GetCategories())
	s.emitWatchSetResult(&eventsv1.WatchSetResult{Outcome: &eventsv1.WatchSetResult_Accepted{Accepted: &eventsv1.WatchSetAccepted{
		Added: uint32(after.Entries - unchanged), Removed: uint32(before.Entries - unchanged), Unchanged: uint32(unchanged),
	}}})
	return outcome{then: func() error { return s.placeTxs(s.set.Txids()) }}, nil
}

func (s *Subscription) buildTarget(m *eventsv1.SetWatchSet) (*watchset.Set, *refusal, error) {
	items, err := s.parser().watchSet(m)
	if err != nil {
		return nil, malformed(err), nil
	}
	// Of two windows for one descriptor the later stands, as it would with adds.
	last := map[string]int{}
	for i, d := range m.GetDescriptors() {
		last[d.GetDescriptor_()] = i
	}
	if len(last) > maxDescriptors {
		return nil, overCap("descriptors", uint64(len(last)), maxDescriptors), nil
	}

	target := watchset.New(s.hub.cfg.MaxPrefixBits)
	target.Add(items)
	for i, d := range m.GetDescriptors() {
		if last[d.GetDescriptor_()] != i {
			continue
		}
		w, r, err := s.expand(d)
		if r != nil {
			r.cause = fmt.Errorf("descriptors[%d]: %w", i, r.cause)
		}
		if w == nil {
			return nil, r, err
		}
		target.SetWindow(w.Descriptor, w)
	}
	return target, nil, nil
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
