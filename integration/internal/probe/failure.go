package probe

import (
	"errors"
	"net/http"
	"testing"

	"github.com/coder/websocket"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// Refusal is one reason not to open a stream, as gRPC and HTTP each say it.
type Refusal struct {
	GRPC codes.Code
	HTTP int
}

// The refusals.
var (
	Unauthenticated = Refusal{codes.Unauthenticated, http.StatusUnauthorized}
	Forbidden       = Refusal{codes.PermissionDenied, http.StatusForbidden}
	RateLimited     = Refusal{codes.ResourceExhausted, http.StatusTooManyRequests}
	Full            = Refusal{codes.ResourceExhausted, http.StatusServiceUnavailable}
	Unavailable     = Refusal{codes.Unavailable, http.StatusServiceUnavailable}
	UnknownBlock    = Refusal{codes.FailedPrecondition, http.StatusConflict}
	Replaced        = Refusal{codes.AlreadyExists, http.StatusConflict}
	BadSession      = Refusal{codes.InvalidArgument, http.StatusBadRequest}
)

// Is reports whether an error from Dial is this refusal.
func (r Refusal) Is(err error) bool {
	if refused, ok := errors.AsType[*HTTPError](err); ok {
		return refused.Status == r.HTTP
	}
	return status.Code(err) == r.GRPC
}

// Refused tries to open a stream, and must get that refusal.
func (c Client) Refused(t testing.TB, at Endpoint, req Request, want Refusal) {
	t.Helper()
	if _, err := c.Dial(t, at, req); !want.Is(err) {
		t.Fatalf("%s: open gave error %v, want %+v", c, err, want)
	}
}

// ExpectEnd reads until the stream ends, which must be with its transport's code. SSE has none.
// It returns the events on the way.
func (s *Stream) ExpectEnd(t testing.TB, code codes.Code, closed websocket.StatusCode) []*pb.NodeEvent {
	t.Helper()
	events, err := s.End(t)
	if s.Transport == WebSocket && websocket.CloseStatus(err) != closed {
		t.Fatalf("%s: ended with %v, want close code %d", s, err, closed)
	}
	if !s.usesJSON() && status.Code(err) != code {
		t.Fatalf("%s: ended with %v, want %s", s, err, code)
	}
	return events
}
