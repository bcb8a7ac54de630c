package router

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

const (
	// messageKeys keeps a registration near 200 KB. A change's own fields count as changeKeys.
	messageKeys = 24_000
	changeKeys  = 4
	// window is how many registrations may be on their way at once.
	window = 16
)

// progress is a shard's word that every hit up to through, for registrations up to applied, has
// been delivered.
type progress struct {
	applied uint64
	through record.Seq
}

// link is one epoch of the conversation with one shard. Once anything from the shard is missed,
// its progress stops for good and a new link replaces it.
type link struct {
	gateway, shard string
	epoch          uint64
	instance       record.Instance

	progress atomic.Pointer[progress]
	backlog  atomic.Int64 // keys in queue

	session, reports uint64 // of the last report; guarded by Router.mu

	mu       sync.Mutex
	queue    []*registration // not yet applied, in order
	numbered uint64          // the last number given out
	sent     int             // how many of queue are on their way
	waited   bool            // queue[0] has been on its way since the last tick
}

type registration struct {
	msg    *clusterv1.Registration
	keys   int
	sealed bool // it has been sent, and must be the same if it is sent again
}

func newLink(gateway, shard string, epoch uint64, instance record.Instance) *link {
	l := &link{gateway: gateway, shard: shard, epoch: epoch, instance: instance}
	l.progress.Store(&progress{})
	l.open() // the first registration creates the shard's side
	return l
}

func (l *link) message(number uint64) *clusterv1.Registration {
	return &clusterv1.Registration{GatewayId: l.gateway, Epoch: l.epoch, InstanceId: uint64(l.instance), Number: number}
}

// open returns the last registration if more fits into it, and otherwise a new one.
func (l *link) open() *registration {
	if n := len(l.queue); n > 0 && !l.queue[n-1].sealed && l.queue[n-1].keys < messageKeys {
		return l.queue[n-1]
	}
	l.numbered++
	r := &registration{msg: l.message(l.numbered)}
	l.queue = append(l.queue, r)
	return r
}

// register queues a watcher's changes, and returns the number of the registration that ends them.
func (l *link) register(watcher uint64, after record.Seq, added, removed []uint64) uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(added)+len(removed) > 0 {
		r := l.open()
		a := min(len(added), messageKeys-r.keys)
		d := min(len(removed), messageKeys-r.keys-a)
		r.msg.Changes = append(r.msg.Changes, &clusterv1.KeyChange{
			Watcher: watcher, AfterSeq: uint64(after), Added: added[:a], Removed: removed[:d],
		})
		added, removed = added[a:], removed[d:]
		r.keys += a + d + changeKeys
		l.backlog.Add(int64(a + d + changeKeys))
	}
	return l.numbered
}

// outgoing returns what should be sent now. A tick always sends something, which renews the link's
// lease and draws a report that shows whether the one before it was lost.
func (l *link) outgoing(tick bool) (msgs []*clusterv1.Registration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if tick && l.waited {
		l.sent = 0
	}
	for ; l.sent < min(len(l.queue), window); l.sent++ {
		l.queue[l.sent].sealed = true
		msgs = append(msgs, l.queue[l.sent].msg)
	}
	if tick {
		l.waited = l.sent > 0
		if len(msgs) == 0 {
			msgs = append(msgs, l.message(0))
		}
	}
	return msgs
}

// advance takes in a report's progress, after its hits. It says whether registrations remain.
func (l *link) advance(p progress) (more bool) {
	l.progress.Store(&p)
	l.mu.Lock()
	defer l.mu.Unlock()
	done := 0
	for ; done < len(l.queue) && l.queue[done].msg.Number <= p.applied; done++ {
		l.backlog.Add(-int64(l.queue[done].keys))
		l.waited = false
	}
	l.queue, l.sent = slices.Delete(l.queue, 0, done), max(l.sent-done, 0)
	return l.sent < len(l.queue)
}

// follows reports whether a report is the link's next, and if so counts it.
func (l *link) follows(r *clusterv1.Report) bool {
	if r.Number != l.reports+1 || (l.session != 0 && r.Session != l.session) {
		return false
	}
	l.session, l.reports = r.Session, r.Number
	return true
}
