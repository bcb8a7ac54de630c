package grpcserver

import (
	"fmt"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chainview"
)

func TestTheIndexsFailuresHaveTheProtocolsCodes(t *testing.T) {
	for cause, want := range map[error]codes.Code{
		chainview.ErrIndexIncomplete: codes.FailedPrecondition,
		chainview.ErrIndexDamaged:    codes.Internal,
		bus.ErrNoHistory:             codes.Unavailable,
	} {
		if got := status.Code(statusOf(fmt.Errorf("a replay: %w", cause))); got != want {
			t.Errorf("%v gave %s, want %s", cause, got, want)
		}
	}
}
