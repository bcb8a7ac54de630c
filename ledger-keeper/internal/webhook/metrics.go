package webhook

import (
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/satcast/satcast/internal/ledger"
)

// metrics names no hook, since tenants choose their names. Its gauges are 0 on a standby.
type metrics struct {
	delivered, failed prometheus.Counter

	mu    sync.Mutex
	hooks map[*courier]standing
}

type standing struct {
	state ledger.HookState
	// owedSince is the time of the next event to deliver, or zero.
	owedSince time.Time
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	factory := promauto.With(registerer)
	attempts := factory.NewCounterVec(prometheus.CounterOpts{
		Name: "satcast_keeper_webhook_attempts_total", Help: "Attempts to deliver a batch of events.",
	}, []string{"outcome"})
	m := &metrics{delivered: attempts.WithLabelValues("delivered"), failed: attempts.WithLabelValues("failed"), hooks: map[*courier]standing{}}
	for _, state := range []ledger.HookState{ledger.HookActive, ledger.HookFailing, ledger.HookDisabled, ledger.HookExpired, ledger.HookLedgerDeleted} {
		labels := prometheus.Labels{"state": string(state)}
		factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "satcast_keeper_webhooks", Help: "The ledgers' webhooks.", ConstLabels: labels},
			func() float64 { count, _ := m.in(state); return float64(count) })
		if state == ledger.HookActive || state == ledger.HookFailing {
			factory.NewGaugeFunc(prometheus.GaugeOpts{
				Name: "satcast_keeper_webhook_lag_seconds", Help: "The age of the oldest event that a webhook has yet to deliver.", ConstLabels: labels,
			}, func() float64 { _, lag := m.in(state); return lag.Seconds() })
		}
	}
	return m
}

// in sums up the hooks that are in a state.
func (m *metrics) in(state ledger.HookState) (count int, lag time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range m.hooks {
		if s.state != state {
			continue
		}
		if count++; !s.owedSince.IsZero() {
			lag = max(lag, time.Since(s.owedSince))
		}
	}
	return count, lag
}

func (m *metrics) note(c *courier, h ledger.Hook) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.hooks[c] = standing{h.State(), h.OwedSince}
}

func (m *metrics) forget(c *courier) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.hooks, c)
}
