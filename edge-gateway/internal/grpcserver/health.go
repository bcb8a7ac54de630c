package grpcserver

import (
	"context"
	"time"

	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/satcast/satcast/internal/wake"
)

// healthInterval is how soon a client that watches the health service hears of a change.
const healthInterval = time.Second

// healthServer reports the gateway's readiness, for the server and for each of its services.
type healthServer struct {
	*health.Server
	ready    func() error
	services []string
}

func newHealth(ready func() error, services []string) *healthServer {
	h := &healthServer{health.NewServer(), ready, services}
	h.refresh()
	return h
}

func (h *healthServer) Check(ctx context.Context, req *grpc_health_v1.HealthCheckRequest) (*grpc_health_v1.HealthCheckResponse, error) {
	h.refresh()
	return h.Server.Check(ctx, req)
}

func (h *healthServer) refresh() {
	state := grpc_health_v1.HealthCheckResponse_SERVING
	if h.ready() != nil {
		state = grpc_health_v1.HealthCheckResponse_NOT_SERVING
	}
	h.SetServingStatus("", state)
	for _, service := range h.services {
		h.SetServingStatus(service, state)
	}
}

func (h *healthServer) run(ctx context.Context) {
	wake.Every(ctx, healthInterval, h.refresh)
	h.Shutdown()
}
