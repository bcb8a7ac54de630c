package record

import (
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/version"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// The publisher makes these chain events live, and gateways make them again in a replay.

// ConnectedEvent returns a BlockConnected for the point's tip, with the point's cursor.
func ConnectedEvent(at Point) *eventsv1.NodeEvent {
	e := chainEvent(&eventsv1.ChainEvent{Body: &eventsv1.ChainEvent_BlockConnected{
		BlockConnected: &eventsv1.BlockConnected{Hash: at.Tip.Hash[:], Height: at.Tip.Height},
	}})
	e.Cursor = at.Cursor()
	return e
}

// DisconnectedEvent returns a BlockDisconnected with no cursor.
func DisconnectedEvent(block chain.BlockRef) *eventsv1.NodeEvent {
	return chainEvent(&eventsv1.ChainEvent{Body: &eventsv1.ChainEvent_BlockDisconnected{
		BlockDisconnected: &eventsv1.BlockDisconnected{Hash: block.Hash[:], Height: block.Height},
	}})
}

// Event returns the marker that opens the reorg.
func (r *Reorg) Event() *eventsv1.NodeEvent {
	oldTip, newTip := r.Disconnected[0], r.NewTip
	return chainEvent(&eventsv1.ChainEvent{Body: &eventsv1.ChainEvent_Reorg{Reorg: &eventsv1.Reorg{
		FromHeight: oldTip.Height, OldTip: oldTip.Hash[:],
		ToHeight: newTip.Height, NewTip: newTip.Hash[:],
	}}})
}

func chainEvent(e *eventsv1.ChainEvent) *eventsv1.NodeEvent {
	return &eventsv1.NodeEvent{SchemaVersion: version.Schema, Body: &eventsv1.NodeEvent_Chain{Chain: e}}
}

var evictReasons = map[eventsv1.EvictReason]string{
	eventsv1.EvictReason_EVICT_REASON_FULL_POOL:      "full_pool",
	eventsv1.EvictReason_EVICT_REASON_EXPIRY:         "expiry",
	eventsv1.EvictReason_EVICT_REASON_BLOCK_CONFLICT: "block_conflict",
	eventsv1.EvictReason_EVICT_REASON_POLICY:         "policy",
	eventsv1.EvictReason_EVICT_REASON_REORG:          "reorg",
}

// EvictReason returns the word for why a transaction was evicted.
func EvictReason(reason eventsv1.EvictReason) string { return evictReasons[reason] }
