// Package fault runs a cluster of two regions under a seeded schedule of faults, with a workload,
// and clients that record what they see. Package audit judges the recordings.
package fault

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// Kind is what a fault does to its target.
type Kind string

// The kinds. Reset and Silence are for a link, and the last two for the network between two nodes.
const (
	Kill    Kind = "kill -9"
	Pause   Kind = "SIGSTOP"
	Restart Kind = "SIGTERM"
	Reset   Kind = "reset"
	Silence Kind = "silence"
	Starve  Kind = "no blocks for publisher 1"
	Diverge Kind = "only blocks pass"
)

// Round is about how long it takes to do every kind of fault to every role.
const Round = 22 * time.Second

// outlasting is longer than a shard's lease and the lowered silence limit.
const outlasting = 3500 * time.Millisecond

// warmUp gives the clients of a sample some payments to lose.
const warmUp = 400 * time.Millisecond

// Fault is one outage.
type Fault struct {
	At, For time.Duration
	Target  string
	Kind    Kind
	// Wipe deletes the target's copy of the log while it is down or, of one of two publishers, the whole data folder.
	Wipe bool
	// Decisive is for one of two publishers. The fault lasts until every role has moved to the other, and then For.
	Decisive bool

	// Once Core has started again, it takes this long to get the network's blocks, and to load its mempool.
	Behind, Loading time.Duration
	Sudden          bool // Core crashes just after a block, which the publisher may never see.
	Replaced        bool // The network replaces the tip that Core had at its crash.
}

func (f Fault) String() string {
	text := fmt.Sprintf("%6.1fs  %-20s %s for %.1fs", f.At.Seconds(), f.Target, f.Kind, f.For.Seconds())
	if f.Wipe {
		text += ", wiped"
	}
	if f.Decisive {
		text += ", counted from the switch"
	}
	if f.Sudden {
		text += ", just after a block"
	}
	if f.Behind > 0 {
		text += fmt.Sprintf(", then behind for %.1fs and loading for %.1fs", f.Behind.Seconds(), f.Loading.Seconds())
	}
	if f.Replaced {
		text += ", its tip replaced"
	}
	return text
}

func (f Fault) end() time.Duration { return f.At + f.For + max(f.Behind, f.Loading) }

// victims returns what the fault stops.
func (f Fault) victims() []string {
	if f.Target == machine {
		return []string{core, publisher}
	}
	return []string{f.Target}
}

func (f Fault) on(victim string) Fault {
	f.Target = victim
	return f
}

func (f Fault) hitsSource() bool { return f.Target == publisher || slices.Contains(f.victims(), core) }

// Schedule is a list of faults. They may overlap, but not on one victim.
type Schedule []Fault

// add puts a fault off until its victims have had a rest from the earlier ones.
func (s Schedule) add(f Fault, rest time.Duration) Schedule {
	for _, earlier := range s {
		if slices.ContainsFunc(f.victims(), func(v string) bool { return slices.Contains(earlier.victims(), v) }) || f.excludes(earlier) || earlier.excludes(f) {
			f.At = max(f.At, earlier.end()+rest+time.Millisecond)
		}
	}
	return append(s, f)
}

func (s Schedule) sorted() Schedule {
	slices.SortStableFunc(s, func(a, b Fault) int { return cmp.Compare(a.At, b.At) })
	return s
}

// NewSchedule returns as many rounds as fit the duration, and at least one.
func NewSchedule(seed uint64, source Source, duration time.Duration) Schedule {
	rng := rand.New(rand.NewPCG(seed, 0))
	var s Schedule
	for round := range max(1, duration/Round) {
		faults := deal(rng, source)
		if round == 0 {
			// While every client is still connected, a new run of the log is sure to lag some.
			lead(faults, func(f Fault) bool { return f.Target == publisher && f.Kind == Kill })
		}
		slot := max(Round, duration/max(1, duration/Round)) / time.Duration(len(faults))
		for _, f := range faults {
			f.At = time.Duration(len(s))*slot + upTo(rng, slot)
			s = s.add(f, upTo(rng, time.Second))
		}
	}
	return s.sorted()
}

// NewSample returns a few faults of one round, drawn closer together. Many seeds of this try more
// overlaps than whole rounds would in the same time. Two of them hit the source: a crash of the
// node or of Core, and any other.
func NewSample(seed uint64, source Source, faults int, within time.Duration) Schedule {
	rng := rand.New(rand.NewPCG(seed, 0))
	all := deal(rng, source)
	lead(all, func(f Fault) bool { return f.Kind == Kill && f.hitsSource() && source.Core == (f.Target != publisher) })
	lead(all[1:], Fault.hitsSource)
	picked := slices.Clone(all[:2])
	for _, f := range all {
		if len(picked) < faults && !f.hitsSource() && !slices.ContainsFunc(picked, func(other Fault) bool { return other.Target == f.Target }) {
			picked = append(picked, f)
		}
	}
	rng.Shuffle(len(picked), func(i, j int) { picked[i], picked[j] = picked[j], picked[i] })
	var s Schedule
	for i, f := range picked {
		f.At = warmUp + (time.Duration(i)*within+upTo(rng, within))/time.Duration(faults)
		s = s.add(f, upTo(rng, time.Second))
	}
	return s.sorted()
}

// lead moves the first fault that fits to the front.
func lead(faults []Fault, fits func(Fault) bool) {
	i := slices.IndexFunc(faults, fits)
	faults[0], faults[i] = faults[i], faults[0]
}

// deal returns one round's faults in random order, without their times.
func deal(rng *rand.Rand, source Source) []Fault {
	faults := []Fault{{Target: link, Kind: Reset}, {Target: link, Kind: Silence}}
	wiped := []Kind{Kill, Restart}[rng.IntN(2)]
	for _, kind := range []Kind{Kill, Pause, Restart} {
		anyOf := func(role string) string {
			return memberName(regions[rng.IntN(len(regions))], role, rng.IntN(perRegion))
		}
		faults = append(faults,
			Fault{Target: publisher, Kind: kind, Wipe: kind == wiped},
			Fault{Target: relay, Kind: kind, Wipe: kind == wiped},
			Fault{Target: anyOf(gateway), Kind: kind},
			Fault{Target: anyOf(shard), Kind: kind},
			Fault{Target: redis, Kind: kind},
		)
	}
	if source.Core {
		faults = append(faults, Fault{Target: core, Kind: Kill}, Fault{Target: core, Kind: Pause}, Fault{Target: core, Kind: Restart},
			Fault{Target: machine, Kind: Kill})
	}
	for i, f := range faults {
		if slices.Contains(f.victims(), core) && f.Kind != Pause {
			// Each state lasts for some polls, and either may end first.
			faults[i].Behind, faults[i].Loading = 4*corePoll+upTo(rng, time.Second), 2*corePoll+upTo(rng, time.Second)
			faults[i].Sudden = f.Kind == Kill && rng.IntN(2) == 0
			faults[i].Replaced = f.Kind == Kill && rng.IntN(2) == 0
		}
		faults[i].For = 100*time.Millisecond + upTo(rng, time.Second)
		// These are noticed only when a lease or a limit runs out.
		unnoticed := f.Kind == Silence || strings.Contains(f.Target, shard) && f.Kind != Restart
		if unnoticed || rng.IntN(4) == 0 {
			faults[i].For += outlasting
		}
	}
	rng.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	return faults
}

func upTo(rng *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(rng.Int64N(int64(limit)))
}

func (s Schedule) String() string {
	var text strings.Builder
	for _, f := range s {
		fmt.Fprintln(&text, f)
	}
	return text.String()
}

// step is one thing that a fault does.
type step struct {
	at time.Duration
	do func(testing.TB)
}

// Run does the faults, and returns when the last has been undone. A slow step delays all later
// ones, so a seed gives the same order on any machine, and no fault is cut short.
func (s Schedule) Run(t testing.TB, w *Workload) {
	t.Helper()
	var steps []step
	for _, f := range s {
		for _, victim := range f.victims() {
			f := f.on(victim)
			if w.cluster.pair != nil {
				steps = append(steps, pairSteps(w, f)...)
			} else if victim == core {
				steps = append(steps, coreSteps(w, f)...)
			} else {
				steps = append(steps,
					step{f.At, func(t testing.TB) { w.cluster.inflict(t, f) }},
					step{f.At + f.For, func(t testing.TB) { w.cluster.heal(t, f) }})
			}
		}
	}
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	var now time.Duration
	for _, next := range steps {
		time.Sleep(next.at - now)
		now = next.at
		next.do(t)
	}
}
