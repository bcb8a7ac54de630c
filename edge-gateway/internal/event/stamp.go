package event

import (
	"time"

	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/version"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// Stamper fills in the envelope of a gateway's events.
type Stamper struct {
	Node    record.NodeID
	Region  string
	Started time.Time
}

// Live stamps a firehose message that reached the gateway at now. It takes over msg.
func (s *Stamper) Live(msg *eventsv1.NodeEvent, seq record.Seq, now time.Time) *Event {
	e := s.stamp(msg, now)
	e.Shared = true
	msg.Stamp.Seq, msg.Stamp.EdgeSeenAtNs = uint64(seq), uint64(now.Sub(s.Started))
	return e
}

// Synthetic stamps a message that the gateway made, such as a match or a result. It takes over msg.
func (s *Stamper) Synthetic(msg *eventsv1.NodeEvent) *Event { return s.stamp(msg, time.Now()) }

func (s *Stamper) stamp(msg *eventsv1.NodeEvent, now time.Time) *Event {
	msg.SchemaVersion = version.Schema
	msg.Stamp = &eventsv1.EdgeStamp{NodeId: s.Node[:], Region: s.Region, EdgeWallNs: uint64(now.UnixNano())}
	return &Event{Msg: msg}
}
