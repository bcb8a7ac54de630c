package stream

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/satcast/satcast/edge-gateway/internal/event"
	"github.com/satcast/satcast/edge-gateway/internal/tweaks"
	"github.com/satcast/satcast/internal/limit"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// Request is how a stream starts.
type Request struct {
	// Categories is the client's mask.
	Categories uint32
	// SparseHeartbeats leaves out four of every five after the first.
	SparseHeartbeats bool
	// SinceSeq hides live firehose events up to it.
	SinceSeq record.Seq
	// From, if set, is where to resume.
	From *eventsv1.Cursor
	// PartialFrom says that the client gave parts of a cursor but no height, which starts no replay.
	PartialFrom bool
	// Tweaks is set if the stream has that category. Otherwise the category is dropped.
	Tweaks *tweaks.Options

	// MaxEntries caps the watch-set; 0 is no cap.
	MaxEntries uint64
	// MaxBacklog is how many bytes of control messages may wait before Submit does.
	MaxBacklog int
	// Conn is the local address of the connection, as package limit names it. It may be nil.
	Conn net.Addr
}

// Stream is one client's. A transport calls Admit, Open, Attach and Close, in that order.
//
// Its work is done by a pump: a job of the scheduler's that runs only while there is some, so that
// an idle stream has no goroutine.
type Stream struct {
	// heeds says which news the dispatcher must look at the stream for: event categories, or anyPoke.
	heeds     atomic.Uint64
	engine    *Engine
	slot      int // in the roster, under its lock
	transport Transport
	life      life
	workers   sync.WaitGroup // the pump, and a rescan
	// entries is the size of the watch-set, for those who are not the pump.
	entries    atomic.Uint64
	maxEntries uint64
	writes     Writes
	slack      limit.Slack
	task       atomic.Uint32 // a Wait: what the pump is doing

	mu       sync.Mutex
	pumping  bool
	controls queue
	arrears  arrears // of the pump, while there is one

	// The rest belongs to the pump. While there is none, holders of mu may read it.

	// read is how far the log has been dealt with, and place the last place there of which the stream
	// knows the tip. They differ only while it passes evicted records that it had no use for, and never
	// where a control applies.
	read     record.Offset
	place    record.Place
	out      outbox
	firehose firehose
	cursors  cursors
	watches  *watches // nil until a control needs them, since most firehose streams never do
}

// Context ends when the stream must, and its cause says why.
func (s *Stream) Context() context.Context { return s.life.over }

// AfterEnd runs f in a goroutine of its own once Context has ended. It may be called once, and the caller waits for f.
func (s *Stream) AfterEnd(f func()) { s.life.isOver.then(f) }

// End ends the stream. The first cause stands.
func (s *Stream) End(cause error) { s.life.end(cause) }

// Open takes the stream's place in the log and plans its replay. It returns that place's cursor.
// An error ends the stream.
func (s *Stream) Open(req Request) (*eventsv1.Cursor, error) {
	if err := s.open(req); err != nil {
		s.End(err)
		return nil, s.life.cause()
	}
	return s.place.Cursor(), nil
}

func (s *Stream) open(req Request) error {
	e := s.engine
	if event.Requested(req.Categories)&event.Status != 0 && !s.life.session.CanReadStatus() {
		return errNoStatus
	}
	if err := e.logReached(); err != nil {
		return err
	}
	if req.Tweaks != nil {
		if !e.view.Network().TweakIndex {
			return tweaks.ErrNoIndex
		}
		s.firehose.tweaks = &tweaks.Feed{Options: *req.Tweaks, View: e.view, Curve: e.cfg.Curve, Flush: s.out.flush}
	}
	s.maxEntries, s.controls.limit, s.cursors.partial = req.MaxEntries, req.MaxBacklog, req.PartialFrom
	s.slack.Open(req.Conn, s.life.memory)
	s.firehose.sinceSeq, s.firehose.sparse = req.SinceSeq, req.SparseHeartbeats
	s.firehose.setCategories(req.Categories)
	s.place = e.ring.Head().Place
	s.read, s.out.resume = s.place.Offset(), s.place.Cursor()
	if req.From == nil {
		return nil
	}
	return s.planOpening(req.From)
}

func (s *Stream) planOpening(from *eventsv1.Cursor) error {
	ctx, view := s.life.ctx, s.engine.view
	place, err := view.Reach(ctx, from, s.place)
	if err != nil {
		return err
	}
	plan, err := view.Plan(ctx, from, place.Point)
	if err == nil && s.firehose.tweaks != nil {
		err = s.firehose.tweaks.CheckIndex(ctx, place.Tip)
	}
	s.place, s.read, s.out.resume = place, place.Offset(), from
	s.cursors.asked, s.cursors.opening = from, &replay{from, place, plan, s.firehose.mask}
	return err
}

// Attach starts delivery. Replayed, if set, is called once the replay, if any, has been flushed.
func (s *Stream) Attach(sink Sink, replayed func()) {
	s.debug("stream opened")
	s.mu.Lock()
	defer s.mu.Unlock()
	s.out.sink, s.pumping, s.arrears = sink, true, arrears{s.read, time.Now()}
	s.engine.metrics.streams.WithLabelValues(string(s.transport)).Inc()
	s.workers.Add(1)
	s.life.client.Go(func() {
		s.sendOpening()
		if replayed != nil && !s.life.ended() {
			replayed()
		}
		s.firehose.tellStanding(s.place)
		s.pump()
	})
}

func (s *Stream) sendOpening() {
	if s.cursors.opening == nil {
		return
	}
	defer s.doing(ForHistory)()
	if err := s.firehose.replay(s.cursors.opening, s.out.send); err != nil {
		s.fail(err)
	}
	s.cursors.opening = nil
	s.out.flush()
}

// Close ends the stream, waits for its goroutines and releases its watches. The transport must
// first make a blocked Sink return.
func (s *Stream) Close() { s.CloseBuffered().Close() }

// AwaitKernel comes after CloseBuffered, and returns once the kernel holds no more than it may for any connection.
func (s *Stream) AwaitKernel() { s.slack.AwaitSent() }

// CloseBuffered is Close for a transport that may still hold the last events, or that keeps its connection. Its buffers
// and the kernel's stay in the budget until it closes the result.
func (s *Stream) CloseBuffered() *limit.Account {
	s.End(context.Canceled)
	s.mu.Lock()
	s.pumping = true // a wake that saw the stream alive has now started its pump
	s.mu.Unlock()
	s.workers.Wait()
	s.engine.streams.leave(s)
	if s.watches != nil {
		s.watches.close()
	}
	s.dropControls()
	buffers := s.life.memory.CloseBut(streamBytes + stalledBytes + s.slack.Settle())
	s.life.finish(context.Canceled)

	if m := s.engine.metrics; s.out.sink == nil {
		m.countRefusal(s.life.cause())
	} else {
		m.streams.WithLabelValues(string(s.transport)).Dec()
		m.ended.WithLabelValues(streamReason(s.life.cause())).Inc()
	}
	return buffers
}
