package router

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	shards     prometheus.Gauge
	partitions *prometheus.GaugeVec
	moved      prometheus.Counter
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	factory := promauto.With(registerer)
	return &metrics{
		shards: factory.NewGauge(prometheus.GaugeOpts{Name: "satcast_gateway_shards", Help: "Live shards that this gateway knows."}),
		partitions: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "satcast_gateway_partitions", Help: "Partitions routed to each live shard. Shards are numbered in the order of their ids.",
		}, []string{"shard"}),
		moved: factory.NewCounter(prometheus.CounterOpts{
			Name: "satcast_gateway_moved_keys_total", Help: "Keys registered again because their shard, their link or the log changed.",
		}),
	}
}

// show numbers the shards, because ids are new at each start and would make series without end.
func (m *metrics) show(r *routes) {
	counts := map[*link]float64{}
	for _, l := range r.table {
		counts[l]++
	}
	m.shards.Set(float64(len(r.links)))
	m.partitions.Reset()
	for i, l := range slices.SortedFunc(slices.Values(r.links), func(a, b *link) int { return cmp.Compare(a.shard, b.shard) }) {
		m.partitions.WithLabelValues(strconv.Itoa(i)).Set(counts[l])
	}
}
