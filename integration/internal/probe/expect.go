package probe

import (
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// view returns an event or body as this client should see it, or nil if it should not.
func (c Client) view(m proto.Message) *pb.NodeEvent {
	e := foreseeable(Event(m))
	if !IsFirehose(e) && !isTweak(e) && !c.CanWatch() || isTweak(e) && c.Transport != Subscribe {
		return nil
	}
	if c.Legacy {
		e = withoutAdditions(e)
	}
	if matched := e.GetTxidMatched(); matched != nil && c.usesJSON() {
		matched.Height = 0
	}
	return e
}

// Expect reads exactly these events or bodies, in order, and returns them as they came.
// A stream expects only those that its transport carries, and has nil for the others.
func (s *Stream) Expect(t testing.TB, wants ...proto.Message) []*pb.NodeEvent {
	t.Helper()
	events := make([]*pb.NodeEvent, len(wants))
	for i, m := range wants {
		want := s.view(m)
		if want == nil {
			continue
		}
		got, err := s.read(t, anything)
		if err != nil {
			t.Fatalf("%s: event %d: %v\nwant %s", s, i, err, Describe(want))
		}
		events[i] = got[0]
		s.same(t, i, got[0], want)
	}
	return events
}

// Compare is Expect for events that have already been read.
func (s *Stream) Compare(t testing.TB, events []*pb.NodeEvent, wants ...proto.Message) {
	t.Helper()
	i := 0
	for _, m := range wants {
		want := s.view(m)
		if want == nil {
			continue
		}
		if i == len(events) {
			t.Fatalf("%s: event %d is missing\nwant %s", s, i, Describe(want))
		}
		s.same(t, i, events[i], want)
		i++
	}
	if i < len(events) {
		t.Fatalf("%s: event %d is unexpected: %s", s, i, Describe(events[i]))
	}
}

func (s *Stream) same(t testing.TB, i int, got, want *pb.NodeEvent) {
	if got = foreseeable(got); !proto.Equal(got, want) {
		t.Helper()
		t.Fatalf("%s: event %d:\n got %s\nwant %s", s, i, Describe(got), Describe(want))
	}
}

// Group is several streams that are told the same and should see the same.
type Group []*Stream

// OpenGroup opens a stream for each client.
func OpenGroup(t testing.TB, clients []Client, at Endpoint, req Request) Group {
	t.Helper()
	var g Group
	for _, c := range clients {
		g = append(g, c.Open(t, at, req))
	}
	return g
}

// Resume opens each stream anew, from the last cursor that it delivered. Nothing is watched.
func (g Group) Resume(t testing.TB, at Endpoint, categories uint32) Group {
	t.Helper()
	var resumed Group
	for _, s := range g {
		resumed = append(resumed, s.Open(t, at, Request{Categories: categories, From: s.Cursor()}))
	}
	return resumed
}

// Close closes every stream.
func (g Group) Close() {
	for _, s := range g {
		s.Close()
	}
}

// Send is Stream.Send on every stream, all of which must be able to watch.
func (g Group) Send(t testing.TB, m proto.Message) {
	t.Helper()
	for _, s := range g {
		s.Send(t, m)
	}
}

// Apply is Stream.Apply on every stream that can watch.
func (g Group) Apply(t testing.TB, m proto.Message, results ...proto.Message) {
	t.Helper()
	for _, s := range g {
		if s.CanWatch() {
			s.Apply(t, m, results...)
		}
	}
}

// Refuse is Stream.Refuse on every stream, all of which must be able to watch.
func (g Group) Refuse(t testing.TB, m, refusal proto.Message) {
	t.Helper()
	for _, s := range g {
		s.Refuse(t, m, refusal)
	}
}

// position is what every stream, on any gateway, must agree on for one event.
type position struct{ seq, cursorSeq, instance uint64 }

// Expect is Stream.Expect on every stream. They must also give each event the same position.
func (g Group) Expect(t testing.TB, wants ...proto.Message) {
	t.Helper()
	g.expect(t, false, wants)
}

// ExpectAnswers is Expect for what a control brings about, such as a rescan's matches. Their seq is that at which
// each stream took the control, and a heartbeat can fall between two of those.
func (g Group) ExpectAnswers(t testing.TB, wants ...proto.Message) {
	t.Helper()
	g.expect(t, true, wants)
}

func (g Group) expect(t testing.TB, anySeq bool, wants []proto.Message) {
	t.Helper()
	positions := map[int]position{}
	for _, s := range g {
		for i, e := range s.Expect(t, wants...) {
			if e == nil {
				continue
			}
			at := position{e.GetStamp().GetSeq(), e.GetCursor().GetMempoolSeq(), e.GetCursor().GetInstanceId()}
			if anySeq {
				at.seq, at.cursorSeq = 0, 0
			}
			if first, seen := positions[i]; seen && first != at {
				t.Fatalf("%s: event %d is at %+v, but at %+v on another stream", s, i, at, first)
			}
			positions[i] = at
		}
	}
}
