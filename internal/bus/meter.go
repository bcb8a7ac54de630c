package bus

import (
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/satcast/satcast/internal/awake"
	"github.com/satcast/satcast/internal/record"
)

// Role names a message's sender, and labels the metrics that every role has, since one process may run several.
type Role string

// The roles.
const (
	Publisher Role = "publisher"
	Relay     Role = "relay"
	Shard     Role = "shard"
	Gateway   Role = "gateway"
	Keeper    Role = "keeper"
)

func (r Role) metrics(registerer prometheus.Registerer) promauto.Factory {
	return promauto.With(prometheus.WrapRegistererWith(prometheus.Labels{"role": string(r)}, registerer))
}

// Meter measures one role's progress through the log. One goroutine feeds it.
type Meter struct {
	seq, delay prometheus.Gauge
	height     *prometheus.GaugeVec // without labels; it stays absent on a relay, which decodes no record
	newRuns    prometheus.Counter
	gaps       prometheus.Counter
	publisher  *prometheus.GaugeVec

	run   record.Instance
	clock *awake.Clock
	heard atomic.Pointer[awake.Time]
}

// NewMeter registers a role's metrics of the log and of this connection. Registerer may be nil.
func (c *Conn) NewMeter(registerer prometheus.Registerer, role Role) *Meter {
	factory := role.metrics(registerer)
	breaks := factory.NewCounterVec(prometheus.CounterOpts{
		Name: "satcast_log_breaks_total",
		Help: "Times that the log did not continue: the publisher began a new run, or records were gone.",
	}, []string{"reason"})
	m := &Meter{
		clock: &c.clock,
		seq: factory.NewGauge(prometheus.GaugeOpts{
			Name: "satcast_log_seq", Help: "The position reached in the publisher's current run.",
		}),
		height: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "satcast_log_height", Help: "The tip's height at the position reached.",
		}, nil),
		delay: factory.NewGauge(prometheus.GaugeOpts{
			Name: "satcast_log_delay_seconds", Help: "How old the newest record was when it got here, by the publisher's clock and this one.",
		}),
		publisher: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "satcast_publisher_in_use", Help: "1 for the publisher whose log the role has.",
		}, []string{"publisher"}),
		newRuns: breaks.WithLabelValues("new_run"), gaps: breaks.WithLabelValues("gap"),
	}
	m.heard.Store(new(m.clock.Now()))
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "satcast_log_silence_seconds", Help: "Time since the last record. The publisher writes one every second.",
	}, func() float64 { return m.Silence().Seconds() })
	factory.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "satcast_bus_connected", Help: "1 while the role is connected to the bus.",
	}, func() float64 { return Indicator(c.connected()) })
	c.chooser.measure(factory)
	return m
}

// Indicator is the value of a gauge that tells whether something works.
func Indicator(problem error) float64 {
	if problem != nil {
		return 0
	}
	return 1
}

// Begin notes that the role starts, or starts again, at a position in a publisher's log.
func (m *Meter) Begin(at record.Position, publisher string) {
	m.publisher.Reset()
	m.publisher.WithLabelValues(publisher).Set(1)
	switch m.run {
	case 0:
		m.heard.Store(new(m.clock.Now()))
	case at.Instance:
		m.gaps.Inc()
	default:
		m.newRuns.Inc()
	}
	m.run = at.Instance
	m.seq.Set(float64(at.Seq))
}

// Record notes the next record.
func (m *Meter) Record(r record.Summary) {
	m.height.WithLabelValues().Set(float64(r.End.Tip.Height))
	m.reach(r.End.Seq, r.Written)
}

func (m *Meter) reach(seq record.Seq, written time.Time) {
	m.heard.Store(new(m.clock.Now()))
	m.seq.Set(float64(seq))
	if !written.IsZero() {
		m.delay.Set(time.Since(written).Seconds())
	}
}

// Silence returns the time since the last record or, before any, since the log was first reached.
// It leaves out the time during which this process did not run.
func (m *Meter) Silence() time.Duration { return m.clock.Since(*m.heard.Load()) }

// standstill says that the log has stopped, or is empty.
func (m *Meter) standstill() string {
	if m.Silence() > silenceLimit {
		return "its log is silent"
	}
	return ""
}
