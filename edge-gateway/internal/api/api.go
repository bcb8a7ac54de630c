// Package api serves satcast.v1, the request API. Each call passes one admission, whichever service it is
// for and whether it comes over gRPC or as JSON. A service adds only its methods, and a Rule for each.
package api

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"

	"github.com/satcast/satcast/edge-gateway/internal/admin"
	"github.com/satcast/satcast/edge-gateway/internal/sample"
	"github.com/satcast/satcast/edge-gateway/internal/stream"
	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/internal/chainview"
	"github.com/satcast/satcast/internal/ledger"
	"github.com/satcast/satcast/internal/limit"
	"github.com/satcast/satcast/internal/schedule"
	"github.com/satcast/satcast/internal/token"
)

// Config is what an API works with.
type Config struct {
	Engine    *stream.Engine
	Tenants   *tenant.Registry
	Scheduler *schedule.Scheduler
	Admin     *admin.Admin
	// Ledgers is nil if there is no database.
	Ledgers *ledger.Store
	// OnlyPublicWebhooks says that the keeper is known to refuse private addresses.
	OnlyPublicWebhooks bool
	// MaxCalls caps the calls in progress, unless it is 0.
	MaxCalls int
	Log      *slog.Logger
	Metrics  prometheus.Registerer // may be nil
}

// Rule is what a method asks of a call, before anything of the request is read.
type Rule struct {
	Needs token.Capability
	// RequestBytes is the size of the largest request, and WorkBytes what the method may hold while it runs.
	RequestBytes, WorkBytes int64
	// MaxItems, unless it is 0, caps the request's list of messages, which are counted before they are decoded.
	MaxItems int
	// Stored says that the answer does not need the log, as when it comes from the database.
	Stored bool
}

// service is a gRPC service with what admission and JSON need of it.
type service struct {
	desc  *grpc.ServiceDesc
	impl  any
	rules map[string]Rule // by the method's own name
	// sse names, for a method that has one, the stream that a request for SSE gets instead.
	sse map[string]string
	// route adds the generated JSON handlers, which make their calls on conn.
	route func(mux *runtime.ServeMux, conn grpc.ClientConnInterface) error
}

// Method is one method of a service.
type Method struct {
	Name string
	Rule
	impl any
	// It has one of these.
	handler grpc.MethodHandler
	follow  grpc.StreamHandler
	sse     *Method // nil unless its path also serves SSE
}

// Streams reports whether a call must Follow, and not Invoke.
func (m *Method) Streams() bool { return m.follow != nil }

// API is safe for concurrent use.
type API struct {
	cfg      Config
	services []service
	methods  map[string][]*Method // by their service's name
	places   *limit.Places
	seats    *seats
	metrics  *metrics
	log      *sample.Logger

	stopping context.Context // ends the calls in progress
	stop     context.CancelFunc

	mu    sync.Mutex
	calls int           // in progress
	idle  chan struct{} // closed when there are none
	// parked has those that wait. It is nil once the gateway is closing.
	parked map[*Call]struct{}
}

// New returns the API with all its services. The caller must Run it.
func New(cfg Config) *API {
	view, db := cfg.Engine.View(), newDatabase(cfg)
	chain := chainServer{view: view, desk: chainview.NewDesk(view), ledgers: cfg.Ledgers != nil}
	return newAPI(cfg, chainService(chain), ledgersService(db, view), webhooksService(db, cfg.OnlyPublicWebhooks), adminService(cfg, db, chain))
}

func newAPI(cfg Config, services ...service) *API {
	full := limit.Reporter{Log: cfg.Log, Metrics: cfg.Metrics}.Complaint("--max-calls", fmt.Sprint(cfg.MaxCalls, " calls in progress"))
	a := &API{
		cfg: cfg, services: services, methods: map[string][]*Method{}, idle: make(chan struct{}), parked: map[*Call]struct{}{},
		places: limit.NewPlaces(cfg.MaxCalls, full), seats: newSeats(cfg.Engine.Files(), cfg.Engine.Memory()), metrics: newMetrics(cfg.Metrics),
		log: sample.New(cfg.Log),
	}
	close(a.idle)
	a.stopping, a.stop = context.WithCancel(context.Background())
	for _, s := range services {
		streams := map[string]*Method{}
		for _, m := range s.desc.Streams {
			streams[m.StreamName] = a.register(s, &Method{Name: m.StreamName, follow: m.Handler})
		}
		for _, m := range s.desc.Methods {
			a.register(s, &Method{Name: m.MethodName, handler: m.Handler, sse: streams[s.sse[m.MethodName]]})
		}
	}
	return a
}

func (a *API) register(s service, m *Method) *Method {
	rule, ok := s.rules[m.Name]
	if !ok {
		panic("api: no rule for " + m.Name) // it would be open to every token
	}
	m.Rule, m.impl = rule, s.impl
	a.methods[s.desc.ServiceName] = append(a.methods[s.desc.ServiceName], m)
	a.metrics.expect(m)
	return m
}

// Methods returns each service's, by its full name. Callers must not change them.
func (a *API) Methods() map[string][]*Method { return a.methods }

// Run returns once ctx has ended. The calls in progress are then told to try again.
func (a *API) Run(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-a.cfg.Engine.Closing():
	}
	a.endParked()
	<-ctx.Done()
	a.stop()
	a.seats.close()
}

// Drain waits for the calls in progress, until a deadline at most. The engine must be closing, so that no more begin.
func (a *API) Drain(ctx context.Context, deadline time.Time) {
	a.mu.Lock()
	idle := a.idle
	a.mu.Unlock()
	select {
	case <-idle:
	case <-time.After(time.Until(deadline)):
	case <-ctx.Done():
	}
}

// join counts a call in, unless the gateway is closing.
func (a *API) join() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	select {
	case <-a.cfg.Engine.Closing():
		return stream.ErrShutdown
	default:
	}
	if a.calls == 0 {
		a.idle = make(chan struct{})
	}
	a.calls++
	a.metrics.calls.Inc()
	return nil
}

// enrolParked has a waiting call ended when the gateway closes, so that a drain does not wait for it.
func (a *API) enrolParked(c *Call) (leave func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.parked == nil {
		c.end(stream.ErrShutdown)
		return func() {}
	}
	a.parked[c] = struct{}{}
	a.metrics.waiting.Inc()
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		delete(a.parked, c)
		a.metrics.waiting.Dec()
	}
}

func (a *API) endParked() {
	a.mu.Lock()
	defer a.mu.Unlock()
	for c := range a.parked {
		c.end(stream.ErrShutdown)
	}
	a.parked = nil
}

func (a *API) leave() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.calls--
	a.metrics.calls.Dec()
	if a.calls == 0 {
		close(a.idle)
	}
}
