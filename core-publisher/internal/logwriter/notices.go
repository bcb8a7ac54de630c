package logwriter

import (
	"slices"
	"sync"

	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/wake"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// maxNotices bounds the status events that wait while the log is failing. Past it the oldest go;
// the next run raises what still stands.
const maxNotices = 256

// Notices carries status events to the log, whichever run is writing it.
type Notices struct {
	ready chan struct{} // signals that take has something to say

	mu       sync.Mutex
	pending  []*eventsv1.StatusEvent
	standing *record.Standing // as of the last Post
}

// NewNotices returns an empty queue.
func NewNotices() *Notices { return &Notices{ready: make(chan struct{}, 1)} }

// Post queues an event, which must not be changed afterwards. It never blocks.
func (n *Notices) Post(e *eventsv1.StatusEvent) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.standing = n.standing.After(e)
	n.pending = append(n.pending[max(0, len(n.pending)+1-maxNotices):], e)
	wake.Up(n.ready)
}

// restate queues what stands, for a run that has told none of it.
func (n *Notices) restate() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, e := range n.standing.Raised() {
		if !slices.Contains(n.pending, e) {
			n.pending = append(n.pending, e)
			wake.Up(n.ready)
		}
	}
}

func (n *Notices) take() (events []*eventsv1.StatusEvent) {
	n.mu.Lock()
	defer n.mu.Unlock()
	events, n.pending = n.pending, nil
	return events
}
