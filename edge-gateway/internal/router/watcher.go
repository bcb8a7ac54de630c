package router

import (
	"iter"
	"math"
	"slices"
	"sync"

	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/wake"
)

// Watcher is one stream's keys on the shards, and the hits that have come back.
type Watcher struct {
	router *Router
	id     uint64
	stir   func()

	// keysMu is held while the keys change or are listed, which can take long.
	keysMu sync.Mutex
	keys   iter.Seq[record.Fingerprint] // nil once closed
	routes *routes                      // by which the keys were last registered

	mu  sync.Mutex
	era record.Era
	// floor is how far hits are known to be complete while a registration is unanswered.
	floor record.Seq
	uses  []use
	inbox inbox
}

// use is a link that holds some of a watcher's keys. A nil link stands for no shard at all.
type use struct {
	link *link
	keys int
	// needs is the registration that must be applied before the link's progress counts.
	needs uint64
}

// Watch returns a watcher. The router keeps no copy of the keys: it lists them when partitions
// move, so they must start empty and change only inside Edit.
//
// stir is called when the watcher gets a hit or a loss, and before Progress. It must not block.
func (r *Router) Watch(keys iter.Seq[record.Fingerprint], stir func()) *Watcher {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lastID++
	routes := r.routes.Load()
	w := &Watcher{router: r, id: r.lastID, stir: stir, keys: keys, routes: routes, era: routes.start.Era}
	r.watchers[w.id] = w
	return w
}

// Edit runs edit, which changes the keys and says how. Added keys are answered for from at. If ahead is
// set, the stream has yet to read up to there, and Next reports the stretch before it as lost.
func (w *Watcher) Edit(at record.Offset, ahead bool, edit func() (added, removed []record.Fingerprint)) {
	w.keysMu.Lock()
	defer w.keysMu.Unlock()
	w.follow(w.router.routes.Load())
	if at.Era != w.routes.start.Era {
		at = w.routes.start.Offset() // where the stream will go on, once it has sent Lagged
	}
	added, removed := edit()
	if ahead && len(added) > 0 {
		w.lose(at.Seq)
	}
	c := changes{}
	for _, key := range added {
		c.add(w.routes, key)
	}
	for _, key := range removed {
		c.remove(w.routes, key)
	}
	w.register(c, at.Seq)
}

// Close takes the keys off the shards.
func (w *Watcher) Close() {
	w.router.mu.Lock()
	delete(w.router.watchers, w.id)
	w.router.mu.Unlock()

	w.keysMu.Lock()
	defer w.keysMu.Unlock()
	c := changes{}
	for key := range w.keys {
		c.remove(w.routes, key)
	}
	w.register(c, 0)
	w.keys = nil
}

// follow moves the keys whose partitions have a new link. The caller holds keysMu.
func (w *Watcher) follow(next *routes) {
	old := w.routes
	if old == next || w.keys == nil {
		return
	}
	w.routes = next
	newEra := old.start.Era != next.start.Era
	c := changes{}
	for key := range w.keys {
		if p := key.Partition(); newEra {
			c.add(next, key)
		} else if old.table[p] != next.table[p] {
			c.add(next, key)
			c.remove(old, key)
		}
	}
	for l, change := range c {
		if l != nil {
			w.router.metrics.moved.Add(float64(len(change.added)))
		}
	}

	w.mu.Lock()
	if newEra {
		// Until the keys are registered, the stand-in use holds the stream at the era's start.
		w.era, w.floor, w.inbox, w.uses = next.start.Era, next.start.Seq, inbox{}, []use{{}}
	}
	after := w.answered()
	w.mu.Unlock()
	w.register(c, after)
}

// register sends changes, whose added keys are to be answered for after a seq. The caller holds keysMu.
func (w *Watcher) register(c changes, after record.Seq) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for l, change := range c {
		i := slices.IndexFunc(w.uses, func(u use) bool { return u.link == l })
		if i < 0 {
			i, w.uses = len(w.uses), append(w.uses, use{link: l})
		}
		u := &w.uses[i]
		u.keys += len(change.added) - len(change.removed)
		var number uint64
		if l != nil {
			number = l.register(w.id, after, change.added, change.removed)
		}
		if len(change.added) > 0 {
			u.needs, w.floor = number, after
		}
	}
	w.uses = slices.DeleteFunc(w.uses, func(u use) bool { return u.keys == 0 })
	wake.Up(w.router.queued)
}

// answered returns how far the hits are complete. The caller holds mu.
func (w *Watcher) answered() record.Seq {
	through := record.Seq(math.MaxUint64)
	for _, u := range w.uses {
		if u.link == nil {
			return w.floor
		}
		p := u.link.progress.Load()
		if p.applied < u.needs {
			return w.floor
		}
		through = min(through, p.through)
	}
	return max(w.floor, through)
}

// Answered returns how far the shards have answered. Without keys, that is beyond any record.
func (w *Watcher) Answered() record.Offset {
	w.mu.Lock()
	defer w.mu.Unlock()
	return record.Offset{Era: w.era, Seq: w.answered()}
}

// Stop is how far a stream may read before it asks again.
type Stop struct {
	Seq record.Seq
	// Hits are the transactions that may match in the record that ends at Seq, in order. No
	// earlier record after the stream's place has any.
	Hits []uint32
	// Lost, if it is not 0, is the end of a stretch whose hits are missing. It is reported once.
	Lost record.Seq
}

// Next returns the next stop after a place, and forgets the hits up to that place. The stop is
// not after it while the shards have more to say.
func (w *Watcher) Next(at record.Offset) Stop {
	w.mu.Lock()
	defer w.mu.Unlock()
	if at.Era != w.era {
		return Stop{}
	}
	stop := Stop{Seq: w.answered(), Lost: w.inbox.takeLoss()}
	if seq, txs := w.inbox.first(at.Seq); txs != nil && seq <= stop.Seq {
		stop.Seq, stop.Hits = seq, txs
	}
	return stop
}

// Due reports whether a stream has room to go on from a place, and a reason: its own, if it
// is eager, or else a hit or a loss.
func (w *Watcher) Due(at record.Offset, eager bool) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return at.Era == w.era && (eager || w.inbox.hasNews(at.Seq)) && w.answered() > at.Seq
}

// HasNews reports whether there is a hit or a loss to go on for, now or once the shards have answered. Like Next,
// it forgets the hits up to the place.
func (w *Watcher) HasNews(at record.Offset) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if at.Era != w.era {
		return true
	}
	w.inbox.dropThrough(at.Seq)
	return w.inbox.hasNews(at.Seq)
}

func (w *Watcher) hit(seq record.Seq, txs []uint32) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.inbox.add(seq, txs)
	w.stir()
}

func (w *Watcher) lose(through record.Seq) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.inbox.lose(through)
	w.stir()
}
