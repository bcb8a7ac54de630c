package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/errgroup"

	"github.com/satcast/satcast/internal/bip352"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/limit"
	"github.com/satcast/satcast/internal/listen"
	"github.com/satcast/satcast/internal/schedule"
	"github.com/satcast/satcast/internal/version"
)

// commonOptions are those of every role.
type commonOptions struct {
	File                 configOption `embed:""`
	Metrics              *string      `placeholder:"HOST:PORT" help:"Listener for /metrics, /healthz and /readyz (default: 127.0.0.1:7353 for run, otherwise none)."`
	AllowUnauthenticated bool         `help:"Let listeners leave loopback without credentials."`
	LogLevel             slog.Level   `default:"info" help:"One of debug, info, warn and error."`
	LogFormat            string       `default:"text" enum:"text,json" help:"One of ${enum}."`
}

func (c *commonOptions) logger() *slog.Logger {
	options := &slog.HandlerOptions{Level: c.LogLevel}
	if c.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

// role is a part of the cluster that this process runs.
type role interface {
	Run(context.Context) error
	Ready() error
}

// process holds what the roles of one process share, and their order of closing.
type process struct {
	options   *commonOptions
	log       *slog.Logger
	metrics   *prometheus.Registry
	curve     *bip352.Pool
	scheduler *schedule.Scheduler

	roles     []role
	opened    atomic.Bool // roles is complete
	tasks     []func(context.Context) error
	reloaders []func(*commandLine)
	drains    []func(context.Context)
	closers   []func() error
}

// serve opens a process's roles, and runs them until ctx ends or one fails.
func serve(ctx context.Context, options *commonOptions, reparse reparser, open func(context.Context, *process) error) error {
	p := &process{
		options: options, log: options.logger(), metrics: prometheus.NewRegistry(), curve: bip352.NewPool(),
		scheduler: schedule.New(runtime.GOMAXPROCS(0)),
	}
	p.metrics.MustRegister(
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: "satcast_ready", Help: "1 while /readyz passes."},
			func() float64 { return bus.Indicator(p.ready()) }),
		prometheus.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "satcast_build_info", Help: "Always 1, with the release as a label.", ConstLabels: prometheus.Labels{"version": version.Satcast},
		}, func() float64 { return 1 }),
	)
	// Caught from the start, since the default for these signals is to end the process.
	reloads := make(chan os.Signal, 1)
	signal.Notify(reloads, reloadSignals...)

	// Every role goes on through a drain, since the gateway's streams need the others.
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	// The process's own computing, such as building an index, takes turns like one more tenant.
	running = p.scheduler.Join(limit.Owner{Tenant: "satcast itself"}).Context(running)
	g, running := errgroup.WithContext(running)
	var probes net.Listener
	if addr := options.Metrics; addr != nil && *addr != "" {
		var err error
		if probes, err = net.Listen("tcp", *addr); err != nil {
			return fmt.Errorf("--metrics: %w", err)
		}
		probes = limit.OperatorGate("--metrics", limit.Reporter{Log: p.log, Metrics: p.metrics}).Listener(probes)
		// Served before the roles open, which can take long, so that the process is seen to be alive.
		g.Go(func() error { return listen.ServeHTTP(running, p.probeServer(), probes) })
	}
	g.Go(func() error {
		defer stop()
		select {
		case <-running.Done():
		case <-ctx.Done():
			if p.opened.Load() && errors.Is(context.Cause(ctx), errTerminated) {
				for _, drain := range p.drains {
					drain(running)
				}
			}
		}
		return nil
	})
	g.Go(func() error {
		if err := open(running, p); err != nil {
			return err
		}
		p.opened.Store(true)
		if probes != nil {
			listen.Announce(p.log, "metrics", probes.Addr())
		}
		for _, task := range p.tasks {
			g.Go(func() error { return task(running) })
		}
		for {
			select {
			case <-running.Done():
				return nil
			case <-reloads:
				p.reload(reparse)
			}
		}
	})

	err := g.Wait()
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = nil // it was asked to stop
	}
	for _, closer := range slices.Backward(p.closers) {
		err = errors.Join(err, closer())
	}
	return err
}

// reload lets the roles read their files again, even if the options cannot be.
func (p *process) reload(reparse reparser) {
	cli, err := reparse()
	if err != nil {
		p.log.Error("the options were not reloaded", "error", err)
	}
	for _, reload := range p.reloaders {
		reload(cli)
	}
}

func (p *process) add(r role) {
	p.roles, p.tasks = append(p.roles, r), append(p.tasks, r.Run)
}

func (p *process) atExit(closer func()) {
	p.closers = append(p.closers, func() error { closer(); return nil })
}

func (p *process) ready() error {
	if !p.opened.Load() {
		return errors.New("starting")
	}
	var err error
	for _, r := range p.roles {
		err = errors.Join(err, r.Ready())
	}
	return err
}

func (p *process) probeServer() *http.Server {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(p.metrics, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := p.ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	serveProfiles(mux)
	return &http.Server{Handler: mux, ReadHeaderTimeout: listen.HeaderTimeout, IdleTimeout: listen.HeaderTimeout}
}
