package client

import (
	"context"
	"fmt"
	"sync"
	"time"

	"google.golang.org/grpc"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// watchSet is what a Watch or an Assured shares between its callers and the goroutine that reads it.
type watchSet struct {
	// mu also guards the owner's shared fields. It is never held while waiting, nor while the
	// caller's code runs.
	mu sync.Mutex
	mirror
	// wake holds at most one signal, which stands for any number.
	wake chan struct{}
}

func newWatchSet() *watchSet { return &watchSet{mirror: newMirror(), wake: make(chan struct{}, 1)} }

func (w *watchSet) locked(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

// edit is locked for a change that the reader has to act on.
func (w *watchSet) edit(do func()) {
	w.locked(do)
	w.signal()
}

func (w *watchSet) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// session is a Watch call. It has one control in flight at a time, so every answer belongs to that
// one. Whenever it waits, it passes the events that come to handle.
type session struct {
	*link
	set     *watchSet
	handle  func(Event) error
	request uint64
}

// start opens the call and sets its options.
func (s *session) start(categories, shown Categories, rawTx bool) error {
	if err := s.open(shown, func(ctx context.Context, rpc pb.NodeEventStreamClient) (grpc.ClientStream, error) {
		return rpc.Watch(ctx)
	}); err != nil {
		return err
	}
	if s.server.Version == "" {
		return fmt.Errorf("%w: it is not satcast, so it does not acknowledge watches", ErrIncompatible)
	}
	if s.client.cfg.FreshToken != nil {
		s.workers.Go(s.renewTokens)
	}
	err := s.send(&pb.SubscribeControl{Msg: &pb.SubscribeControl_SetCategories{SetCategories: &pb.SetCategories{Categories: uint32(categories)}}})
	if err != nil || !rawTx {
		return err
	}
	return s.send(&pb.SubscribeControl{Msg: &pb.SubscribeControl_SetWatchOptions{SetWatchOptions: &pb.SetWatchOptions{IncludeRawTx: true}}})
}

// wait handles events until wake or timeout comes.
func (s *session) wait(wake <-chan struct{}, timeout <-chan time.Time) error {
	for {
		event, err := s.next(wake, timeout)
		if event == nil {
			return err
		}
		if err := s.handle(event); err != nil {
			return err
		}
	}
}

// call sends a control, and returns at its Ack, before any event that follows that.
func (s *session) call(control *pb.SubscribeControl) (*Refusal, error) {
	s.request++
	control.RequestId = s.request
	if err := s.send(control); err != nil {
		return nil, err
	}
	var result *pb.NodeEvent
	for {
		event, err := s.next(nil, nil)
		if err != nil {
			return nil, err
		}
		if ack := event.Proto().GetAck(); ack.GetRequestId() == s.request {
			if a, ok := event.(*answer); ok && a.unplaced != nil {
				err = s.handle(a.unplaced)
			}
			return refusalOf(ack, result), err
		}
		if _, ok := event.(*answer); ok {
			result = event.Proto()
		}
		if err := s.handle(event); err != nil {
			return nil, err
		}
	}
}

// insist calls with what build returns, and again while the server is busy, up to budget times in
// all, or with 0 for ever. It stops early if build returns nil.
func (s *session) insist(budget int, build func() *pb.SubscribeControl) (*Refusal, error) {
	waits := s.client.newBackoff()
	for tries := 1; ; tries++ {
		control := build()
		if control == nil {
			return nil, nil
		}
		refusal, err := s.call(control)
		if !refusal.busy() || tries == budget {
			return refusal, err
		}
		if err := s.wait(nil, time.After(max(refusal.retryAfter, waits.NextBackOff()))); err != nil {
			return nil, err
		}
	}
}

// apply carries out a planned chunk, as the mirror stands at each try. It returns the chunk as it
// was applied, which may be empty, or else a refusal of what the caller still wanted.
func (s *session) apply(planned chunk) (chunk, *Refusal, error) {
	var c chunk
	refusal, err := s.insist(s.client.cfg.MaxThrottled, func() *pb.SubscribeControl {
		s.set.locked(func() { c = s.set.current(planned) })
		switch {
		case len(c.entries) == 0:
			return nil
		case c.remove:
			return removeControl(c.entries)
		}
		return addControl(c.entries, nil)
	})
	if err != nil {
		return chunk{}, nil, err
	}
	s.set.mu.Lock()
	defer s.set.mu.Unlock()
	switch {
	case refusal == nil:
		s.set.applied(c)
		return c, nil, nil
	case c.remove:
		return chunk{}, nil, passing{refusal} // a new stream will not have them
	}
	if refusal.Items = each(s.set.refused(c), (*entry).public); len(refusal.Items) == 0 {
		refusal = nil
	}
	s.set.signal() // there may be a window to fall back to
	return chunk{}, refusal, nil
}
