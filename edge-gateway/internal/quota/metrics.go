package quota

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	up       prometheus.Gauge
	errors   prometheus.Counter
	rebuilds prometheus.Counter
	alone    *prometheus.CounterVec
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	factory := promauto.With(registerer)
	return &metrics{
		up: factory.NewGauge(prometheus.GaugeOpts{
			Name: "satcast_quota_redis_up",
			Help: "1 while quotas and rate limits are shared through Redis, 0 while this gateway counts alone.",
		}),
		errors: factory.NewCounter(prometheus.CounterOpts{
			Name: "satcast_quota_redis_errors_total",
			Help: "Failed attempts to use Redis.",
		}),
		rebuilds: factory.NewCounter(prometheus.CounterOpts{
			Name: "satcast_quota_rebuilds_total",
			Help: "Times that this gateway wrote its counts to Redis anew, after an outage or a lost lease.",
		}),
		alone: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "satcast_quota_unshared_decisions_total",
			Help: "Quota (acquire), rate (spend) and session (announce) decisions made without Redis because it was unavailable.",
		}, []string{"kind"}),
	}
}
