package health

import (
	"fmt"
	"strings"

	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// The kinds and states, by shorter names.
const (
	ibdComplete      = eventsv1.StatusKind_STATUS_KIND_IBD_COMPLETE
	tipStall         = eventsv1.StatusKind_STATUS_KIND_TIP_STALL
	diskLow          = eventsv1.StatusKind_STATUS_KIND_DISK_LOW
	mempoolCongested = eventsv1.StatusKind_STATUS_KIND_MEMPOOL_CONGESTED
	peerFloor        = eventsv1.StatusKind_STATUS_KIND_PEER_FLOOR
	deepReorg        = eventsv1.StatusKind_STATUS_KIND_DEEP_REORG
	tokenFileInvalid = eventsv1.StatusKind_STATUS_KIND_TOKEN_FILE_INVALID

	raised  = eventsv1.StatusState_STATUS_STATE_RAISED
	cleared = eventsv1.StatusState_STATUS_STATE_CLEARED
	edge    = eventsv1.StatusState_STATUS_STATE_EDGE

	info     = eventsv1.StatusSeverity_STATUS_SEVERITY_INFO
	warning  = eventsv1.StatusSeverity_STATUS_SEVERITY_WARNING
	critical = eventsv1.StatusSeverity_STATUS_SEVERITY_CRITICAL
)

// severities is fixed by the protocol.
var severities = map[eventsv1.StatusKind]eventsv1.StatusSeverity{
	ibdComplete: info, tipStall: critical, diskLow: critical, mempoolCongested: warning, peerFloor: warning, deepReorg: critical,
	tokenFileInvalid: critical,
}

// figures are an event's details: integers, signed or not.
type figures map[string]any

func newStatus(kind eventsv1.StatusKind, state eventsv1.StatusState, message string, f figures) *eventsv1.StatusEvent {
	e := &eventsv1.StatusEvent{Kind: kind, State: state, Severity: severities[kind], Message: message, Details: map[string]string{}}
	for key, value := range f {
		e.Details[key] = fmt.Sprint(value)
	}
	return e
}

// word returns a kind, state or severity as JSON spells it.
func word(value fmt.Stringer) string {
	return strings.ToLower(strings.SplitN(value.String(), "_", 3)[2]) // after STATUS_KIND_ or the like
}
