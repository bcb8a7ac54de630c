package limit

import (
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"
)

const (
	// Up to maxRefusals connections over the cap stay open, for refusalTime, to be told why they get
	// nothing. Any more are closed at once, so that their clients do not wait in the kernel's queue.
	maxRefusals = 32
	refusalTime = 3 * time.Second

	complaintInterval = 10 * time.Second
)

// Connections is a cap on a listener's connections. A Max of 0 is no limit.
type Connections struct {
	Max uint32
	// Option is the flag that sets it, without its dashes.
	Option  string
	Log     *slog.Logger
	Metrics prometheus.Registerer // may be nil
}

// Listener applies the cap. Its server must ask Refusal before it serves anything on a connection.
func (c Connections) Listener(l net.Listener) net.Listener {
	return &listener{
		Listener: l, log: c.Log, served: Counter{Max: c.Max}, refusing: Counter{Max: maxRefusals},
		cause:     fmt.Errorf("the gateway has its limit of %d connections (--%s)", c.Max, c.Option),
		complaint: rate.Sometimes{Interval: complaintInterval},
		refused: promauto.With(c.Metrics).NewCounter(prometheus.CounterOpts{
			Name: "satcast_gateway_connections_refused_total", Help: "Connections that were over the cap that an option sets.",
			ConstLabels: prometheus.Labels{"option": c.Option},
		}),
	}
}

// Refusal says why the connection with this local address must not be served, or returns nil. The
// address is what reaches a handler through TLS, net/http and gRPC alike.
func Refusal(local net.Addr) error {
	over, _ := local.(overCap)
	return over.cause
}

type overCap struct {
	net.Addr
	cause error
}

type listener struct {
	net.Listener
	served, refusing Counter
	cause            error
	log              *slog.Logger
	complaint        rate.Sometimes
	refused          prometheus.Counter
}

func (l *listener) Accept() (net.Conn, error) {
	for {
		c, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if l.served.Take() {
			return &conn{Conn: c, local: c.LocalAddr(), open: &l.served}, nil
		}
		l.refused.Inc()
		l.complaint.Do(func() { l.log.Warn("refusing connections", "cause", l.cause) })
		if l.refusing.Take() {
			over := &conn{Conn: c, local: overCap{c.LocalAddr(), l.cause}, open: &l.refusing}
			time.AfterFunc(refusalTime, func() { _ = over.Close() }) // its server may have closed it
			return over, nil
		}
		_ = c.Close() // nothing was written, so nothing can be lost
	}
}

type conn struct {
	net.Conn
	local    net.Addr
	open     *Counter
	released sync.Once
}

func (c *conn) LocalAddr() net.Addr { return c.local }

func (c *conn) Close() error {
	c.released.Do(c.open.Release)
	return c.Conn.Close()
}
