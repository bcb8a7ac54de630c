package tenant

import (
	"errors"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	refused   *prometheus.CounterVec
	ended     *prometheus.CounterVec
	fileValid prometheus.Gauge
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	factory := promauto.With(registerer)
	m := &metrics{
		refused: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "satcast_auth_refused_streams_total",
			Help: "Streams refused at open because of their token.",
		}, []string{"reason"}),
		ended: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "satcast_auth_ended_streams_total",
			Help: "Open streams ended because their token was revoked, expired or lost a capability.",
		}, []string{"reason"}),
		fileValid: factory.NewGauge(prometheus.GaugeOpts{
			Name: "satcast_auth_file_valid",
			Help: "0 if the last attempt to reload the token file failed, and otherwise 1.",
		}),
	}
	m.fileValid.Set(1)
	return m
}

func (m *metrics) countRefusal(err error) {
	if !errors.Is(err, ErrRevokedUnknown) { // that says nothing of the token
		m.refused.WithLabelValues(reason(err)).Inc()
	}
}

func reason(err error) string {
	switch {
	case errors.Is(err, ErrPermissionDenied):
		return "permission_denied"
	case errors.Is(err, ErrRateLimited):
		return "rate_limited"
	default:
		return "unauthenticated"
	}
}
