package zmq

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

// register exports the totals of a feed that is in use, under its family's name.
func (f *feed) register(registerer prometheus.Registerer, family string) {
	if f.unused() {
		return
	}
	factory := promauto.With(registerer)
	opts := func(name, help string) prometheus.Opts {
		return prometheus.Opts{Name: name, Help: help, ConstLabels: prometheus.Labels{"family": family}}
	}
	gauge := func(name, help string, value *atomic.Int64) {
		factory.NewGaugeFunc(prometheus.GaugeOpts(opts(name, help)), func() float64 { return float64(value.Load()) })
	}
	counter := func(name, help string, value *atomic.Int64) {
		factory.NewCounterFunc(prometheus.CounterOpts(opts(name, help)), func() float64 { return float64(value.Load()) })
	}
	gauge("satcast_zmq_peers", "Open ZMQ connections.", &f.stats.Peers)
	gauge("satcast_zmq_subscriptions", "Prefixes that ZMQ peers subscribe to.", &f.stats.Subscriptions)
	counter("satcast_zmq_messages_total", "ZMQ messages published, with or without a subscriber.", &f.published)
	counter("satcast_zmq_skipped_total", "Counter values that no ZMQ subscriber was sent.", &f.skipped)
	counter("satcast_zmq_dropped_total", "Messages dropped from a ZMQ subscriber's queue.", &f.stats.Dropped)
	counter("satcast_zmq_refused_peers_total", "ZMQ peers cut off for breaking the protocol or a limit.", &f.stats.Refused)
}
