package logwriter

import (
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// Tap hears the firehose inside the publisher. The writer's goroutine calls it, so it must not block.
type Tap interface {
	// Publish gives the next event, stamped, once it is in the log. It may be kept, but not changed.
	Publish(run record.Instance, event *eventsv1.NodeEvent)
	// Lost says that a run has failed, so that events may never be told.
	Lost()
}

// tell stamps the records' events as a gateway would, and gives them to the taps.
func (w *Writer) tell(records []*record.Record) {
	for _, r := range records {
		for i, e := range r.Events {
			e.Msg.Stamp = &eventsv1.EdgeStamp{
				NodeId: w.cfg.NodeID[:], Seq: uint64(r.Start()) + uint64(i) + 1,
				EdgeWallNs: uint64(r.Written.UnixNano()), EdgeSeenAtNs: uint64(r.Written.Sub(w.started)),
			}
			for _, tap := range w.cfg.Taps {
				tap.Publish(r.End.Instance, e.Msg)
			}
		}
	}
}
