package zmtp

import (
	"net"
	"sync"

	"github.com/satcast/satcast/internal/wake"
)

const (
	// messageOverhead is what a queued message costs beyond its bytes. Charging it makes the
	// bound in bytes a bound on the number of small messages too.
	messageOverhead = 128
	// batchBytes is how much is taken for one write, and so can no longer be dropped.
	batchBytes = 64 << 10
)

// queue is what one subscriber has yet to be sent. It always keeps to Limits.QueueBytes, and to
// Limits.HighWater while the subscriber is stalled. A burst therefore costs a subscriber that is
// reading nothing, and the sender never has to wait to find out which kind it has.
//
// Overflow drops the oldest messages, so that a loss is followed by a message that can reveal it,
// and so that stalled subscribers all hold on to the same few payloads.
type queue struct {
	limits *Limits
	stats  *Stats
	ready  chan struct{} // signals that take has something

	mu       sync.Mutex
	messages []*Message
	bytes    int
	stalled  bool
	pong     []byte // only the newest PING is answered, so a flood of them takes no memory
}

func newQueue(limits *Limits, stats *Stats) *queue {
	return &queue{limits: limits, stats: stats, ready: make(chan struct{}, 1)}
}

func (q *queue) push(m *Message) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.messages = append(q.messages, m)
	q.bytes += len(m.wire) + messageOverhead
	q.trim()
	q.signal()
}

func (q *queue) setPong(frame []byte) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.pong = frame
	q.signal()
}

func (q *queue) setStalled(stalled bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stalled = stalled
	q.trim()
}

// take returns the next write, which may be empty. A PONG goes ahead of the messages.
func (q *queue) take() (batch net.Buffers) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.pong != nil {
		batch, q.pong = append(batch, q.pong), nil
	}
	for before := q.bytes; len(q.messages) > 0 && before-q.bytes < batchBytes; {
		batch = append(batch, q.pop().wire)
	}
	if len(q.messages) > 0 {
		q.signal()
	}
	return batch
}

func (q *queue) trim() {
	for len(q.messages) > 1 && q.overflows() {
		q.pop()
		q.stats.Dropped.Add(1)
	}
}

func (q *queue) overflows() bool {
	mark := int64(q.limits.HighWater)
	return q.bytes > q.limits.QueueBytes || q.stalled && mark > 0 && int64(len(q.messages)) > mark
}

func (q *queue) pop() *Message {
	m := q.messages[0]
	q.messages[0], q.messages = nil, q.messages[1:]
	q.bytes -= len(m.wire) + messageOverhead
	return m
}

func (q *queue) signal() {
	wake.Up(q.ready)
}
