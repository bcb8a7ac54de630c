package health

import (
	"context"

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

type warningJSON struct {
	Kind     string            `json:"kind"`
	Severity string            `json:"severity"`
	Message  string            `json:"message"`
	Details  map[string]string `json:"details"`
}

// Methods returns the RPC getwarnings.
func (m *Monitor) Methods() rpc.Methods {
	return rpc.Methods{"getwarnings": {Call: func(context.Context, *rpc.Args) (any, error) {
		warnings := []warningJSON{}
		for _, e := range m.standing() {
			warnings = append(warnings, warningJSON{word(e.Kind), word(e.Severity), e.Message, e.Details})
		}
		return map[string][]warningJSON{"warnings": warnings}, nil
	}}}
}
