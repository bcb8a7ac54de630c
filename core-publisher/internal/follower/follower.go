// Package follower is the source that takes its changes from a Bitcoin Core node.
//
// It holds the tip and the mempool that it has published, and in each round moves them towards
// what Core's RPC says now. ZMQ only says when to look, and at which transactions. So a lost
// message, a restart of either side and a first start all heal by the same code.
package follower

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"github.com/satcast/satcast/core-publisher/internal/corerpc"
	"github.com/satcast/satcast/core-publisher/internal/insync"
	"github.com/satcast/satcast/core-publisher/internal/journal"
	"github.com/satcast/satcast/core-publisher/internal/mempool"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/chain"
)

const (
	// Core 28 has four threads for RPC. History has places of its own, so that it holds up no block.
	livePlaces, historyPlaces = 1, 2

	// patience is how long past a poll Core may go without answering before heartbeats stop.
	patience = 10 * time.Second
	// movedPause keeps a Core whose tip never holds still from being asked without rest.
	movedPause = 10 * time.Millisecond
	// complaintInterval is how often a lasting fault is logged.
	complaintInterval = 30 * time.Second
)

var (
	errCatchingUp = errors.New("catching up with Core")
	errRestarted  = errors.New("a restart of Core has been noticed")
	errSilent     = errors.New("there is no answer from Core")
)

// Config is what a Follower works with.
type Config struct {
	Options
	Network chain.Network
	// Journal has the last tip that the data folder's runs published, and the blocks under it.
	Journal *journal.Journal
	Judge   *insync.Judge
	Log     *slog.Logger
	Metrics prometheus.Registerer // may be nil
}

// Follower implements source.Source.
type Follower struct {
	cfg      Config
	host     string // Core's
	live     reader // for Run
	history  reader
	patience time.Duration
	hints    hints
	metrics  metrics
	download *insync.Download
	status   atomic.Pointer[corerpc.Status] // the last that was read

	// Only Run's goroutine uses these.
	work      work
	startup   startup
	complaint rate.Sometimes

	// mu is the writer lock. It comes before the sink's, and is never held while Core is asked.
	// Run's goroutine alone changes tip and pool, so it reads them without.
	mu         sync.Mutex
	sink       source.Sink
	tip        chain.BlockRef
	pool       mempool.Mirror
	fault      error
	progressed time.Time // when Run last got somewhere
}

// Open waits for a Core that is unreachable or starting, or in a new folder syncing, and fails for one
// that can never be followed as things are. The caller must Close the follower.
func Open(ctx context.Context, cfg Config) (*Follower, error) {
	f, err := newFollower(cfg)
	if err != nil {
		return nil, err
	}
	for {
		err := f.meet(ctx)
		if err == nil {
			s := f.status.Load()
			f.download = insync.NewDownload(s.Chain.Blocks, time.Unix(s.Chain.Time, 0), time.Now, nil)
			return f, nil
		}
		if !refused(err) && ctx.Err() == nil {
			f.complaint.Do(func() { cfg.Log.Warn("waiting for Bitcoin Core", "cause", err) })
			if err = sleep(ctx, cfg.Poll); err == nil {
				continue
			}
		}
		f.Close()
		return nil, fmt.Errorf("--core-rpc: %w", err)
	}
}

func newFollower(cfg Config) (*Follower, error) {
	client, err := cfg.client()
	if err != nil {
		return nil, err
	}
	return &Follower{
		cfg: cfg, host: client.URL.Hostname(), patience: cfg.Poll + patience, hints: hints{ready: make(chan struct{}, 1)},
		live: reader{corerpc.New(client, livePlaces)}, history: reader{corerpc.New(client, historyPlaces)},
		complaint: rate.Sometimes{Interval: complaintInterval}, metrics: newMetrics(cfg.Metrics),
		sink: source.Discard{}, pool: mempool.NewMirror(), fault: errCatchingUp,
	}, nil
}

// refused reports whether only the operator can mend an error.
func refused(err error) bool {
	_, is := errors.AsType[corerpc.Refusal](err)
	return is
}

// Close ends the connections to Core. Run must have returned.
func (f *Follower) Close() {
	f.live.Close()
	f.history.Close()
}

// Download says whether the blocks that are being published are those of an initial download.
func (f *Follower) Download() *insync.Download { return f.download }

// Run follows Core until ctx ends. It retries whatever fails.
func (f *Follower) Run(ctx context.Context) {
	var listening sync.WaitGroup
	defer listening.Wait()
	listening.Go(func() { f.listen(ctx) })

	poll := time.NewTicker(f.cfg.Poll)
	defer poll.Stop()
	f.work.relist = true
	for polled := true; ctx.Err() == nil; {
		hinted := f.hints.ready
		switch err := f.round(ctx, polled); {
		case ctx.Err() != nil:
		case errors.Is(err, corerpc.ErrMoved):
			f.work.relist = true // for what the round had taken on
			_ = sleep(ctx, movedPause)
			f.hints.rouse()
		case err != nil:
			f.work.relist, hinted = true, nil // retries go at the pace of polls
			f.fail(err)
		case f.pending() > 0 || f.work.load == fetched:
			f.hints.rouse()
		}
		select {
		case <-ctx.Done():
		case <-poll.C:
			polled = true
		case <-hinted:
			polled = false
		}
	}
}

// round follows the chain to its end, and the mempool by one batch. So no block waits for more.
func (f *Follower) round(ctx context.Context, polled bool) error {
	status, err := f.readStatus(ctx)
	if err != nil {
		return err
	}
	f.notice(status, time.Now())
	if status.Tip() != f.tip {
		if err := f.checkNotBehind(ctx, status); err != nil {
			return err
		}
		f.work.relist = true
		if err := f.followChain(ctx, status); err != nil {
			return err
		}
	}
	if err := f.followMempool(ctx, status.Mempool, polled); err != nil {
		return err
	}
	if hadFault := f.setFault(nil); hadFault {
		f.complaint = rate.Sometimes{Interval: complaintInterval}
		f.cfg.Log.Info("following Bitcoin Core", "version", status.Network.Version, "height", f.tip.Height)
	}
	return nil
}

// fail takes any failure for a restart of Core, which it may be.
func (f *Follower) fail(err error) {
	f.setFault(err)
	f.restarted()
	f.cfg.Judge.Fail(err)
	if errors.Is(err, errBehind) {
		f.complaint.Do(func() { f.cfg.Log.Warn("waiting for Bitcoin Core", "cause", err) })
		return
	}
	f.metrics.failures.Inc()
	f.complaint.Do(func() { f.cfg.Log.Error("cannot follow Bitcoin Core; retrying", "cause", err) })
}

func (f *Follower) setFault(err error) (hadFault bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	hadFault, f.fault, f.progressed = f.fault != nil, err, time.Now()
	return hadFault
}

// Ready implements source.Source.
func (f *Follower) Ready() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.fault == nil && time.Since(f.progressed) > f.patience {
		return errSilent
	}
	return f.fault
}

// Attach implements source.Source.
func (f *Follower) Attach(sink source.Sink) source.Snapshot {
	f.mu.Lock()
	f.sink = sink
	tip, pool := f.tip, f.pool.Snapshot()
	f.mu.Unlock()
	return source.Snapshot{Tip: tip, Mempool: pool.Entered()}
}

// Tip returns the last block that was offered.
func (f *Follower) Tip() chain.BlockRef {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.tip
}

// change is the only way in which tip and pool change. All that apply needs has been fetched, so it cannot fail.
func (f *Follower) change(apply func() source.Step) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if step := apply(); len(step) > 0 {
		if f.fault != nil {
			f.fault = errCatchingUp // gateways ask about a step as soon as they read it
		}
		f.download.Step(step)
		f.sink.Offer(step)
		f.progressed = time.Now()
	}
}

// pace waits while the sink is behind.
func (f *Follower) pace(ctx context.Context) error {
	f.mu.Lock()
	sink := f.sink
	f.mu.Unlock()
	return sink.Pace(ctx)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}
