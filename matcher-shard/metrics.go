package shard

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/satcast/satcast/matcher-shard/internal/matcher"
)

type metrics struct {
	keys, partitions, gateways prometheus.Gauge
	match                      prometheus.Histogram
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	factory := promauto.With(registerer)
	gauge := func(name, help string) prometheus.Gauge {
		return factory.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	return &metrics{
		keys:       gauge("satcast_shard_keys", "Distinct fingerprints in the index."),
		partitions: gauge("satcast_shard_partitions", "Partitions in which the index has a fingerprint, of 256."),
		gateways:   gauge("satcast_shard_gateways", "Gateways that the shard reports to."),
		match: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "satcast_shard_match_seconds", Help: "Time to match one record that has transactions.",
			Buckets: prometheus.ExponentialBuckets(0.00001, 4, 10),
		}),
	}
}

func (m *metrics) show(load matcher.Load) {
	m.keys.Set(float64(load.Keys))
	m.partitions.Set(float64(load.Partitions))
	m.gateways.Set(float64(load.Gateways))
}
