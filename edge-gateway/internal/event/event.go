// Package event holds what a gateway sends: events that are encoded at most once in each format,
// however many clients get them.
package event

import (
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/internal/eventjson"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// Event is a stamped message. It never changes, and is safe for concurrent use.
type Event struct {
	Msg *eventsv1.NodeEvent
	// Shared is false for an event that was made for one stream.
	Shared bool

	protoOnce, jsonOnce sync.Once
	proto, json         []byte
	protoErr            error
}

// Proto returns the event's protobuf encoding, which callers must not change.
func (e *Event) Proto() ([]byte, error) {
	e.protoOnce.Do(func() { e.proto, e.protoErr = proto.Marshal(e.Msg) })
	return e.proto, e.protoErr
}

// JSON returns the event as one line of JSON, which callers must not change.
func (e *Event) JSON() []byte {
	const typicalSize = 448
	e.jsonOnce.Do(func() { e.json = eventjson.Append(make([]byte, 0, typicalSize), e.Msg) })
	return e.json
}
