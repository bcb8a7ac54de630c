package replica

import (
	"fmt"
	"slices"

	"github.com/satcast/satcast/integration/internal/probe"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// News returns what events say of transactions and of the chain, sorted and without repeats.
// It is the same whichever kind of watch matched.
func News(events []*pb.NodeEvent) (news []string) {
	for _, e := range events {
		if line := headline(e); line != "" {
			news = append(news, line)
		}
	}
	slices.Sort(news)
	return slices.Compact(news)
}

func headline(e *pb.NodeEvent) string {
	switch m, confirmed, isMatch := matchOf(e); {
	case isMatch && confirmed:
		return fmt.Sprintf("%s is in %s", m.tx, blockOf(e.Cursor))
	case isMatch:
		return fmt.Sprintf("%s is unconfirmed", m.tx)
	case e.GetRewound() != nil:
		return fmt.Sprintf("rewound to %s", blockOf(e.Cursor))
	case e.GetMatchRetracted() != nil:
		r := e.GetMatchRetracted()
		return fmt.Sprintf("%s is retracted: %s %x", hash(r.Txid), r.Reason, r.ReplacingTxid)
	}
	return ""
}

// Tail shows the last events that bear on a replica, to explain a failure.
func Tail(events []*pb.NodeEvent) (text string) {
	const lines = 40
	events = slices.DeleteFunc(slices.Clone(events), probe.IsFirehose)
	for _, e := range events[max(0, len(events)-lines):] {
		line := headline(e)
		if line == "" {
			line = fmt.Sprintf("%.80s", &pb.NodeEvent{Body: e.Body})
		}
		text += fmt.Sprintf("  %.50s  %s\n", probe.CursorText(e.Cursor), line)
	}
	return text
}

// Count adds up what a recording put to the test. An audit passes easily when nothing happened.
func (r Recording) Count(tally map[string]int) {
	var last *pb.Cursor
	for _, e := range r.Events {
		switch _, confirmed, isMatch := matchOf(e); {
		case isMatch && confirmed:
			tally["confirmed matches"]++
		case isMatch:
			tally["unconfirmed matches"]++
		case e.GetMatchRetracted() != nil:
			tally["retractions"]++
		case e.GetSetCursorResult() != nil:
			tally["streams"]++
		case isRewound(e) && e.Cursor.GetHeight() < last.GetHeight():
			tally["rewinds by a reorg"]++
		case isCheckpoint(e):
			tally["checkpoints"]++
			if last != nil && last.InstanceId != e.Cursor.GetInstanceId() {
				tally["changes of publisher run"]++
			}
			last = e.Cursor
		}
	}
}
