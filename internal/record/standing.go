package record

import (
	"slices"

	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// Standing is the node's conditions that have been raised and not cleared. It never changes, and
// nil stands for none.
type Standing struct{ raised []*eventsv1.StatusEvent }

// After returns what stands once the events have happened. Nil events change nothing.
func (s *Standing) After(events ...*eventsv1.StatusEvent) *Standing {
	for _, e := range events {
		state := e.GetState()
		if state != eventsv1.StatusState_STATUS_STATE_RAISED && state != eventsv1.StatusState_STATUS_STATE_CLEARED {
			continue
		}
		raised := slices.DeleteFunc(slices.Clone(s.Raised()), func(old *eventsv1.StatusEvent) bool { return old.Kind == e.Kind })
		if state == eventsv1.StatusState_STATUS_STATE_RAISED {
			raised = append(raised, e)
		}
		if s = nil; len(raised) > 0 {
			s = &Standing{raised}
		}
	}
	return s
}

// Raised returns the events that raised the conditions, oldest first. Callers must not change them.
func (s *Standing) Raised() []*eventsv1.StatusEvent {
	if s == nil {
		return nil
	}
	return s.raised
}

// StatusEvent puts a status in its envelope.
func StatusEvent(status *eventsv1.StatusEvent) *eventsv1.NodeEvent {
	return &eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_Status{Status: status}}
}
