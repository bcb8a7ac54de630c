package matcher

import (
	"math"
	"math/rand/v2"

	"github.com/satcast/satcast/internal/awake"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/matcher-shard/internal/index"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

const (
	// reportBytes is where a report is sent unfinished, which keeps it under the bus's message limit.
	reportBytes = 256 << 10
	// The most that a Hits or a Loss adds to a report, and each transaction of a Hits.
	entryBytes = 32
	txBytes    = 4
)

// link is what the shard holds for one epoch of one gateway.
type link struct {
	gateway  string
	epoch    uint64
	session  uint64
	heard    awake.Time
	watchers map[uint64]index.Watcher // by the gateway's id
	// dropped means that the link is over. Its watchers keep their places until the index has lost their keys.
	dropped bool

	applied uint64 // the last registration applied

	// sent is the last report's number and progress; pending is what the next will add.
	sent struct {
		number, applied uint64
		through         record.Seq
	}
	pending      clusterv1.Report
	pendingBytes int
	reportDue    bool // a report is due even without news
}

func newLink(gateway string, epoch uint64) *link {
	return &link{gateway: gateway, epoch: epoch, session: rand.Uint64N(math.MaxUint64) + 1, watchers: map[uint64]index.Watcher{}}
}

// watcher is one subscription on one link. The index knows it by its place in Matcher.watchers.
type watcher struct {
	link *link // nil while the place is free
	id   uint64
	keys int
	// hits is the entry of link.pending that is being filled, if any.
	hits *clusterv1.Hits
}

func (m *Matcher) watcherFor(l *link, id uint64) index.Watcher {
	if w, ok := l.watchers[id]; ok {
		return w
	}
	w := index.Watcher(len(m.watchers))
	if n := len(m.free); n > 0 {
		w, m.free = m.free[n-1], m.free[:n-1]
	} else {
		m.watchers = append(m.watchers, watcher{})
	}
	m.watchers[w] = watcher{link: l, id: id}
	l.watchers[id] = w
	return w
}

func (m *Matcher) release(w index.Watcher) {
	delete(m.watchers[w].link.watchers, m.watchers[w].id)
	m.watchers[w] = watcher{}
	m.free = append(m.free, w)
}

// dropLink leaves the link's keys to Forget, since they may be millions.
func (m *Matcher) dropLink(l *link) {
	delete(m.links, l.gateway)
	l.dropped = true
	m.dropped += len(l.watchers)
}

func (m *Matcher) gone(w index.Watcher) bool { return m.watchers[w].link.dropped }

// forgot notes that the index has let go of keys of a watcher that is gone.
func (m *Matcher) forgot(w index.Watcher, keys int) {
	if m.watchers[w].keys -= keys; m.watchers[w].keys == 0 {
		m.release(w)
		m.dropped--
	}
}

// Forget searches about that many entries of the index for the keys of dropped links, and removes
// them. It reports whether any are left.
func (m *Matcher) Forget(entries int) (more bool) {
	if m.dropped > 0 {
		m.index.Sweep(entries)
	}
	if m.dropped == 0 {
		m.index.EndSweep()
	}
	return m.dropped > 0
}

// hit notes that transaction tx of the record ending at seq concerns a watcher.
func (m *Matcher) hit(id index.Watcher, seq record.Seq, tx uint32) {
	w := &m.watchers[id]
	l := w.link
	if w.hits == nil || w.hits.Seq != uint64(seq) {
		w.hits = &clusterv1.Hits{Watcher: w.id, Seq: uint64(seq)}
		l.pending.Hits = append(l.pending.Hits, w.hits)
		l.pendingBytes += entryBytes
	} else if w.hits.Txs[len(w.hits.Txs)-1] == tx {
		return
	}
	w.hits.Txs = append(w.hits.Txs, tx)
	m.grow(l, txBytes)
}

// grow counts what was added to the pending report, and sends it when it is full.
func (m *Matcher) grow(l *link, bytes int) {
	if l.pendingBytes += bytes; l.pendingBytes >= reportBytes {
		m.report(l) // with the old progress, since this record or registration is not finished
	}
}

func (m *Matcher) report(l *link) {
	for _, hits := range l.pending.Hits {
		if w, ok := l.watchers[hits.Watcher]; ok {
			m.watchers[w].hits = nil
		}
	}
	l.sent.number++
	m.cfg.Send(l.gateway, &clusterv1.Report{
		ShardId: m.cfg.ID, Epoch: l.epoch, Session: l.session, Number: l.sent.number,
		Applied: l.sent.applied, ThroughSeq: uint64(l.sent.through),
		Hits: l.pending.Hits, Losses: l.pending.Losses,
	})
	l.pending.Reset()
	l.pendingBytes = 0
}
