package grpcserver

import (
	"fmt"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/satcast/satcast/edge-gateway/internal/history"
	"github.com/satcast/satcast/internal/bus"
)

func TestTheIndexsFailuresHaveTheProtocolsCodes(t *testing.T) {
	for cause, want := range map[error]codes.Code{
		history.ErrIndexIncomplete: codes.FailedPrecondition,
		history.ErrIndexDamaged:    codes.Internal,
		bus.ErrNoHistory:           codes.Unavailable,
	} {
		if got := status.Code(statusOf(fmt.Errorf("a replay: %w", cause))); got != want {
			t.Errorf("%v gave %s, want %s", cause, got, want)
		}
	}
}
