package control

import (
	"cmp"
	"iter"
	"slices"

	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// Outcome is what a control came to.
type Outcome struct {
	// Answers go to the client whether or not it asked for an Ack, and before that. It may be nil. They are
	// made one at a time, since a large refusal has many parts.
	Answers iter.Seq[*eventsv1.NodeEvent]
	// Refused is nil if the control was applied.
	Refused error
	Skips
	// Revision is nil if the watches are as they were.
	Revision *watchset.Revision
	// Unplaced is for the Ack, and is left to the caller.
	Unplaced *eventsv1.Unplaced
}

// Skips counts the items that could not be parsed.
type Skips struct {
	Skipped   uint32
	FirstSkip error
}

// Ack returns the outcome's.
func (o Outcome) Ack(requestID uint64) *eventsv1.NodeEvent {
	a := &eventsv1.Ack{RequestId: requestID, Applied: o.Refused == nil, Skipped: o.Skipped, Unplaced: o.Unplaced}
	if problem := cmp.Or(o.Refused, o.FirstSkip); problem != nil {
		a.Error = problem.Error()
	}
	return &eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_Ack{Ack: a}}
}

// Garbled is the outcome of a frame that could not be understood, but for its type. A client that knows
// no Ack takes silence after an add for success, so it gets the refusal that it knows. One that sent
// Assure is waiting for a result, which names the stream's head.
func Garbled(c *eventsv1.SubscribeControl, cause error, head *eventsv1.Cursor) Outcome {
	switch {
	case IsAdd(c):
		return malformed(cause).ofAdd(addKind(c), watchset.Items{})
	case c.GetSetWatchSet() != nil:
		return malformed(cause).ofReplace()
	case c.GetAssure() != nil:
		return CursorRefused(eventsv1.CursorRejected_MALFORMED, cause, head)
	}
	return Outcome{Refused: cause}
}

// IsAdd reports whether a control adds watches to those that there are.
func IsAdd(c *eventsv1.SubscribeControl) bool {
	return addKind(c) != eventsv1.WatchAddRejected_KIND_UNSPECIFIED
}

func addKind(c *eventsv1.SubscribeControl) eventsv1.WatchAddRejected_Kind {
	switch c.Msg.(type) {
	case *eventsv1.SubscribeControl_AddScripts:
		return eventsv1.WatchAddRejected_SCRIPTS
	case *eventsv1.SubscribeControl_AddOutpoints:
		return eventsv1.WatchAddRejected_OUTPOINTS
	case *eventsv1.SubscribeControl_AddTransactions:
		return eventsv1.WatchAddRejected_TRANSACTIONS
	case *eventsv1.SubscribeControl_AddDescriptor:
		return eventsv1.WatchAddRejected_DESCRIPTOR
	case *eventsv1.SubscribeControl_AddScriptPrefixes:
		return eventsv1.WatchAddRejected_SCRIPT_PREFIXES
	case *eventsv1.SubscribeControl_AddSilentPayments:
		return eventsv1.WatchAddRejected_SILENT_PAYMENTS
	}
	return eventsv1.WatchAddRejected_KIND_UNSPECIFIED
}

// CursorAccepted is the outcome of a SetCursor or an Assure that goes ahead.
func CursorAccepted(accepted *eventsv1.CursorAccepted) Outcome {
	return Outcome{Answers: cursorResult(&eventsv1.SetCursorResult{Outcome: &eventsv1.SetCursorResult_Accepted{Accepted: accepted}})}
}

// CursorRefused is that of one that does not.
func CursorRefused(reason eventsv1.CursorRejected_Reason, cause error, head *eventsv1.Cursor) Outcome {
	rejected := &eventsv1.CursorRejected{Reason: reason, CurrentHead: head}
	return Outcome{Refused: cause, Answers: cursorResult(&eventsv1.SetCursorResult{Outcome: &eventsv1.SetCursorResult_Rejected{Rejected: rejected}})}
}

func cursorResult(result *eventsv1.SetCursorResult) iter.Seq[*eventsv1.NodeEvent] {
	return one(&eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_SetCursorResult{SetCursorResult: result}})
}

// RescanAccepted is the outcome of a RescanBlocks that goes ahead.
func RescanAccepted(accepted *eventsv1.RescanAccepted) Outcome {
	return Outcome{Answers: rescanResult(&eventsv1.RescanResult{Outcome: &eventsv1.RescanResult_Accepted{Accepted: accepted}})}
}

// RescanRefused is that of one that does not.
func RescanRefused(reason eventsv1.RescanRejected_Reason, cause error, tip uint32) Outcome {
	rejected := &eventsv1.RescanRejected{Reason: reason, TipHeight: tip}
	return Outcome{Refused: cause, Answers: rescanResult(&eventsv1.RescanResult{Outcome: &eventsv1.RescanResult_Rejected{Rejected: rejected}})}
}

func rescanResult(result *eventsv1.RescanResult) iter.Seq[*eventsv1.NodeEvent] {
	return one(&eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_RescanResult{RescanResult: result}})
}

func one(msg *eventsv1.NodeEvent) iter.Seq[*eventsv1.NodeEvent] {
	return slices.Values([]*eventsv1.NodeEvent{msg})
}
