package fault

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/satcast/satcast/integration/internal/cluster"
)

// network is the link between the two nodes.
const network = "network"

// A publisher can be cut off from the hub and the other publisher, from the relay, or from all of them.
// The first two leave the regions on different publishers.
const fromHub, fromRelay, fromAll = "'s bus", "'s leaf", "'s links"

// NewPairSchedule returns a fault that makes every role leave the first publisher, one on the second, one on either,
// and meanwhile a split of the nodes' chains and one of their mempools.
func NewPairSchedule(seed uint64) Schedule {
	rng := rand.New(rand.NewPCG(seed, 0))
	all := func(name string) []Fault {
		return []Fault{
			{Target: name, Kind: Kill}, {Target: name, Kind: Pause}, {Target: name, Kind: Restart}, {Target: name, Kind: Kill, Wipe: true},
			{Target: name + fromAll, Kind: Reset}, {Target: name + fromAll, Kind: Silence},
		}
	}
	firsts := append(all(publisherName(0)), Fault{Target: network, Kind: Starve})
	first := firsts[seed%uint64(len(firsts))]
	first.At, first.For, first.Decisive = warmUp+upTo(rng, time.Second), upTo(rng, time.Second), true
	s := Schedule{first}

	// The roles are on the second publisher now, and go back only if it fails for long enough.
	for _, i := range []int{1, rng.IntN(2)} {
		name, cut := publisherName(i), []Kind{Reset, Silence}[rng.IntN(2)]
		choices := slices.DeleteFunc(append(all(name), Fault{Target: name + fromHub, Kind: cut}, Fault{Target: name + fromRelay, Kind: cut}),
			func(f Fault) bool { return f.Wipe && slices.ContainsFunc(s, func(f Fault) bool { return f.Wipe }) })
		f := choices[rng.IntN(len(choices))]
		f.At, f.For = s[len(s)-1].At+upTo(rng, 2*time.Second), 100*time.Millisecond+upTo(rng, time.Second)
		if len(s) == 1 || rng.IntN(4) == 0 {
			f.For += outlasting - 500*time.Millisecond
		}
		s = s.add(f, upTo(rng, time.Second))
	}

	span := s[len(s)-1].end()
	kinds := []Kind{[]Kind{Reset, Silence}[rng.IntN(2)], Diverge}
	rng.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
	for i, kind := range kinds {
		// The first is often under way at the first switch.
		at := []time.Duration{upTo(rng, 2*first.At), upTo(rng, span)}[i]
		s = s.add(Fault{Target: network, Kind: kind, At: at, For: time.Second + upTo(rng, 2*time.Second)}, upTo(rng, time.Second))
	}
	return s.sorted()
}

// side returns which of two publishers the fault is on, or -1.
func (f Fault) side() int {
	return slices.IndexFunc([]string{publisherName(0), publisherName(1)}, func(name string) bool { return strings.HasPrefix(f.Target, name) })
}

// excludes reports whether a fault on a pair must not overlap with another. A switch needs a publisher to go to,
// and the cursors of a wiped one need the other's copy of its journal.
func (f Fault) excludes(other Fault) bool {
	return other.side() >= 0 && (f.side() == other.side() || f.Decisive || f.Wipe)
}

// pairSteps returns the steps of a fault on one of two publishers, or between their nodes.
func pairSteps(w *Workload, f Fault) []step {
	c, begin, end := w.cluster, w.cluster.pair.split, w.cluster.pair.join
	if i := f.side(); i >= 0 && f.Target == publisherName(i) {
		begin, end = w.stopPublisher, w.startPublisher
	} else if i >= 0 {
		begin, end = c.pair.cutOff, c.pair.reconnect
	}
	return []step{{f.At, func(t testing.TB) {
		if begin(t, f); f.Decisive {
			c.awaitSwitch(t)
		}
	}}, {f.end(), func(t testing.TB) { end(t, f) }}}
}

// awaitSwitch waits until the keeper and every client have gone to the second publisher.
func (c *Cluster) awaitSwitch(t testing.TB) {
	c.pair.awaitClients(t, 1)
	c.members[bookkeeper].AwaitLog(t, "moving to another bus server.* server="+c.pair.sides[1].bus.Addr)
}

func (w *Workload) stopPublisher(t testing.TB, f Fault) {
	p := w.cluster.pair
	if f.Wipe {
		p.awaitCopy(t, f.side())
	}
	if s := p.sides[f.side()]; s.core == nil {
		s.node.Load().revoke()
	}
	w.cluster.inflict(t, f)
}

func (w *Workload) startPublisher(t testing.TB, f Fault) {
	p := w.cluster.pair
	s := p.sides[f.side()]
	if f.Wipe {
		p.awaitClients(t, 1-f.side()) // Only the other has the old cursors, since a copy is not passed on.
	}
	if f.Wipe && s.core == nil {
		w.mu.Lock()
		w.nodes.Wiped(f.side())
		w.mu.Unlock()
	}
	if w.cluster.heal(t, f); s.core != nil {
		return
	}
	if f.Kind == Pause {
		s.grant(t, s.node.Load().Client)
	} else if p.network.Load() == Kind("") {
		p.dial()
	}
}

func (p *pair) links(f Fault) []*cluster.Proxy {
	if f.Target == network {
		return []*cluster.Proxy{p.sides[0].p2p, p.sides[1].p2p}
	}
	s := p.sides[f.side()]
	return map[string][]*cluster.Proxy{fromHub: {s.bus}, fromRelay: {s.leaf}, fromAll: {s.bus, s.leaf}}[strings.TrimPrefix(f.Target, publisherName(f.side()))]
}

func (p *pair) cutOff(_ testing.TB, f Fault) {
	for _, link := range p.links(f) {
		if f.Kind == Silence {
			link.Hold(cluster.Both)
		} else {
			link.Cut()
		}
	}
}

func (p *pair) reconnect(_ testing.TB, f Fault) {
	for _, link := range p.links(f) {
		link.Release()
	}
}

func (p *pair) split(t testing.TB, f Fault) {
	p.cutOff(t, f)
	p.network.Store(f.Kind)
}

func (p *pair) join(t testing.TB, f Fault) {
	p.network.Store(Kind(""))
	p.reconnect(t, f)
	p.dial()
}
