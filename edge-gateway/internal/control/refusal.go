package control

import (
	"errors"
	"fmt"
	"time"

	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/edge-gateway/internal/render"
	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/bip352"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// satd's SDKs read messages of up to 4 MiB. These many items of each kind fit in one, and a
// refusal of more is split.
const (
	maxRefusedHashes = 123_000 // 34 bytes each
	maxRefusedPairs  = 99_000  // a hash and a number: up to 42 bytes each
)

// refusal is why an add or a replace does not happen.
type refusal struct {
	reason                eventsv1.WatchAddRejected_Reason
	required, held, quota uint64
	retryAfterSecs        uint32
	cause                 error // for the Ack
}

func malformed(cause error) *refusal {
	return &refusal{reason: eventsv1.WatchAddRejected_MALFORMED, cause: cause}
}

func overCap(what string, required, limit uint64) *refusal {
	return &refusal{
		reason: eventsv1.WatchAddRejected_CAP_EXCEEDED, required: required, quota: limit,
		cause: fmt.Errorf("the stream would have %d %s, and the cap is %d", required, what, limit),
	}
}

func rateLimited(wait time.Duration) *refusal {
	return &refusal{
		reason: eventsv1.WatchAddRejected_RATE_LIMITED, cause: tenant.ErrRateLimited,
		retryAfterSecs: uint32((wait + time.Second - 1) / time.Second),
	}
}

func permissionDenied() *refusal {
	return &refusal{reason: eventsv1.WatchAddRejected_PERMISSION_DENIED, cause: errors.New("the token lacks stream:watch")}
}

func overQuota(required uint64, over *tenant.QuotaError) *refusal {
	return &refusal{
		reason: eventsv1.WatchAddRejected_QUOTA_EXCEEDED, required: required, held: over.Held, quota: over.Quota,
		cause: fmt.Errorf("%d units do not fit a quota of %d, of which %d are held", required, over.Quota, over.Held),
	}
}

func (r *refusal) message(kind eventsv1.WatchAddRejected_Kind) *eventsv1.WatchAddRejected {
	return &eventsv1.WatchAddRejected{
		Kind: kind, Reason: r.reason, Required: r.required, Held: r.held, Quota: r.quota, RetryAfterSecs: r.retryAfterSecs,
	}
}

// ofAdd tells the client that items, all of one kind, are not watched.
func (r *refusal) ofAdd(kind eventsv1.WatchAddRejected_Kind, items watchset.Items) Outcome {
	return Outcome{Refused: r.cause, Answers: func(yield func(*eventsv1.NodeEvent) bool) {
		if items.Len() == 0 {
			yield(addRejected(r.message(kind)))
		}
		perPart := maxRefusedHashes
		if len(items.Outpoints)+len(items.Alarms) > 0 {
			perPart = maxRefusedPairs
		}
		for part := range items.Parts(perPart) {
			if !yield(addRejected(listing(r.message(kind), part))) {
				return
			}
		}
	}}
}

// listing names items in a refusal.
func listing(msg *eventsv1.WatchAddRejected, items watchset.Items) *eventsv1.WatchAddRejected {
	msg.Scripthashes = each(items.Scripts, func(i *watchset.Script) []byte { return i.Hash[:] })
	msg.Txids = each(items.Lifecycles, func(i *watchset.Lifecycle) []byte { return i.Txid[:] })
	msg.Outpoints = each(items.Outpoints, func(i *wire.OutPoint) *eventsv1.Outpoint {
		return &eventsv1.Outpoint{Txid: i.Hash[:], Vout: i.Index}
	})
	msg.DepthAlarms = each(items.Alarms, func(i *watchset.Alarm) *eventsv1.WatchDepthAlarm {
		return &eventsv1.WatchDepthAlarm{Txid: i.Txid[:], Depth: i.Depth}
	})
	msg.Prefixes = each(items.Prefixes, func(p *watchset.Prefix) *eventsv1.ScriptPrefix { return render.Prefix(*p) })
	msg.ScanPubkeys = each(items.ScanKeys, func(key **bip352.ScanKey) []byte { id := (*key).ID(); return id[:] })
	return msg
}

func addRejected(msg *eventsv1.WatchAddRejected) *eventsv1.NodeEvent {
	return &eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_WatchAddRejected{WatchAddRejected: msg}}
}

func each[Item, Field any](items []Item, convert func(*Item) Field) []Field {
	fields := make([]Field, len(items))
	for i := range items {
		fields[i] = convert(&items[i])
	}
	return fields
}
