package event

import eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"

// Categories is a set of firehose categories, with the protocol's values.
type Categories uint32

// The categories.
const (
	Mempool Categories = 1 << iota
	Chain
	Heartbeat
	Tweaks
	Status
	// SparseHeartbeat marks some of the heartbeats. It is the gateway's own, and no client can ask for it by its mask.
	SparseHeartbeat
)

// Requested reads a client's mask, in which 0 stands for the default.
func Requested(mask uint32) Categories {
	if mask == 0 {
		return Mempool | Chain | Heartbeat
	}
	return Categories(mask) &^ SparseHeartbeat
}

// CategoryOf returns a firehose message's category.
func CategoryOf(msg *eventsv1.NodeEvent) Categories {
	switch msg.Body.(type) {
	case *eventsv1.NodeEvent_Mempool:
		return Mempool
	case *eventsv1.NodeEvent_Chain:
		return Chain
	case *eventsv1.NodeEvent_Heartbeat:
		return Heartbeat
	case *eventsv1.NodeEvent_Status:
		return Status
	}
	return 0
}
