package tweakindex

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct{ failures, damaged prometheus.Counter }

func (x *Index) register() {
	factory := promauto.With(x.cfg.Metrics)
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "satcast_tweak_index_height", Help: "The height to which the active chain's tweaks are indexed.",
	}, func() float64 { return float64(x.height()) })
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "satcast_tweak_index_behind_blocks", Help: "Blocks of the active chain that the tweak index lacks.",
	}, func() float64 { return float64(x.loop.Behind(x.height())) })
	x.metrics = metrics{
		failures: factory.NewCounter(prometheus.CounterOpts{
			Name: "satcast_tweak_index_failures_total", Help: "Attempts to extend the tweak index that failed.",
		}),
		damaged: factory.NewCounter(prometheus.CounterOpts{
			Name: "satcast_tweak_index_damaged_reads_total", Help: "Reads of a row that was missing or unreadable.",
		}),
	}
}

func (x *Index) height() uint32 {
	if head := x.mark.Load().head; head != nil {
		return head.Height
	}
	return x.first - 1
}
