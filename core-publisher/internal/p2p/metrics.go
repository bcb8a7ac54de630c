package p2p

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	sent, received            prometheus.Counter
	disconnects, transactions *prometheus.CounterVec
	held                      prometheus.Gauge
}

func newMetrics(n *Network) *metrics {
	factory := promauto.With(n.cfg.Metrics)
	gauge := func(name, help string, labels prometheus.Labels, read func() float64) {
		factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: labels}, read)
	}
	counters := func(name, help, label string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
	}
	const peersHelp = "Peers that are past their handshake."
	gauge("satcast_p2p_peers", peersHelp, prometheus.Labels{"direction": "inbound"}, func() float64 {
		inbound, _ := n.Counts()
		return float64(inbound)
	})
	gauge("satcast_p2p_peers", peersHelp, prometheus.Labels{"direction": "outbound"}, func() float64 {
		_, outbound := n.Counts()
		return float64(outbound)
	})
	gauge("satcast_node_blocks", "The height of the node's tip.", nil, func() float64 { return float64(n.Progress().Blocks) })
	gauge("satcast_node_headers", "The height of the best chain that a peer has shown.", nil, func() float64 { return float64(n.Progress().Headers) })
	gauge("satcast_node_sync_seconds_left", "The estimate for a sync, or 0.", nil, func() float64 { return n.Progress().TimeLeft.Seconds() })
	bytes := counters("satcast_p2p_bytes_total", "Traffic with peers.", "direction")
	return &metrics{
		sent: bytes.WithLabelValues("sent"), received: bytes.WithLabelValues("received"),
		disconnects:  counters("satcast_p2p_disconnects_total", "Connections that ended.", "reason"),
		transactions: counters("satcast_p2p_transactions_total", "Transactions from peers.", "outcome"),
		held:         factory.NewGauge(prometheus.GaugeOpts{Name: "satcast_p2p_orphans", Help: "Transactions that wait for a parent or a child."}),
	}
}
