package client

import (
	"cmp"
	"fmt"
	"time"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// Reason says why a gateway refused. It is the protocol's name in lower case, and more may be added.
type Reason string

// The reasons for which items or a reload are refused.
const (
	ReasonMalformed        Reason = "malformed"
	ReasonCapExceeded      Reason = "cap_exceeded"
	ReasonQuotaExceeded    Reason = "quota_exceeded"
	ReasonPermissionDenied Reason = "permission_denied"
	ReasonRateLimited      Reason = "rate_limited"
)

// The reasons for which a cursor is refused.
const (
	ReasonTooOld       Reason = "too_old"
	ReasonUnknownBlock Reason = "unknown_block"
)

// Refusal is a request that a gateway would not carry out. It is the error that ends an [Assured].
// On a [Watch] it is an event: either its Items are not watched, or it has none and the firehose
// could not be resumed.
type Refusal struct {
	envelope
	Reason Reason
	Detail string // the gateway's words
	// Items has all that were refused together, of which a single one may be the cause.
	Items []Item
	// Required is what the request needs of the quota or cap, Limit. Held is what is in use of a quota.
	Required, Held, Limit uint64
	// Head is where the gateway stood when it refused a cursor. After [ReasonTooOld], start an
	// [Assured] from there with the old Ranges, and [Assured.Rescan] the blocks in between.
	Head Cursor

	what       string
	retryAfter time.Duration
}

// Error names what was refused, and why.
func (r *Refusal) Error() string {
	what := r.what
	if len(r.Items) == 1 {
		what = "1 item"
	} else if len(r.Items) > 1 {
		what = fmt.Sprint(len(r.Items), " items")
	}
	return fmt.Sprintf("the server refused %s (%s): %s", what, r.Reason, r.Detail)
}

// busy reports whether the same request may succeed later.
func (r *Refusal) busy() bool {
	return r != nil && (r.Reason == ReasonRateLimited || r.Reason == "concurrent_reanchor" || r.Reason == "concurrent_rescan")
}

// refusalOf returns nil if a control was applied in full. result is the answer before its Ack, if any.
func refusalOf(ack *pb.Ack, result *pb.NodeEvent) *Refusal {
	if ack.Applied && ack.Skipped == 0 {
		return nil
	}
	r := &Refusal{envelope: envelope{result}, Detail: ack.Error, what: "a request"}
	var reason fmt.Stringer
	if m := result.GetWatchAddRejected(); m != nil {
		reason, r.Required, r.Held, r.Limit = m.Reason, m.Required, m.Held, m.Quota
		r.retryAfter = time.Duration(m.RetryAfterSecs) * time.Second
	} else if m := result.GetSetWatchSetResult().GetRejected(); m != nil {
		reason, r.what, r.Required, r.Limit = m.Reason, "the watch-set", m.Required, m.Quota
	} else if m := result.GetSetCursorResult().GetRejected(); m != nil {
		reason, r.what, r.Head = m.Reason, "the cursor", cursorOf(m.CurrentHead)
	} else if m := result.GetRescanResult().GetRejected(); m != nil {
		reason, r.what = m.Reason, "a rescan"
	}
	r.Reason = Reason(enumName(cmp.Or[fmt.Stringer](reason, pb.WatchAddRejected_MALFORMED), ""))
	return r
}
