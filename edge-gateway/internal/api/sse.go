package api

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"github.com/grpc-ecosystem/grpc-gateway/v2/utilities"
	"google.golang.org/protobuf/proto"

	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

const eventStream = "text/event-stream"

func wantsSSE(r *http.Request) bool {
	return strings.Contains(strings.ToLower(strings.Join(r.Header.Values("Accept"), ",")), eventStream)
}

// serveSSE streams a feed. Until the first events have been read, a failure is an ordinary refusal.
func (x *exchange) serveSSE(w http.ResponseWriter, r, inner *http.Request) {
	conn, begun := http.NewResponseController(w), false
	send := func(b []byte) error {
		if !begun {
			w.Header().Set("Content-Type", eventStream)
			w.Header().Set("Cache-Control", "no-store")
			w.Header().Set("Connection", "close")     // so that a resume may reach another gateway
			w.Header().Set("X-Accel-Buffering", "no") // or nginx would hold events back
			begun = true
		}
		if _, err := w.Write(b); err != nil {
			return err
		}
		return conn.Flush()
	}
	x.err = x.call.Follow(func(request proto.Message) error {
		x.setPath(request)
		return readFeedQuery(request, inner.URL.Query(), r.Header.Get("Last-Event-ID"))
	}, encodeSSE, send)
	if !begun {
		Refuse(w, x.err)
		return
	}
	// SSE has no close code. A comment tells whoever is looking, and the next connection is refused with the cause.
	x.call.end(x.err)
	_ = send(fmt.Appendf(nil, ": %s\n\n", strings.Join(strings.Fields(Status(x.err).Message()), " ")))
}

func readFeedQuery(request proto.Message, query url.Values, lastEventID string) error {
	if lastEventID != "" { // a browser reconnects with its first URL, so the header is the newer of the two
		if _, err := parsePlace("Last-Event-ID", lastEventID); err != nil {
			return err
		}
		query.Set("page", lastEventID)
	}
	if err := runtime.PopulateQueryParameters(request, query, utilities.NewDoubleArray(nil)); err != nil {
		return invalid("%v", err)
	}
	return nil
}

// encodeSSE gives each event an id from which a client resumes. A heartbeat is a comment.
func encodeSSE(m proto.Message) (b []byte, _ error) {
	events := m.(*satcastv1.EventsResponse).Events
	if len(events) == 0 {
		return []byte(":\n\n"), nil
	}
	for _, event := range events {
		line, err := codec{}.Marshal(event)
		if err != nil {
			return nil, err
		}
		b = fmt.Appendf(b, "id: %s\ndata: %s\n", formatPlace(event.GetSeq(), event.GetId()), line)
	}
	return b, nil
}
