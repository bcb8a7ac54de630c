// Package logwriter turns a source's steps into the log.
//
// It works in runs. Each has a new instance id and an empty log, and begins with whatever
// separates the last tip that was published from the source's. So a restart, a failed write and
// an overflowing queue all heal the same way, and every open stream hears of it.
package logwriter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/satcast/satcast/core-publisher/internal/journal"
	"github.com/satcast/satcast/core-publisher/internal/source"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

const (
	heartbeatInterval = time.Second
	// restartWait keeps a lasting fault, such as a full disk, from filling the journal with runs.
	restartWait = 5 * time.Second
)

var errNoRun = errors.New("the log has not started")

// Config is what a Writer works with.
type Config struct {
	Source  source.Source
	Journal *journal.Journal
	Server  *bus.Server
	Conn    *bus.Conn
	Log     *slog.Logger
	Metrics prometheus.Registerer // may be nil

	Notices *Notices // may be nil
	Taps    []Tap
	// NodeID stamps the events that taps get.
	NodeID record.NodeID
}

// Head is how far the current run has got.
type Head struct {
	record.Point
	FirstTip chain.BlockRef
	Standing *record.Standing
}

// Writer is the log's only writer.
type Writer struct {
	cfg     Config
	meter   *bus.Meter
	started time.Time
	pause   time.Duration        // between runs
	head    atomic.Pointer[Head] // nil between runs
	mempool mempool
	first   *run
}

// Start begins the first run. From then on, every step of the source reaches the log.
func Start(ctx context.Context, cfg Config) (*Writer, error) {
	cfg.Notices = cmp.Or(cfg.Notices, NewNotices())
	w := &Writer{cfg: cfg, meter: cfg.Conn.NewMeter(cfg.Metrics, bus.Publisher), started: time.Now(), pause: restartWait}
	var err error
	w.first, err = w.begin(ctx)
	return w, err
}

// Head returns the end of the newest record.
func (w *Writer) Head() (Head, error) {
	if head := w.head.Load(); head != nil {
		return *head, nil
	}
	return Head{}, errNoRun
}

// Run writes until ctx ends.
func (w *Writer) Run(ctx context.Context) {
	r := w.first
	w.first = nil
	err := r.write(ctx)
	for ctx.Err() == nil {
		w.head.Store(nil)
		for _, tap := range w.cfg.Taps {
			tap.Lost()
		}
		w.cfg.Log.Error("the log failed; a new run follows", "error", err)
		select {
		case <-ctx.Done():
			return
		case <-time.After(w.pause):
		}
		if r, err = w.begin(ctx); err == nil {
			err = r.write(ctx)
		}
	}
}

// run is one instance of the log.
type run struct {
	*Writer
	log    *bus.LogWriter
	queue  *queue
	at     Head
	behind backlog
}

func (w *Writer) begin(ctx context.Context) (_ *run, err error) {
	r := &run{Writer: w, queue: newQueue()}
	defer func() {
		if err != nil {
			r.queue.close()
		}
	}()
	snapshot := w.cfg.Source.Attach(r.queue)
	tip, found, err := w.cfg.Journal.Tip()
	if err != nil {
		return nil, fmt.Errorf("journal: %w", err)
	}
	if !found {
		tip = snapshot.Tip
	}
	if r.behind, err = findBacklog(ctx, w.cfg.Source, tip, snapshot); err != nil {
		return nil, err
	}

	start := record.Position{Instance: record.Instance(rand.Uint64N(math.MaxUint64) + 1)}
	if r.log, err = w.cfg.Server.CreateLog(ctx, w.cfg.Conn, start.Instance); err != nil {
		return nil, err
	}
	if err := w.cfg.Journal.Commit(tip, []record.JournalEntry{{Position: start}}); err != nil {
		return nil, fmt.Errorf("journal: %w", err)
	}
	r.at = Head{Point: record.Point{Position: start, Tip: tip}, FirstTip: tip}
	w.mempool.begin(start)
	w.head.Store(new(r.at))
	w.meter.Begin(start)
	w.cfg.Log.Info("log started", "instance", uint64(start.Instance), "height", snapshot.Tip.Height)
	return r, nil
}

func (r *run) write(ctx context.Context) error {
	defer r.queue.close()
	if err := r.behind.replay(ctx, r.cfg.Source, func(steps []source.Step) error { return r.publishSteps(ctx, steps) }); err != nil {
		return fmt.Errorf("catching up with the node: %w", err)
	}
	r.behind = backlog{}
	r.cfg.Notices.restate()

	heartbeat := time.NewTicker(heartbeatInterval)
	defer heartbeat.Stop()
	for {
		var err error
		select {
		case <-ctx.Done():
			return nil
		case <-heartbeat.C:
			if r.cfg.Source.Ready() == nil {
				b := batch{end: r.at.Point}
				b.addHeartbeat(time.Since(r.started))
				err = r.publish(ctx, &b)
			}
		case <-r.queue.ready:
			err = r.publishWaiting(ctx, nil)
		case <-r.cfg.Notices.ready:
			err = r.publishWaiting(ctx, r.cfg.Notices.take())
		}
		if err != nil {
			return err
		}
	}
}

// publishWaiting puts the queued steps before the notices, which may be about them.
func (r *run) publishWaiting(ctx context.Context, notices []*eventsv1.StatusEvent) error {
	steps, err := r.queue.take()
	if err != nil {
		return err
	}
	return r.publishSteps(ctx, steps, notices...)
}

func (r *run) publishSteps(ctx context.Context, steps []source.Step, notices ...*eventsv1.StatusEvent) error {
	b := batch{end: r.at.Point}
	for _, step := range steps {
		b.addStep(step)
	}
	for _, notice := range notices {
		b.open()
		b.emit(record.StatusEvent(notice))
	}
	r.at.Standing = r.at.Standing.After(notices...)
	return r.publish(ctx, &b)
}

// publish journals first: after a crash the journal may know more than any client, never less.
func (r *run) publish(ctx context.Context, b *batch) error {
	now := time.Now()
	for _, rec := range b.records {
		rec.Written = now
	}
	if b.end.Tip != r.at.Tip || len(b.reorgs) > 0 {
		if err := r.cfg.Journal.Commit(b.end.Tip, b.reorgs); err != nil {
			return fmt.Errorf("journal: %w", err)
		}
	}
	r.mempool.apply(b.moves, b.end.Seq) // first, so that no reader of the log is ahead of it
	if err := r.log.Append(ctx, b.records); err != nil {
		return fmt.Errorf("writing the log: %w", err)
	}
	if n := len(b.records); n > 0 {
		r.meter.Record(b.records[n-1])
	}
	r.at.Point = b.end
	r.head.Store(new(r.at))
	r.tell(b.records)
	return nil
}
