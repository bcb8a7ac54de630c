package fault

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestEveryScheduleBreaksEverything(t *testing.T) {
	for seed := range uint64(200) {
		s := NewSchedule(seed, Round)
		if !slices.Equal(s, NewSchedule(seed, Round)) {
			t.Fatalf("seed %d gives two schedules", seed)
		}
		need := func(what, target string, ok func(Fault) bool) {
			if !slices.ContainsFunc(s, func(f Fault) bool { return strings.Contains(f.Target, target) && ok(f) }) {
				t.Fatalf("seed %d has no %s for the %s:\n%s", seed, what, target, s)
			}
		}
		for _, role := range []string{publisher, relay, gateway, shard, redis} {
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

func TestLongScheduleDoesOneThingToATargetAtATime(t *testing.T) {
	const duration = 10 * time.Minute
	s, healed := NewSchedule(1, duration), map[string]time.Duration{}
	for _, f := range s {
		if until, hit := healed[f.Target]; hit && f.At <= until {
			t.Fatalf("%s begins before %s", f, until)
		}
		healed[f.Target] = f.At + f.For
	}
	if end := s[len(s)-1].At; (end - duration).Abs() > Round {
		t.Errorf("the last fault is at %s", end)
	}
}
