package stream

import (
	"sync"
	"time"

	"github.com/satcast/satcast/edge-gateway/internal/event"
	"github.com/satcast/satcast/edge-gateway/internal/ring"
	"github.com/satcast/satcast/edge-gateway/internal/tweaks"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// firehose sends a client the events of its categories, which owe nothing to its watches.
type firehose struct {
	out  *outbox
	mask event.Categories
	// sparse says that the client wants few heartbeats, and hasBeat that it has had its first.
	sparse, hasBeat bool
	// sinceSeq hides the live events up to it.
	sinceSeq record.Seq
	tweaks   *tweaks.Feed // nil unless the stream was opened with that category
	// standingTold says that the client knows the conditions that stand at its place.
	standingTold bool
}

// setCategories drops what this stream cannot be given, rather than refuse the rest.
func (f *firehose) setCategories(mask uint32) {
	f.mask = event.Requested(mask)
	if f.tweaks == nil {
		f.mask &^= event.Tweaks
	}
	if !f.out.life.session.CanReadStatus() {
		f.mask &^= event.Status
	}
	f.standingTold = f.standingTold && f.mask&event.Status != 0
}

// live returns the categories of the live events that are sent.
func (f *firehose) live() event.Categories {
	if f.sparse && f.hasBeat && f.mask&event.Heartbeat != 0 {
		return f.mask&^event.Heartbeat | event.SparseHeartbeat
	}
	return f.mask
}

// interest returns the categories of the records that deliver must be given.
func (f *firehose) interest() event.Categories {
	switch {
	case f.mask&event.Tweaks == 0:
		return f.live()
	case f.tweaks.Mempool:
		return f.live() | event.Chain | event.Mempool
	}
	return f.live() | event.Chain
}

// deliver sends a live event, and then its tweaks, if the client wants them.
func (f *firehose) deliver(item *ring.Item) error {
	if item.Seq <= f.sinceSeq {
		return nil
	}
	if item.Category&f.live() != 0 {
		f.hasBeat = f.hasBeat || item.Category&event.Heartbeat != 0
		f.out.send(item.Event)
	}
	if f.mask&event.Tweaks == 0 {
		return nil
	}
	msg, err := f.tweaks.After(f.out.life.ctx, item)
	if msg != nil {
		f.out.emit(msg)
	}
	return err
}

// tellStanding sends the conditions that stand to a client that has just begun to get status events,
// or has missed some.
func (f *firehose) tellStanding(at record.Place) {
	if f.standingTold || f.mask&event.Status == 0 {
		return
	}
	f.standingTold = true
	for _, status := range at.Standing.Raised() {
		f.out.emit(record.StatusEvent(status))
	}
}

// skip gives up the events between an offset, in one run of the publisher, and a place. If announce is
// set it says so with Lagged.
func (f *firehose) skip(from record.Offset, run record.Instance, to record.Place, announce bool) {
	dropped, reason := to.Seq-min(from.Seq, to.Seq), lagSlow
	if to.Instance != run {
		f.sinceSeq, dropped, reason = 0, to.Seq, lagNewRun
	} else if to.Era != from.Era {
		reason = lagGap
	}
	if reason == lagSlow {
		f.out.totals.lagged.Add(1)
	}
	if announce {
		f.out.send(f.lagged(reason, dropped))
	}
	f.standingTold = false
	f.tellStanding(to)
}

func (f *firehose) lagged(reason lagReason, dropped record.Seq) *event.Event {
	f.out.engine.metrics.lagged.WithLabelValues(string(reason)).Inc()
	return f.out.stamp(&eventsv1.NodeEvent{Cursor: f.out.resume, Body: &eventsv1.NodeEvent_Lagged{
		Lagged: &eventsv1.Lagged{DroppedCount: uint64(max(dropped, 1)), ResumeCursor: f.out.resume},
	}})
}

// busyHeartbeat is how often a stream that is busy repeats the log's heartbeat.
const busyHeartbeat = time.Second

// whileBusy runs work that may take long, and that sends nothing. The stream's own heartbeats wait behind
// it, so it repeats the newest meanwhile. Otherwise the client would reconnect, and the work start again.
func (f *firehose) whileBusy(work func()) {
	if f.mask&event.Heartbeat == 0 {
		work()
		return
	}
	var sending sync.Mutex // lends the outbox to the timer
	var timer *time.Timer
	done := false
	sending.Lock()
	timer = time.AfterFunc(busyHeartbeat, func() {
		sending.Lock()
		defer sending.Unlock()
		if done {
			return
		}
		f.beat()
		timer.Reset(busyHeartbeat)
	})
	sending.Unlock()
	work()
	sending.Lock()
	defer sending.Unlock()
	done = true
	timer.Stop()
}

// beat repeats the log's heartbeat for a client that wants those, and flushes.
func (f *firehose) beat() {
	if f.mask&event.Heartbeat != 0 {
		beat := &eventsv1.Heartbeat{UptimeNs: f.out.engine.heartbeat.Load().GetUptimeNs()}
		f.out.send(f.out.stamp(&eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_Heartbeat{Heartbeat: beat}}))
	}
	f.out.flush()
}
