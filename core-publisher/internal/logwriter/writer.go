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
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/time/rate"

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
	// behindPoll is how often a node that is behind the published tip is looked at, and
	// complaintInterval how often that is logged.
	behindPoll        = 250 * time.Millisecond
	complaintInterval = 30 * time.Second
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
	// Reorged, unless it is nil, is told the heights of each whole reorg, in however many parts it is
	// published. It must not block.
	Reorged func(from, fork, to uint32)
	// NodeID stamps the events that taps get.
	NodeID record.NodeID
	// Name is the publisher's, for metrics.
	Name string
}

// Head is how far the current run has got.
type Head struct {
	record.Point
	FirstTip chain.BlockRef
	// Previous is the run before this one, or 0.
	Previous record.Instance
	Standing *record.Standing
}

// Writer is the log's only writer.
type Writer struct {
	cfg     Config
	meter   *bus.Meter
	started time.Time
	pause   time.Duration         // between runs
	head    atomic.Pointer[Head]  // nil between runs
	stalled atomic.Pointer[error] // why the last run could not begin, or ended
	flushes chan chan<- record.Position
	mempool mempool
	first   *run // nil if the node was behind
}

// Start begins the first run, or leaves that to Run if the node is behind what was published. From
// then on, every step of the source reaches the log.
func Start(ctx context.Context, cfg Config) (*Writer, error) {
	cfg.Notices = cmp.Or(cfg.Notices, NewNotices())
	w := &Writer{
		cfg: cfg, meter: cfg.Conn.NewMeter(cfg.Metrics, bus.Publisher), started: time.Now(), pause: restartWait,
		flushes: make(chan chan<- record.Position),
	}
	w.stalled.Store(new(errors.New(record.Starting)))
	promauto.With(cfg.Metrics).NewGaugeFunc(prometheus.GaugeOpts{
		Name: "satcast_in_sync", Help: "1 while the log says that the source's chain and mempool are complete.",
	}, func() float64 { return bus.Indicator(w.Ready()) })
	first, err := w.begin(ctx)
	if errors.Is(err, errNodeBehind) {
		w.stalled.Store(&err)
		return w, nil
	}
	w.first = first
	return w, err
}

// Head returns the end of the newest record.
func (w *Writer) Head() (Head, error) {
	if head := w.head.Load(); head != nil {
		return *head, nil
	}
	return Head{}, fmt.Errorf("%w: %w", errNoRun, *w.stalled.Load())
}

// Meter measures the log.
func (w *Writer) Meter() *bus.Meter { return w.meter }

// Ready says why the log is not being written or the source is not in sync, or returns nil.
func (w *Writer) Ready() error {
	head, err := w.Head()
	return cmp.Or(err, head.SyncError())
}

// Flush returns once the log has every step that was offered before the call, with its end.
func (w *Writer) Flush(ctx context.Context) (record.Position, error) {
	if _, err := w.Head(); err != nil {
		return record.Position{}, err
	}
	done := make(chan record.Position, 1)
	for flushes := w.flushes; ; flushes = nil {
		select {
		case flushes <- done:
		case end := <-done:
			return end, nil
		case <-ctx.Done():
			return record.Position{}, ctx.Err()
		}
	}
}

// Run writes until ctx ends.
func (w *Writer) Run(ctx context.Context) {
	r, complaint := w.first, rate.Sometimes{Interval: complaintInterval}
	w.first = nil
	for {
		var err error
		if r == nil {
			r, err = w.begin(ctx)
		}
		if err == nil {
			err = r.write(ctx)
		}
		if r = nil; ctx.Err() != nil {
			return
		}
		w.stalled.Store(&err)
		w.head.Store(nil)
		pause := w.pause
		if errors.Is(err, errNodeBehind) {
			pause = behindPoll
			complaint.Do(func() { w.cfg.Log.Warn("waiting for the node", "cause", err) })
		} else {
			for _, tap := range w.cfg.Taps {
				tap.Lost()
			}
			w.cfg.Log.Error("the log failed; a new run follows", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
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

	heartbeats <-chan time.Time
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
	if r.behind, err = findBacklog(ctx, w.cfg.Source, w.cfg.Journal, tip, snapshot); err != nil {
		return nil, err
	}

	start := record.Position{Instance: record.NewInstance()}
	if r.log, err = w.cfg.Server.CreateLog(ctx, w.cfg.Conn, start.Instance); err != nil {
		return nil, err
	}
	r.at = Head{Point: record.Point{Position: start, Tip: tip, Unsynced: record.Starting}, FirstTip: tip, Previous: w.cfg.Journal.End().Instance}
	entry := record.JournalEntry{Position: start, Previous: &record.Point{Position: w.cfg.Journal.End(), Tip: tip}}
	if err := w.cfg.Journal.Commit(r.at.Point, []record.JournalEntry{entry}); err != nil {
		return nil, fmt.Errorf("journal: %w", err)
	}
	if err := w.cfg.Journal.Seed(ctx, w.cfg.Source, tip); err != nil {
		w.cfg.Log.Warn("cannot note the blocks under the published tip", "error", err)
	}
	w.mempool.begin(start)
	w.head.Store(new(r.at))
	w.meter.Begin(start, w.cfg.Name)
	w.cfg.Log.Info("log started", "instance", uint64(start.Instance), "height", snapshot.Tip.Height)
	return r, nil
}

func (r *run) write(ctx context.Context) error {
	defer r.queue.close()
	r.heartbeats = time.Tick(heartbeatInterval)
	if err := r.behind.replay(ctx, r.cfg.Journal.Backs(r.cfg.Source), func(steps []source.Step) error { return r.publishSteps(ctx, steps) }); err != nil {
		return fmt.Errorf("catching up with the node: %w", err)
	}
	r.behind = backlog{}
	r.cfg.Notices.restate()

	for {
		var err error
		select {
		case <-ctx.Done():
			return nil
		case <-r.heartbeats:
			if r.cfg.Source.Ready() == nil {
				b := r.newBatch()
				b.addHeartbeat()
				err = r.publish(ctx, b)
			}
			err = cmp.Or(err, r.cfg.Journal.SyncAdvance())
		case done := <-r.flushes:
			if err = r.publishWaiting(ctx, r.cfg.Notices.take()); err == nil {
				done <- r.at.Position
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
	b := r.newBatch()
	for _, step := range steps {
		if err := r.addStep(ctx, b, step); err != nil {
			return err
		}
	}
	for _, notice := range notices {
		b.open()
		b.emit(record.StatusEvent(notice))
	}
	r.at.Standing = r.at.Standing.After(notices...)
	return r.publish(ctx, b)
}

// addStep publishes the batch, and starts it afresh, whenever it is full.
func (r *run) addStep(ctx context.Context, b *batch, step source.Step) error {
	verdict := b.end.Unsynced
	err := inParts(ctx, step, func(part source.Step, size int, last bool) error {
		// Nobody may take the chain or the mempool between two parts for complete.
		if b.end.Unsynced = verdict; !last {
			b.end.Unsynced = cmp.Or(verdict, reorging)
		}
		b.addStep(part)
		if b.size += size; b.size < partSize {
			return nil
		}
		select {
		case <-r.heartbeats:
			b.addHeartbeat()
		default:
		}
		err := r.publish(ctx, b)
		*b = *r.newBatch()
		return err
	})
	if reorg := findReorg(step); err == nil && reorg != nil && r.cfg.Reorged != nil {
		r.cfg.Reorged(reorg.Disconnected[0].Height, reorg.Fork.Height, reorg.NewTip.Height)
	}
	return err
}

func (r *run) newBatch() *batch { return &batch{end: r.at.Point, uptime: time.Since(r.started)} }

// publish journals first: after a crash the journal may know more than any client, never less.
func (r *run) publish(ctx context.Context, b *batch) error {
	now := time.Now()
	for _, rec := range b.records {
		rec.Written = now
	}
	var err error
	if len(b.blocks)+len(b.reorgs) > 0 {
		var filling sync.WaitGroup
		filling.Go(func() { b.fill((*source.Block).FillKeys) })
		filling.Go(func() { b.fill((*source.Block).FillRaw) })
		err = r.cfg.Journal.Commit(b.end, b.reorgs, b.blocks...)
		filling.Wait()
	} else if len(b.records) > 0 {
		err = r.cfg.Journal.Advance(b.end.Seq)
	}
	if err != nil {
		return fmt.Errorf("journal: %w", err)
	}
	r.mempool.apply(b.moves, b.end.Seq) // first, so that no reader of the log is ahead of it
	if err := r.log.Append(ctx, b.records); err != nil {
		return fmt.Errorf("writing the log: %w", err)
	}
	if n := len(b.records); n > 0 {
		r.meter.Record(b.records[n-1].Summary())
	}
	r.at.Point = b.end
	r.head.Store(new(r.at))
	r.tell(b.records)
	return nil
}
