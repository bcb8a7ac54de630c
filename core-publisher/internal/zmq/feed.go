package zmq

import (
	"context"
	"encoding/binary"
	"sync"
	"sync/atomic"

	"github.com/satcast/satcast/core-publisher/internal/zmq/zmtp"
	"github.com/satcast/satcast/internal/wake"
)

const (
	// maxBacklog bounds a feed's waiting jobs, in bytes: some thirty full blocks.
	maxBacklog = 128 << 20
	// itemOverhead is what a transaction or an event weighs beyond its encoded size.
	itemOverhead = 256
)

// topic is the first part of a message.
type topic string

// emitter takes a topic's next message. It calls body only if somebody will get it, and before
// returning. A body that is nil, or gives nil, stands for messages that were lost: it takes a number,
// and is not sent.
type emitter func(t topic, body func() []byte)

// job is messages that have yet to be encoded. Sending and dropping both go through its one list
// of them, so the counters cannot depend on which of the two happened.
type job struct {
	weight   int // roughly the bytes that it keeps alive
	messages func(emitter)
}

// outlet is a configured topic.
type outlet struct {
	name    []byte
	sockets []*zmtp.Pub
	counter uint32 // the next message's; only the feed's goroutine touches it
	owed    uint32 // numbers taken by dropped jobs and not yet by counter; under the feed's mu
}

// feed numbers and encodes one family of topics, Core's or the native ones, away from the
// goroutines that must not wait. When its backlog overflows, the oldest jobs are dropped and their
// numbers skipped.
type feed struct {
	outlets map[topic]*outlet // fixed before the first offer
	limit   int               // of weight, but for a single larger job
	ready   chan struct{}     // signals that there may be a job

	stats     zmtp.Stats
	published atomic.Int64 // messages, whether or not anyone subscribed
	skipped   atomic.Int64 // numbers that no subscriber was sent

	mu     sync.Mutex // never held while encoding or sending
	jobs   []job
	weight int
}

func newFeed() *feed {
	return &feed{outlets: map[topic]*outlet{}, limit: maxBacklog, ready: make(chan struct{}, 1)}
}

func (f *feed) route(t topic, socket *zmtp.Pub) {
	if f.outlets[t] == nil {
		f.outlets[t] = &outlet{name: []byte(t)}
	}
	f.outlets[t].sockets = append(f.outlets[t].sockets, socket)
}

func (f *feed) unused() bool { return len(f.outlets) == 0 }

// offer never blocks.
func (f *feed) offer(j job) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.jobs = append(f.jobs, j)
	f.weight += j.weight
	for f.weight > f.limit && len(f.jobs) > 1 {
		f.pop().messages(f.skip)
	}
	wake.Up(f.ready)
}

func (f *feed) pop() job {
	j := f.jobs[0]
	f.jobs[0], f.jobs = job{}, f.jobs[1:]
	f.weight -= j.weight
	return j
}

func (f *feed) skip(t topic, _ func() []byte) {
	if o := f.outlets[t]; o != nil {
		o.owed++
		f.skipped.Add(1)
	}
}

// take returns the oldest job, having moved the counters past the dropped ones, all older still.
func (f *feed) take() (job, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.jobs) == 0 {
		return job{}, false
	}
	for _, o := range f.outlets {
		o.counter, o.owed = o.counter+o.owed, 0
	}
	return f.pop(), true
}

// run sends until ctx ends.
func (f *feed) run(ctx context.Context) {
	for ctx.Err() == nil {
		if j, ok := f.take(); ok {
			j.messages(f.send)
			continue
		}
		select {
		case <-ctx.Done():
		case <-f.ready:
		}
	}
}

func (f *feed) send(t topic, body func() []byte) {
	o := f.outlets[t]
	if o == nil {
		return
	}
	number := o.counter
	o.counter++
	if body == nil {
		f.skipped.Add(1)
		return
	}
	var m *zmtp.Message
	for _, socket := range o.sockets {
		if !socket.Wants(o.name) {
			continue
		}
		if m == nil {
			encoded := body()
			if encoded == nil {
				f.skipped.Add(1)
				return
			}
			m = zmtp.NewMessage(o.name, encoded, binary.LittleEndian.AppendUint32(nil, number))
		}
		socket.Send(m)
	}
	f.published.Add(1)
}
