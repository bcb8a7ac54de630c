package health

import (
	"context"
	"slices"
	"time"

	"github.com/satcast/satcast/core-publisher/internal/rpc"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

func (m *Monitor) standing() []*eventsv1.StatusEvent {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.detectors.standing.Raised()
}

// Warnings returns the message of each condition that stands. It is never nil.
func (m *Monitor) Warnings() []string {
	messages := []string{}
	for _, e := range m.standing() {
		messages = append(messages, e.Message)
	}
	return messages
}

// sighting is a condition that stands, with the checks that have found it since it was raised.
type sighting struct {
	raise       *eventsv1.StatusEvent
	first, last time.Time
	count       uint64
}

// sightings are in the order in which they were raised.
type sightings []sighting

// tell follows a status event.
func (s *sightings) tell(e *eventsv1.StatusEvent, now time.Time) {
	*s = slices.DeleteFunc(*s, func(old sighting) bool { return old.raise.Kind == e.Kind })
	if e.State == raised {
		*s = append(*s, sighting{e, now, now, 1})
	}
}

// again counts a check that is about to run. A condition that it does not find is cleared.
func (s sightings) again(now time.Time) {
	for i := range s {
		s[i].last = now
		s[i].count++
	}
}

// warningJSON has satd's keys, and the kind and details of the status event.
type warningJSON struct {
	ID        string            `json:"id"`
	Severity  string            `json:"severity"`
	Message   string            `json:"message"`
	FirstSeen int64             `json:"first_seen_unix_secs"`
	LastSeen  int64             `json:"last_seen_unix_secs"`
	Count     uint64            `json:"count"`
	Context   map[string]string `json:"context"`
	Kind      string            `json:"kind"`
	Details   map[string]string `json:"details"`
}

func (s sighting) json() warningJSON {
	e, severity := s.raise, "warn"
	if e.Severity == critical {
		severity = "error"
	}
	return warningJSON{
		ID: "alert." + word(e.Kind), Severity: severity, Message: e.Message,
		FirstSeen: s.first.Unix(), LastSeen: s.last.Unix(), Count: s.count, Context: e.Details,
		Kind: word(e.Kind), Details: e.Details,
	}
}

// Methods returns the RPC getwarnings.
func (m *Monitor) Methods() rpc.Methods {
	return rpc.Methods{"getwarnings": {Call: func(context.Context, *rpc.Args) (any, error) {
		m.mu.Lock()
		defer m.mu.Unlock()
		warnings := []warningJSON{}
		for _, s := range m.sightings {
			warnings = append(warnings, s.json())
		}
		return map[string][]warningJSON{"warnings": warnings}, nil
	}}}
}
