// Package limit caps what clients can make a process hold: connections, streams and memory. Each cap
// leaves something for other tenants, and explains itself when it is reached.
package limit

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"
)

const complaintInterval = 10 * time.Second

// ErrFull is what every refusal at a cap wraps. It may pass, so the client should try again later.
var ErrFull = errors.New("the server is at a limit")

// Owner is whose share something counts against. Without a token file, everyone is the zero Owner.
type Owner struct {
	Tenant string
	// Subject is empty unless the token was signed.
	Subject string
}

// Reporter is where a role's caps explain themselves.
type Reporter struct {
	Log     *slog.Logger
	Metrics prometheus.Registerer // may be nil
}

// Complaint reports that one cap has been reached.
type Complaint struct {
	cause   error
	log     *slog.Logger
	count   prometheus.Counter
	logging rate.Sometimes
}

// Complaint is for a cap that an option sets. What names the cap, such as "64 connections". A process has
// one for each option.
func (r Reporter) Complaint(option, what string) *Complaint {
	return &Complaint{
		cause: fmt.Errorf("%w: %s (%s)", ErrFull, what, option), log: r.Log, logging: rate.Sometimes{Interval: complaintInterval},
		count: promauto.With(r.Metrics).NewCounter(prometheus.CounterOpts{
			Name: "satcast_over_limit_total", Help: "Times that a client was refused or dropped at the limit that an option sets.",
			ConstLabels: prometheus.Labels{"option": option},
		}),
	}
}

// Raise counts one client's meeting the cap, logs it now and then, and returns what to tell the client.
func (c *Complaint) Raise() error {
	c.count.Inc()
	c.logging.Do(func() { c.log.Warn("refusing clients", "cause", c.cause) })
	return c.cause
}
