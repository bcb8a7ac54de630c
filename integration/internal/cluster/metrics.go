package cluster

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
)

// Metric returns the value of a series, written as /metrics prints it, or NaN if there is none.
func (p *Process) Metric(t testing.TB, series string) float64 {
	t.Helper()
	_, page := p.Get(t, "/metrics")
	for line := range strings.Lines(page) {
		if text, ok := strings.CutPrefix(line, series+" "); ok {
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			check(t, err)
			return value
		}
	}
	return math.NaN()
}

// AwaitMetric waits until a series has a value.
func (p *Process) AwaitMetric(t testing.TB, series string, want float64) {
	t.Helper()
	p.Await(t, fmt.Sprint(series, " to be ", want), func() bool { return p.Metric(t, series) == want })
}

// AwaitUnready waits until /readyz fails with a cause that has this text.
func (p *Process) AwaitUnready(t testing.TB, cause string) {
	t.Helper()
	p.Await(t, "/readyz to say "+cause, func() bool {
		_, body := p.Get(t, "/readyz")
		return strings.Contains(body, cause)
	})
}
