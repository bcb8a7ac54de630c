package stream

import (
	"errors"
	"fmt"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/satcast/satcast/edge-gateway/internal/rescan"
	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/edge-gateway/internal/tweaks"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chainview"
	"github.com/satcast/satcast/internal/disk"
	"github.com/satcast/satcast/internal/limit"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// Transport names a way to connect, in metrics.
type Transport string

// The transports.
const (
	GRPC      Transport = "grpc"
	WebSocket Transport = "websocket"
	SSE       Transport = "sse"
)

// lagReason is why a stream was sent Lagged.
type lagReason string

const (
	lagSlow   lagReason = "slow"    // the stream fell off the ring
	lagNewRun lagReason = "new_run" // the publisher started again
	lagGap    lagReason = "gap"     // the gateway fell off the log
)

// streamReasons labels the causes for which a stream is refused or ended. The first that fits counts.
var streamReasons = []struct {
	cause error
	label string
}{
	{ErrShutdown, "shutdown"},
	{ErrOperator, "operator"},
	{limit.ErrFull, "full"},
	{errNoLog, "no_log"},
	{errNoShard, "no_shard"},
	{rescan.ErrReorged, "rescan_reorged"},
	{tenant.ErrUnauthenticated, "unauthenticated"},
	{tenant.ErrPermissionDenied, "permission_denied"},
	{tenant.ErrRateLimited, "rate_limited"},
	{tenant.ErrRevokedUnknown, "no_database"},
	{tenant.ErrReplaced, "replaced"},
	{tenant.ErrBadName, "bad_session"},
	{chainview.ErrUnknownBlock, "unknown_block"},
	{tweaks.ErrNoIndex, "no_index"},
	{chainview.ErrIndexIncomplete, "no_index"},
	{chainview.ErrIndexDamaged, "damaged_index"},
	{disk.ErrDamaged, "damaged_data"},
	{chainview.ErrBehind, "behind"},
	{bus.ErrNoHistory, "no_history"},
}

// clientReason is the label of any other cause: the client left, stopped reading or sent nonsense.
const clientReason = "client"

func streamReason(cause error) string {
	for _, r := range streamReasons {
		if errors.Is(cause, r.cause) {
			return r.label
		}
	}
	return clientReason
}

// metrics has no label that a client can choose.
type metrics struct {
	streams                                *prometheus.GaugeVec
	refused, ended, lagged, refusedControl *prometheus.CounterVec
	rewound                                prometheus.Counter
	matchLatency                           prometheus.Histogram
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	factory := promauto.With(registerer)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	m := &metrics{
		streams: factory.NewGaugeVec(prometheus.GaugeOpts{Name: "satcast_gateway_streams", Help: "Open streams."}, []string{"transport"}),
		refused: counter("satcast_gateway_refused_streams_total", "Streams that did not open.", "reason"),
		ended:   counter("satcast_gateway_ended_streams_total", "Open streams that have ended.", "reason"),
		lagged:  counter("satcast_gateway_lagged_total", "Lagged events sent.", "reason"),
		rewound: factory.NewCounter(prometheus.CounterOpts{Name: "satcast_gateway_rewound_total", Help: "Rewound events sent to assured streams."}),

		refusedControl: counter("satcast_gateway_refused_controls_total", "Refusals sent in answer to control messages.", "control", "reason"),
		matchLatency: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "satcast_gateway_match_latency_seconds",
			Help: "From a record reaching the gateway until one stream's matches in it are handed to its connection.",
			// A quantile is exact only at a bound, and the chart alerts at one second.
			Buckets: []float64{0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30},
		}),
	}
	// A series that first appears at 1 shows no rise, so an alert would miss its first event.
	for _, t := range []Transport{GRPC, WebSocket, SSE} {
		m.streams.WithLabelValues(string(t))
	}
	for _, reason := range []lagReason{lagSlow, lagNewRun, lagGap} {
		m.lagged.WithLabelValues(string(reason))
	}
	for _, r := range streamReasons {
		m.refused.WithLabelValues(r.label)
		m.ended.WithLabelValues(r.label)
	}
	m.controlRefusals("add", eventsv1.WatchAddRejected_QUOTA_EXCEEDED)
	return m
}

// measureSizes reports what the engine holds, when the metrics are read.
func (e *Engine) measureSizes(registerer prometheus.Registerer) {
	gauge := func(name, help string, read func() int) {
		promauto.With(registerer).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return float64(read()) })
	}
	gauge("satcast_gateway_watches", "Items that the open streams watch.", func() (total int) {
		for _, s := range e.streams.list(nil) {
			total += int(s.entries.Load())
		}
		return total
	})
	gauge("satcast_gateway_client_memory_bytes", "What clients' streams, watches, controls and rescans have taken of --client-memory.",
		func() int { return int(e.caps.memory.Used()) })
	gauge("satcast_gateway_client_memory_limit_bytes", "The value of --client-memory.", func() int { return int(e.caps.memory.Size()) })
	gauge("satcast_gateway_waiting_jobs", "Streams that have work, and are waiting for a processor.",
		func() int { jobs, _ := e.cfg.Scheduler.Waiting(); return jobs })
	gauge("satcast_gateway_waiting_turns", "Derivations, scans, searches and large controls that are waiting for a processor.",
		func() int { _, turns := e.cfg.Scheduler.Waiting(); return turns })
	gauge("satcast_gateway_mempool_transactions", "Transactions in the gateway's view of the mempool.", e.view.MempoolLen)
	gauge("satcast_gateway_digest_cache_bytes", "The size of the cached digests of past blocks.", e.view.DigestBytes)
}

func (m *metrics) countRefusal(cause error) { m.refused.WithLabelValues(streamReason(cause)).Inc() }

// refusalIn returns what a message of the gateway's own refuses, and why. The reason is nil for any other message.
func refusalIn(msg *eventsv1.NodeEvent) (control string, reason fmt.Stringer) {
	if r := msg.GetWatchAddRejected(); r != nil {
		return "add", r.Reason
	} else if r := msg.GetSetWatchSetResult().GetRejected(); r != nil {
		return "set_watch_set", r.Reason
	} else if r := msg.GetSetCursorResult().GetRejected(); r != nil {
		return "set_cursor", r.Reason
	} else if r := msg.GetRescanResult().GetRejected(); r != nil {
		return "rescan", r.Reason
	}
	return "", nil
}

func (m *metrics) controlRefusals(control string, reason fmt.Stringer) prometheus.Counter {
	return m.refusedControl.WithLabelValues(control, strings.ToLower(reason.String()))
}
