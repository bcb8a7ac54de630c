package probe

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coder/websocket"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/internal/chain"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

var errTimeout = errors.New("timed out")

// Stream is an open stream. It reads only when asked to, so a test stalls it by not asking.
// It passes over heartbeats, except in Heartbeat. One goroutine at a time may use it.
type Stream struct {
	Client
	conn     conn
	cancel   context.CancelFunc
	timedOut atomic.Bool

	rules     rules
	cursor    *pb.Cursor
	requestID uint64
}

// Close drops the connection.
func (s *Stream) Close() {
	s.cancel()
	s.conn.close()
}

// Cursor returns the last cursor delivered, as this client would store it.
func (s *Stream) Cursor() *pb.Cursor { return s.cursor }

// LastEventID returns what a browser would present to resume an SSE stream.
func (s *Stream) LastEventID() string { return s.conn.(*sseConn).lastID }

// deadline breaks the stream unless it is stopped in time.
func (s *Stream) deadline() *time.Timer {
	return time.AfterFunc(Patience, func() {
		s.timedOut.Store(true)
		s.cancel()
	})
}

func (s *Stream) recv(t testing.TB) (*pb.NodeEvent, error) {
	t.Helper()
	e, err := s.conn.recv()
	if err != nil && s.timedOut.Load() {
		return nil, errTimeout
	} else if err != nil {
		return nil, err
	}
	if err := s.rules.check(e); err != nil {
		t.Fatalf("%s: %v: %s", s, err, Describe(e))
	}
	if s.Legacy {
		if e = withoutAdditions(e); e.Body == nil {
			t.Fatalf("%s: got a kind of event that it cannot know", s)
		}
	}
	if e.Cursor != nil {
		s.cursor = e.Cursor
	}
	return e, nil
}

// read returns the events up to and including the first that is last, or up to an error.
func (s *Stream) read(t testing.TB, last func(*pb.NodeEvent) bool) ([]*pb.NodeEvent, error) {
	t.Helper()
	defer s.deadline().Stop()
	var events []*pb.NodeEvent
	for {
		e, err := s.recv(t)
		if err != nil {
			return events, err
		}
		if e.GetHeartbeat() == nil {
			if events = append(events, e); last(e) {
				return events, nil
			}
		}
	}
}

func anything(*pb.NodeEvent) bool { return true }

// Until returns the events up to and including the first that is last.
func (s *Stream) Until(t testing.TB, last func(*pb.NodeEvent) bool) []*pb.NodeEvent {
	t.Helper()
	events, err := s.read(t, last)
	if err != nil {
		t.Fatalf("%s: after %d events: %v", s, len(events), err)
	}
	return events
}

// UntilBlock returns the events up to and including a block's BlockConnected.
func (s *Stream) UntilBlock(t testing.TB, block chain.BlockRef) []*pb.NodeEvent {
	t.Helper()
	return s.Until(t, func(e *pb.NodeEvent) bool {
		return bytes.Equal(e.GetChain().GetBlockConnected().GetHash(), block.Hash[:])
	})
}

// Next returns the next event.
func (s *Stream) Next(t testing.TB) *pb.NodeEvent {
	t.Helper()
	return s.Until(t, anything)[0]
}

// Heartbeat returns the next event, which must be a heartbeat.
func (s *Stream) Heartbeat(t testing.TB) *pb.NodeEvent {
	t.Helper()
	defer s.deadline().Stop()
	e, err := s.recv(t)
	if e.GetHeartbeat() == nil {
		t.Fatalf("%s: got %s (error %v), want a heartbeat", s, Describe(e), err)
	}
	return e
}

// End reads until the stream ends, and returns the events on the way and why it ended.
func (s *Stream) End(t testing.TB) ([]*pb.NodeEvent, error) {
	t.Helper()
	events, err := s.read(t, func(*pb.NodeEvent) bool { return false })
	if errors.Is(err, errTimeout) {
		t.Fatalf("%s: the stream did not end", s)
	}
	return events, err
}

// Send sends a SubscribeControl, or a message such as AddScripts that belongs in one.
func (s *Stream) Send(t testing.TB, m proto.Message) {
	t.Helper()
	defer s.deadline().Stop()
	if err := s.conn.(controlConn).send(wrap[*pb.SubscribeControl](m)); err != nil {
		t.Fatalf("%s: send: %v", s, err)
	}
}

// SendFrame sends a WebSocket frame as it is.
func (s *Stream) SendFrame(t testing.TB, kind websocket.MessageType, data string) {
	t.Helper()
	defer s.deadline().Stop()
	w := s.conn.(*webSocketConn)
	if err := w.ws.Write(w.ctx, kind, []byte(data)); err != nil {
		t.Fatalf("%s: send: %v", s, err)
	}
}

// CloseSend closes the sending side of a Watch stream.
func (s *Stream) CloseSend(t testing.TB) {
	t.Helper()
	if err := s.conn.(*grpcConn).stream.CloseSend(); err != nil {
		t.Fatalf("%s: %v", s, err)
	}
}

// Ask sends a message with a request_id, and returns its Ack and the events before that.
func (s *Stream) Ask(t testing.TB, m proto.Message) (*pb.Ack, []*pb.NodeEvent) {
	t.Helper()
	s.requestID++
	s.Send(t, Control(m, s.requestID))
	events := s.Until(t, func(e *pb.NodeEvent) bool { return e.GetAck() != nil })
	ack := events[len(events)-1].GetAck()
	if ack.RequestId != s.requestID {
		t.Fatalf("%s: got Ack %v, want request_id %d", s, ack, s.requestID)
	}
	return ack, events[:len(events)-1]
}

// Apply sends a message and waits until it is in force. Exactly the results must come first.
func (s *Stream) Apply(t testing.TB, m proto.Message, results ...proto.Message) {
	t.Helper()
	if s.Legacy {
		// Messages apply in order, so the answer to a later one stands in for an Ack.
		s.Send(t, m)
		s.Send(t, &pb.SetCursor{})
		events := s.Until(t, func(e *pb.NodeEvent) bool { return e.GetSetCursorResult() != nil })
		s.Compare(t, events[:len(events)-1], results...)
		return
	}
	ack, events := s.Ask(t, m)
	if !ack.Applied || ack.Skipped != 0 || ack.Error != "" {
		t.Fatalf("%s: %T was not applied whole: %v", s, m, ack)
	}
	s.Compare(t, events, results...)
}

// Refuse sends a message that must get exactly this refusal, and an Ack that gives a cause.
func (s *Stream) Refuse(t testing.TB, m, refusal proto.Message) {
	t.Helper()
	ack, events := s.Ask(t, m)
	if ack.Applied || ack.Error == "" {
		t.Fatalf("%s: %T got Ack {%v}, want a refusal with its cause", s, m, ack)
	}
	s.Compare(t, events, refusal)
}

// Describe returns an event as short text.
func Describe(e *pb.NodeEvent) string { return fmt.Sprintf("{%.1500s}", e.String()) }
