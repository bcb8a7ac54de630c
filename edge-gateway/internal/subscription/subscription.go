package subscription

import (
	"context"
	"fmt"
	"iter"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/satcast/satcast/edge-gateway/internal/event"
	"github.com/satcast/satcast/edge-gateway/internal/ring"
	"github.com/satcast/satcast/edge-gateway/internal/router"
	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

var errNoStatus = fmt.Errorf("%w: the status category needs rpc:read", tenant.ErrPermissionDenied)

// Sink is a transport's side of a stream. Its methods are never called concurrently, and may
// block for as long as the client does not read.
type Sink interface {
	// Send may hold an event back until Flush.
	Send(*event.Event) error
	Flush() error
}

// Request is how a stream starts.
type Request struct {
	// Categories is the client's mask.
	Categories uint32
	// SinceSeq hides live firehose events up to it.
	SinceSeq record.Seq
	// From, if set, is where to resume.
	From *eventsv1.Cursor
	// PartialFrom says that the client gave parts of a cursor but no height, which starts no replay.
	PartialFrom bool
	// Tweaks is set if the stream has that category. Otherwise the category is dropped.
	Tweaks *TweakOptions

	// MaxEntries caps the watch-set; 0 is no cap.
	MaxEntries uint64
	// MaxBacklog is how many bytes of control messages may wait before Submit does.
	MaxBacklog int
}

// Subscription is one stream. A transport calls Admit, Open, Attach and Close, in that order.
//
// Its work is done by a pump: a goroutine that runs only while there is some, so that an idle
// stream has none.
type Subscription struct {
	hub       *Hub
	slot      int // in hub.subs, under hub.mu
	transport Transport
	// ctx ends the work. The transport is told through ended, once the quota is back.
	ctx, ended context.Context
	end        context.CancelCauseFunc
	session    *tenant.Session
	req        Request
	workers    sync.WaitGroup // the pump, and a rescan

	// reanchoring is set from when a SetCursor is read until its replay is over, or an Assure until its answer.
	reanchoring atomic.Bool
	// entries is the size of the watch-set, for those who are not the pump.
	entries atomic.Uint64

	mu       sync.Mutex
	sink     Sink // nil before Attach
	pumping  bool
	controls queue

	// The rest belongs to the pump. While there is none, holders of mu may read it.

	place    ring.Place // what has been dealt with; its tip and conditions are exact only where a control applies
	mask     event.Categories
	sinceSeq record.Seq
	resume   *eventsv1.Cursor       // the last cursor sent, or where the stream started
	asked    *eventsv1.Cursor       // where the client last asked to resume; nil if it never has
	opening  iter.Seq[*event.Event] // the replay that Open planned, until it is sent
	reanchor *reanchor              // one that waits for its place
	rescan   *rescan
	ledger   *ledger // nil unless the stream is assured
	rawTx    bool
	// statusKnown says that the client has been told the conditions that stand at its place.
	statusKnown bool

	set     *watchset.Set   // nil until a control needs it
	watcher *router.Watcher // set along with set
	// unknown is the end of a stretch for which the shards have no hits to give. Up to there,
	// every transaction is matched here.
	unknown record.Seq
	scans   scanMemo
	search  txSearch
}

// Bearer returns the token of an Authorization header, or "" if it has none.
func Bearer(header string) string {
	if scheme, token, _ := strings.Cut(header, " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

// Admit checks a token and returns a subscription, which the caller must Close.
func (h *Hub) Admit(ctx context.Context, transport Transport, token string) (*Subscription, error) {
	s := &Subscription{hub: h, transport: transport}
	if err := s.admit(ctx, token); err != nil {
		s.end(err)
		h.metrics.countRefusal(err)
		return nil, err
	}
	return s, nil
}

func (s *Subscription) admit(ctx context.Context, token string) (err error) {
	s.ctx, s.end = context.WithCancelCause(ctx)
	if s.session, err = s.hub.cfg.Tenants.Admit(ctx, token, s.end); err != nil {
		return err
	}
	// A client that hears of the end may add its watches on another gateway at once, so its units
	// must be free by then. Close waits for this.
	var tell context.CancelCauseFunc
	s.ended, tell = context.WithCancelCause(context.Background())
	context.AfterFunc(s.ctx, func() {
		s.session.Close()
		tell(context.Cause(s.ctx))
	})
	if err := s.hub.join(s); err != nil {
		s.end(err)
		<-s.ended.Done()
		return err
	}
	return nil
}

// Context ends when the stream must, and its cause says why.
func (s *Subscription) Context() context.Context { return s.ended }

// End ends the stream. The first cause stands.
func (s *Subscription) End(cause error) { s.end(cause) }

// Open takes the stream's place in the log and plans its replay. It returns that place's cursor.
// An error ends the stream.
func (s *Subscription) Open(req Request) (*eventsv1.Cursor, error) {
	head, err := s.open(req)
	if err != nil {
		s.end(err)
		return nil, context.Cause(s.ctx)
	}
	return head, nil
}

func (s *Subscription) open(req Request) (*eventsv1.Cursor, error) {
	if event.Requested(req.Categories)&event.Status != 0 && !s.session.CanReadStatus() {
		return nil, errNoStatus
	}
	if err := s.hub.logReached(); err != nil {
		return nil, err
	}
	if req.Tweaks != nil && !s.hub.chain.Load().tweakIndex {
		return nil, ErrNoTweakIndex
	}
	s.req, s.sinceSeq, s.place = req, req.SinceSeq, s.hub.ring.Head().Place
	s.setCategories(req.Categories)
	s.resume = s.place.Cursor()
	if req.From == nil {
		return s.resume, nil
	}

	var err error
	if s.place, err = s.hub.history.Reach(s.ctx, req.From, s.place); err != nil {
		return nil, err
	}
	plan, err := s.hub.history.Plan(s.ctx, req.From, s.place.Point)
	if err != nil {
		return nil, err
	}
	if req.Tweaks != nil {
		if err := s.checkIndex(); err != nil {
			return nil, err
		}
	}
	s.resume, s.asked, s.opening = req.From, req.From, s.replay(plan, s.mask)
	return s.place.Cursor(), nil
}

// Attach starts delivery. Replayed, if set, is called once the replay, if any, has been flushed.
func (s *Subscription) Attach(sink Sink, replayed func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sink, s.pumping = sink, true
	s.hub.metrics.streams.WithLabelValues(string(s.transport)).Inc()
	s.workers.Go(func() {
		if err := s.sendOpening(); err != nil {
			s.end(err)
			return
		}
		if replayed != nil {
			replayed()
		}
		s.sendStanding()
		s.pump()
	})
}

// Close ends the stream, waits for its goroutines and releases its watches. The transport must
// first make a blocked Sink return.
func (s *Subscription) Close() {
	s.end(context.Canceled)
	s.mu.Lock()
	s.pumping = true // a wake that saw the stream alive has now started its pump
	s.mu.Unlock()
	s.workers.Wait()
	s.hub.leave(s)
	if s.watcher != nil {
		s.watcher.Close()
		s.set.Wipe()
	}
	s.dropControls()
	<-s.ended.Done()

	m, cause := s.hub.metrics, context.Cause(s.ctx)
	if s.sink == nil {
		m.countRefusal(cause)
		return
	}
	m.watches.Sub(float64(s.entries.Load()))
	m.streams.WithLabelValues(string(s.transport)).Dec()
	m.ended.WithLabelValues(streamReason(cause)).Inc()
}

// setCategories drops what this stream cannot be given, rather than refuse the rest.
func (s *Subscription) setCategories(mask uint32) {
	if s.mask = event.Requested(mask); s.req.Tweaks == nil {
		s.mask &^= event.Tweaks
	}
	if !s.session.CanReadStatus() {
		s.mask &^= event.Status
	}
	s.statusKnown = s.statusKnown && s.mask&event.Status != 0
}

// sendStanding tells a stream that has just begun to get status events, or has missed some, the
// conditions that stand. Its place must be exact.
func (s *Subscription) sendStanding() {
	if s.statusKnown || s.mask&event.Status == 0 {
		return
	}
	s.statusKnown = true
	for _, status := range s.place.Standing.Raised() {
		s.emit(record.StatusEvent(status))
	}
}

func (s *Subscription) send(e *event.Event) {
	if e.Msg.GetStatus() != nil && !s.session.CanReadStatus() {
		s.end(errNoStatus) // a reload has taken it, and the client must not think that all is well
	}
	if s.ctx.Err() != nil {
		return // whatever failed, nothing may follow it
	}
	if err := s.sink.Send(e); err != nil {
		s.end(err)
	}
	if e.Msg.Cursor != nil {
		s.resume = e.Msg.Cursor
	}
}

// emit sends a message of the gateway's own.
func (s *Subscription) emit(msg *eventsv1.NodeEvent) {
	s.hub.metrics.countAnswer(msg)
	s.send(s.hub.cfg.Stamper.Synthetic(msg))
}

// flush is also due before anything that may take long, so that events do not wait behind it.
func (s *Subscription) flush() {
	if err := s.sink.Flush(); err != nil {
		s.end(err)
	}
}
