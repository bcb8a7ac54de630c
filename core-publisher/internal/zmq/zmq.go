// Package zmq publishes Bitcoin Core's ZMQ topics, and satd's own.
//
// Each message is a topic, a body and that topic's counter. Nothing here makes the node or the
// log wait; whatever is dropped instead still takes its number, so a subscriber sees a gap.
package zmq

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/satcast/satcast/core-publisher/internal/rpc"
	"github.com/satcast/satcast/core-publisher/internal/zmq/zmtp"
	"github.com/satcast/satcast/internal/limit"
	"github.com/satcast/satcast/internal/listen"
)

// Config is what a Publisher works with.
type Config struct {
	Options
	// Initial reports the initial block download. It is called under the source's writer lock.
	Initial func() bool
	Log     *slog.Logger
	Metrics prometheus.Registerer // may be nil
}

// Publisher is the open sockets.
type Publisher struct {
	initial       func() bool
	log           *slog.Logger
	metrics       prometheus.Registerer
	core, native  *feed
	sockets       []*socket
	notifications []notification
	running       context.Context // Run's, for the blocks that a feed reads
}

type socket struct {
	*zmtp.Pub
	options []string // the names of those that share it
}

// notification is an entry of getzmqnotifications.
type notification struct {
	Type      string   `json:"type"`
	Address   endpoint `json:"address"`
	HighWater uint32   `json:"hwm"`
}

// Open binds the sockets. The caller must Close it.
func Open(cfg Config) (*Publisher, error) {
	p := &Publisher{initial: cfg.Initial, log: cfg.Log, metrics: cfg.Metrics, core: newFeed(), native: newFeed(), notifications: []notification{}}
	err := p.bindCore(&cfg.Options)
	if err == nil {
		err = p.bindNative(&cfg.Options)
	}
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}
	p.core.register(cfg.Metrics, "core")
	p.native.register(cfg.Metrics, "native")
	return p, nil
}

// bindCore has topics share a socket when their addresses read the same, as Core does.
func (p *Publisher) bindCore(options *Options) (err error) {
	shared := map[endpoint]*socket{}
	for _, o := range options.core() {
		kind := "pub" + string(o.topic)
		name := "zmq" + kind
		for _, address := range o.addresses {
			at := newEndpoint(address)
			s := shared[at]
			switch {
			case s == nil:
				limits := zmtp.DefaultLimits()
				limits.HighWater = o.highWater
				if s, err = p.bind(name, address, limits, p.core); err != nil {
					return err
				}
				shared[at] = s
			case slices.Contains(s.options, name):
				continue
			default:
				s.options = append(s.options, name)
			}
			p.core.route(o.topic, s.Pub)
			p.notifications = append(p.notifications, notification{kind, at.boundAt(s.Addr()), o.highWater})
		}
	}
	return nil
}

// bindNative never shares a socket with Core's topics, two of which have the names of native ones.
func (p *Publisher) bindNative(options *Options) error {
	if options.EventsBind == "" {
		return nil
	}
	s, err := p.bind("eventszmqbind", options.EventsBind, zmtp.DefaultLimits(), p.native)
	if err != nil {
		return err
	}
	for t, on := range options.native() {
		if on {
			p.native.route(t, s.Pub)
		}
	}
	return nil
}

func (p *Publisher) bind(option, address string, limits zmtp.Limits, f *feed) (*socket, error) {
	l, err := newEndpoint(address).listen()
	if err != nil {
		return nil, fmt.Errorf("--%s %s: %w", option, address, err)
	}
	if exposed(l.Addr()) {
		p.log.Warn("ZMQ has no credentials: anyone who can reach this address can subscribe", "name", option, "addr", l.Addr().String())
	}
	// The peer is told nothing. ZMTP has an ERROR command, but after one libzmq never connects again.
	full := limit.Reporter{Log: p.log, Metrics: p.metrics}.Complaint("--"+option, fmt.Sprint(limits.Peers, " ZMQ peers"))
	limits.Full = func() { _ = full.Raise() }
	s := &socket{zmtp.NewPub(l, limits, &f.stats, p.log), []string{option}}
	p.sockets = append(p.sockets, s)
	return s, nil
}

// Methods returns its RPCs.
func (p *Publisher) Methods() rpc.Methods {
	list := func(context.Context, *rpc.Args) (any, error) { return p.notifications, nil }
	return rpc.Methods{"getzmqnotifications": {Call: list}}
}

// Run serves until ctx ends.
func (p *Publisher) Run(ctx context.Context) error {
	p.running = ctx
	var tasks sync.WaitGroup
	for _, s := range p.sockets {
		for _, option := range s.options {
			listen.Announce(p.log, option, s.Addr())
		}
		tasks.Go(func() { s.Serve(ctx) })
	}
	tasks.Go(func() { p.core.run(ctx) })
	tasks.Go(func() { p.native.run(ctx) })
	tasks.Wait()
	return nil
}

// Close releases the sockets.
func (p *Publisher) Close() (err error) {
	for _, s := range p.sockets {
		err = errors.Join(err, s.Close())
	}
	return err
}
