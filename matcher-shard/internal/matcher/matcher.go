// Package matcher is a shard's state machine: records and registrations go in, reports come out.
package matcher

import (
	"errors"
	"slices"

	"github.com/satcast/satcast/internal/awake"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/matcher-shard/internal/index"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

// forgetPerAdd makes dropped keys go faster than others come, however busy the shard is. A key has under two entries.
const forgetPerAdd = 4

// Config is what a Matcher works with.
type Config struct {
	ID string
	// WindowBytes bounds the fingerprints kept for registrations that start behind the shard.
	WindowBytes int
	// Send passes a report to a gateway. It may lose it.
	Send func(gateway string, report *clusterv1.Report)
	// ReadKeys is bus.Conn.ReadKeys.
	ReadKeys func(after record.Position, handle func(*record.Keys) bool) error
}

// Matcher matches one unbroken stretch of the log. After a gap the shard makes a new one, which
// knows no link, so that it cannot report progress over the gap. It is not safe for concurrent use.
type Matcher struct {
	cfg      Config
	instance record.Instance
	window   window

	index    *index.Index
	links    map[string]*link // by gateway
	watchers []watcher
	free     []index.Watcher
	dropped  int // watchers of dropped links
}

// New returns a matcher whose first record will follow start.
func New(cfg Config, start record.Position) *Matcher {
	m := &Matcher{
		cfg:      cfg,
		instance: start.Instance,
		window:   window{start: start.Seq, end: start.Seq, limit: cfg.WindowBytes},
		links:    map[string]*link{},
	}
	m.index = index.New(m.gone, m.forgot)
	return m
}

// Append matches the next record.
func (m *Matcher) Append(rec *record.Keys) {
	m.window.append(rec)
	m.scan(rec, func(w index.Watcher) bool { return !m.gone(w) })
}

func (m *Matcher) scan(rec *record.Keys, wanted func(index.Watcher) bool) {
	var tx uint32
	m.index.Match(rec.Fingerprints, func(key int, w index.Watcher) {
		for int(rec.TxEnds[tx]) <= key {
			tx++
		}
		if wanted(w) {
			m.hit(w, rec.End.Seq, tx)
		}
	})
}

// Register applies a registration if it is its link's next.
func (m *Matcher) Register(reg *clusterv1.Registration, now awake.Time) {
	if record.Instance(reg.InstanceId) != m.instance {
		return // one of us has yet to reach the new run, and the gateway sends again
	}
	l := m.links[reg.GatewayId]
	if l != nil && l.epoch > reg.Epoch {
		return
	}
	if l == nil || l.epoch < reg.Epoch {
		if l != nil {
			m.dropLink(l)
		}
		if reg.Number != 1 {
			m.cfg.Send(reg.GatewayId, &clusterv1.Report{ShardId: m.cfg.ID, Epoch: reg.Epoch})
			return
		}
		l = newLink(reg.GatewayId, reg.Epoch)
		m.links[l.gateway] = l
	}
	l.heard, l.reportDue = now, true
	if reg.Number == l.applied+1 && m.readBack(reg.Changes) {
		m.apply(l, reg.Changes)
		l.applied++
	}
}

// readBack extends the window to where the changes start, as far as it can be extended. It reports
// false if the log could not be read just now; the gateway then sends the registration again.
func (m *Matcher) readBack(changes []*clusterv1.KeyChange) bool {
	var starts []record.Seq
	for _, c := range changes {
		if after := record.Seq(c.AfterSeq); len(c.Added) > 0 && after < m.window.start {
			starts = append(starts, after)
		}
	}
	slices.Sort(starts)
	starts = slices.Compact(starts)
	// This bisects for the oldest start still in the log, so that a watcher which has fallen off
	// the log costs the others nothing. No record is read twice.
	for len(starts) > 0 && !m.window.sealed {
		middle := len(starts) / 2
		switch err := m.extendWindow(starts[middle]); {
		case err == nil:
			starts = starts[:middle]
		case errors.Is(err, bus.ErrGap):
			starts = starts[middle+1:]
		default:
			return false
		}
	}
	return true
}

func (m *Matcher) extendWindow(from record.Seq) error {
	older := window{start: from, end: from, limit: m.window.limit - m.window.size}
	err := m.cfg.ReadKeys(record.Position{Instance: m.instance, Seq: from}, func(r *record.Keys) bool {
		older.append(r)
		return older.end < m.window.start
	})
	if err == nil {
		m.window.prepend(&older)
	}
	return err
}

func (m *Matcher) apply(l *link, changes []*clusterv1.KeyChange) {
	behind := map[uint64]record.Seq{} // by watcher id: the earliest start that the shard has passed
	earliest := m.window.end
	for _, c := range changes {
		m.Forget(forgetPerAdd * len(c.Added))
		w := m.watcherFor(l, c.Watcher)
		for _, key := range c.Added {
			m.index.Add(record.Fingerprint(key), w)
		}
		m.watchers[w].keys += len(c.Added)
		for _, key := range c.Removed {
			if m.index.Remove(record.Fingerprint(key), w) {
				m.watchers[w].keys--
			}
		}
		if m.watchers[w].keys == 0 {
			m.release(w)
		}

		after := record.Seq(c.AfterSeq)
		if known, ok := behind[c.Watcher]; len(c.Added) > 0 && after < m.window.end && (!ok || after < known) {
			behind[c.Watcher], earliest = after, min(earliest, after)
		}
	}

	for id, after := range behind {
		if after < m.window.start {
			l.pending.Losses = append(l.pending.Losses, &clusterv1.Loss{Watcher: id, ThroughSeq: uint64(m.window.start)})
			m.grow(l, entryBytes)
		}
	}
	// This also repeats hits on the watchers' older keys, which the gateway merges.
	for _, rec := range m.window.after(earliest) {
		m.scan(rec, func(w index.Watcher) bool {
			after, ok := behind[m.watchers[w].id]
			return ok && m.watchers[w].link == l && rec.End.Seq > after
		})
	}
}

// Flush tells each gateway what is new since the last Flush. One that has no keys here waits for no record.
func (m *Matcher) Flush() {
	for _, l := range m.links {
		if l.reportDue || l.sent.through != m.window.end && len(l.watchers) > 0 {
			l.reportDue, l.sent.applied, l.sent.through = false, l.applied, m.window.end
			m.report(l)
		}
	}
}

// Expire drops the gateways that have been silent for their lease.
func (m *Matcher) Expire(now awake.Time) {
	for _, l := range m.links {
		if now.Sub(l.heard) > bus.LinkLease {
			m.dropLink(l)
		}
	}
}

// Load is how much a matcher holds.
type Load struct{ Keys, Partitions, Gateways int }

// Load measures the matcher.
func (m *Matcher) Load() Load {
	keys, partitions := m.index.Size()
	return Load{Keys: keys, Partitions: partitions, Gateways: len(m.links)}
}
