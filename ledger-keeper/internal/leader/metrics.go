package leader

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/ledger"
)

// metrics has gauges that are 0 on a standby.
type metrics struct {
	height, behind, inSync, backfills, backfillBlocks prometheus.Gauge
	events, failures                                  prometheus.Counter
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	factory := promauto.With(registerer)
	gauge := func(name, help string) prometheus.Gauge {
		return factory.NewGauge(prometheus.GaugeOpts{Name: name, Help: help})
	}
	return &metrics{
		height:         gauge("satcast_keeper_height", "The block up to which the ledgers are written."),
		behind:         gauge("satcast_keeper_behind_blocks", "Blocks of the log's chain that the ledgers lack."),
		inSync:         gauge("satcast_keeper_in_sync", "1 while the ledgers are level with a source that is in sync."),
		backfills:      gauge("satcast_keeper_backfills", "Searches of the past that are in progress."),
		backfillBlocks: gauge("satcast_keeper_backfill_blocks", "Blocks that the longest of those has left."),
		events:         factory.NewCounter(prometheus.CounterOpts{Name: "satcast_keeper_events_total", Help: "Ledger events that this keeper has written."}),
		failures:       factory.NewCounter(prometheus.CounterOpts{Name: "satcast_keeper_failures_total", Help: "Steps and searches that failed, and are tried again."}),
	}
}

func (m *metrics) at(c ledger.Checkpoint, tip chain.BlockRef) {
	m.height.Set(float64(c.Tip.Height))
	m.behind.Set(float64(tip.Height - min(tip.Height, c.Tip.Height)))
	if c.InSync {
		m.inSync.Set(1)
	} else {
		m.inSync.Set(0)
	}
}

func (m *metrics) backfillsLeft(all []ledger.Backfill) {
	var most uint32
	for _, b := range all {
		most = max(most, b.Last+1-min(b.Last+1, b.Next))
	}
	m.backfills.Set(float64(len(all)))
	m.backfillBlocks.Set(float64(most))
}

func (m *metrics) count(changes []ledger.Change) {
	for _, c := range changes {
		if c.Event != nil {
			m.events.Inc()
		}
	}
}

func (m *metrics) reset() {
	m.at(ledger.Checkpoint{}, chain.BlockRef{})
	m.backfillsLeft(nil)
}
