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

// The kinds. The last two are for the link.
const (
	Kill    Kind = "kill -9"
	Pause   Kind = "SIGSTOP"
	Restart Kind = "SIGTERM"
	Reset   Kind = "reset"
	Silence Kind = "silence"
)

// Round is about how long it takes to do every kind of fault to every role.
const Round = 22 * time.Second

// outlasting is longer than a shard's lease and the lowered silence limit.
const outlasting = 3500 * time.Millisecond

// Fault is one outage.
type Fault struct {
	At, For time.Duration
	Target  string
	Kind    Kind
	Wipe    bool // Delete the target's copy of the log while it is down.
}

func (f Fault) String() string {
	text := fmt.Sprintf("%6.1fs  %-14s %s for %.1fs", f.At.Seconds(), f.Target, f.Kind, f.For.Seconds())
	if f.Wipe {
		text += ", wiped"
	}
	return text
}

// Schedule is a list of faults. They may overlap, but not on one target.
type Schedule []Fault

// NewSchedule returns as many rounds as fit the duration, and at least one.
func NewSchedule(seed uint64, duration time.Duration) Schedule {
	rng := rand.New(rand.NewPCG(seed, 0))
	var s Schedule
	free := map[string]time.Duration{}
	for round := range max(1, duration/Round) {
		faults := deal(rng)
		if round == 0 {
			// While every client is still connected, a new run of the log is sure to lag some.
			i := slices.IndexFunc(faults, func(f Fault) bool { return f.Target == publisher && f.Kind == Kill })
			faults[0], faults[i] = faults[i], faults[0]
		}
		slot := max(Round, duration/max(1, duration/Round)) / time.Duration(len(faults))
		for _, f := range faults {
			f.At = max(time.Duration(len(s))*slot+upTo(rng, slot), free[f.Target])
			free[f.Target] = f.At + f.For + upTo(rng, time.Second) + time.Millisecond
			s = append(s, f)
		}
	}
	slices.SortStableFunc(s, func(a, b Fault) int { return cmp.Compare(a.At, b.At) })
	return s
}

// NewSample returns a few faults of one round, drawn closer together. Many seeds of this try more
// overlaps than whole rounds would in the same time.
func NewSample(seed uint64, faults int, within time.Duration) Schedule {
	rng := rand.New(rand.NewPCG(seed, 0))
	var s Schedule
	for _, f := range deal(rng) {
		if len(s) < faults && !slices.ContainsFunc(s, func(other Fault) bool { return other.Target == f.Target }) {
			f.At = (time.Duration(len(s))*within + upTo(rng, within)) / time.Duration(faults)
			s = append(s, f)
		}
	}
	return s
}

// deal returns one round's faults in random order, without their times.
func deal(rng *rand.Rand) []Fault {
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
	for i, f := range faults {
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

// Run does the faults, and returns when the last has been undone. A slow step delays all later
// ones, so a seed gives the same order on any machine, and no fault is cut short.
func (s Schedule) Run(t testing.TB, c *Cluster) {
	t.Helper()
	type step struct {
		at time.Duration
		do func(testing.TB, Fault)
		f  Fault
	}
	var steps []step
	for _, f := range s {
		steps = append(steps, step{f.At, c.inflict, f}, step{f.At + f.For, c.heal, f})
	}
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	var now time.Duration
	for _, next := range steps {
		time.Sleep(next.at - now)
		now = next.at
		next.do(t, next.f)
	}
}
