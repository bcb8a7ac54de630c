package api

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"google.golang.org/grpc/codes"
)

// metrics has no label that a client can choose.
type metrics struct {
	calls   prometheus.Gauge
	waiting prometheus.Gauge
	ended   *prometheus.CounterVec
	seconds *prometheus.HistogramVec
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	factory := promauto.With(registerer)
	return &metrics{
		calls: factory.NewGauge(prometheus.GaugeOpts{Name: "satcast_api_calls", Help: "Calls of the request API that are in progress."}),
		waiting: factory.NewGauge(prometheus.GaugeOpts{
			Name: "satcast_api_waiting_readers", Help: "Those of the calls in progress that are long polls or streams of a ledger's feed.",
		}),
		ended: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "satcast_api_calls_total", Help: "Calls of the request API that have ended or were refused, by their gRPC code.",
		}, []string{"method", "code"}),
		seconds: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "satcast_api_call_seconds", Help: "From the arrival of a call that succeeded until its reply was handed to the connection.",
			Buckets: prometheus.ExponentialBuckets(0.001, 3, 11),
		}, []string{"method"}),
	}
}

// expect starts a method's series at 0, since one that first appears at 1 shows no rise.
func (m *metrics) expect(method *Method) {
	m.seconds.WithLabelValues(method.Name)
	for _, code := range []codes.Code{codes.OK, codes.Unavailable} {
		m.ended.WithLabelValues(method.Name, code.String())
	}
}

func (m *metrics) count(method *Method, code codes.Code, took time.Duration) {
	m.ended.WithLabelValues(method.Name, code.String()).Inc()
	if code == codes.OK {
		m.seconds.WithLabelValues(method.Name).Observe(took.Seconds())
	}
}
