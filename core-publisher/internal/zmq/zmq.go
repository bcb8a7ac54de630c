// Package zmq publishes Bitcoin Core's ZMQ topics, and satd's own.
package zmq

import (
	"context"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/satcast/satcast/core-publisher/internal/rpc"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// Options are the flags.
type Options struct{}

// Config is what a Publisher works with.
type Config struct {
	Options
	// Now is the node's clock.
	Now     func() time.Time
	Log     *slog.Logger
	Metrics prometheus.Registerer // may be nil
}

// Publisher is the open sockets.
type Publisher struct{}

// Open binds the sockets. The caller must Close it.
func Open(Config) (*Publisher, error) { return &Publisher{}, nil }

// Methods returns its RPCs.
func (*Publisher) Methods() rpc.Methods { return nil }

// Step is a source.Observer.
func (*Publisher) Step(source.Step) {}

// Publish implements logwriter.Tap.
func (*Publisher) Publish(record.Instance, *eventsv1.NodeEvent) {}

// Lost implements logwriter.Tap.
func (*Publisher) Lost() {}

// Run serves until ctx ends.
func (*Publisher) Run(context.Context) error { return nil }

// Close releases the sockets.
func (*Publisher) Close() error { return nil }
