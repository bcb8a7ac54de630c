package fault

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestEveryScheduleBreaksEverything(t *testing.T) {
	for seed := range uint64(200) {
		source := Source{Core: seed%2 == 0}
		s := NewSchedule(seed, source, Round)
		if !slices.Equal(s, NewSchedule(seed, source, Round)) {
			t.Fatalf("seed %d gives two schedules", seed)
		}
		need := func(what, target string, ok func(Fault) bool) {
			if !slices.ContainsFunc(s, func(f Fault) bool { return strings.Contains(f.Target, target) && ok(f) }) {
				t.Fatalf("seed %d has no %s for the %s:\n%s", seed, what, target, s)
			}
		}
		roles := []string{publisher, relay, gateway, shard, redis}
		if source.Core {
			roles = append(roles, core)
			need("crash", machine, func(f Fault) bool { return f.Kind == Kill })
		}
		for _, role := range roles {
			for _, kind := range []Kind{Kill, Pause, Restart} {
				need(string(kind), role, func(f Fault) bool { return f.Kind == kind })
			}
		}
		for _, role := range []string{publisher, relay} {
			need("wipe", role, func(f Fault) bool { return f.Wipe })
		}
		need("reset", link, func(f Fault) bool { return f.Kind == Reset })
		need("long silence", link, func(f Fault) bool { return f.Kind == Silence && f.For > outlasting })
		need("long pause", shard, func(f Fault) bool { return f.Kind == Pause && f.For > outlasting })
	}
}

func TestEverySampleCrashesItsSource(t *testing.T) {
	for seed := range uint64(200) {
		source, node := Source{}, publisher
		if seed%2 == 0 {
			source, node = Source{Core: true}, core
		}
		s := NewSample(seed, source, 6, 4*time.Second)
		if len(s) != 6 || !slices.ContainsFunc(s, func(f Fault) bool { return f.Kind == Kill && slices.Contains(f.victims(), node) }) {
			t.Fatalf("seed %d gives:\n%s", seed, s)
		}
		oneThingAtATime(t, s)
	}
}

func TestLongScheduleDoesOneThingToAVictimAtATime(t *testing.T) {
	const duration = 10 * time.Minute
	for _, source := range []Source{{}, {Core: true}} {
		s := NewSchedule(1, source, duration)
		oneThingAtATime(t, s)
		if end := s[len(s)-1].At; (end - duration).Abs() > Round {
			t.Errorf("on %s, the last fault is at %s", source, end)
		}
	}
}

func oneThingAtATime(t *testing.T, s Schedule) {
	t.Helper()
	healed := map[string]time.Duration{}
	for _, f := range s {
		for _, victim := range f.victims() {
			if until, hit := healed[victim]; hit && f.At <= until {
				t.Fatalf("%s begins before %s", f, until)
			}
			healed[victim] = f.end()
		}
	}
}

func TestPairSchedulesBreakEitherPublisherInEveryWay(t *testing.T) {
	seen := map[Fault]bool{}
	for seed := range uint64(500) {
		s := NewPairSchedule(seed)
		oneThingAtATime(t, s)
		for i, f := range s {
			seen[Fault{Target: f.Target, Kind: f.Kind, Wipe: f.Wipe}] = true
			for _, later := range s[i+1:] {
				if later.At <= f.end() && (f.excludes(later) || later.excludes(f)) {
					t.Fatalf("seed %d overlaps two faults:\n%s", seed, s)
				}
			}
		}
	}
	// Four kinds for each process, two for each of its three cuts, and four between the nodes.
	if want := 2*(4+2*3) + 4; len(seen) != want {
		t.Errorf("there are %d kinds of fault, want %d: %v", len(seen), want, seen)
	}
}
