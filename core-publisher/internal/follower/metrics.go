package follower

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	subscribed, pending prometheus.Gauge
	listings, failures  prometheus.Counter
}

func newMetrics(r prometheus.Registerer) metrics {
	with := promauto.With(r)
	return metrics{
		subscribed: with.NewGauge(prometheus.GaugeOpts{Name: "satcast_core_zmq_subscribed", Help: "1 while connected to Bitcoin Core's topic sequence."}),
		pending:    with.NewGauge(prometheus.GaugeOpts{Name: "satcast_core_mempool_pending", Help: "Transactions that Core listed, and that are yet to be fetched."}),
		listings:   with.NewCounter(prometheus.CounterOpts{Name: "satcast_core_mempool_listings_total", Help: "Times that Core's whole mempool was compared with ours."}),
		failures:   with.NewCounter(prometheus.CounterOpts{Name: "satcast_core_failures_total", Help: "Attempts to follow Core that failed."}),
	}
}
