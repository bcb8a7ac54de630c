package audit

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Tally counts what the recordings put to the test. Checkers pass easily when nothing happened.
type Tally map[string]int

// required is what every run must have had.
var required = []string{
	"live reorgs", "replayed reorgs", "replacements", "mempool matches", "block matches", "rescan matches",
	"spends matched", "Lagged", "streams ended", "reconnects", "moves between regions",
}

// Count tallies the recordings.
func Count(recordings []Recording) Tally {
	t := Tally{}
	count := func(name string, happened bool) {
		if happened {
			t[name]++
		}
	}
	for _, r := range recordings {
		region, open := "", false
		for _, e := range r.Events {
			t["events"]++
			count("live reorgs", e.Kind == Reorg && e.Seq != 0)
			count("replayed reorgs", e.Kind == Reorg && e.Seq == 0)
			count("replacements", e.Kind == Replaced)
			count("mempool matches", e.liveMatch() && !e.Confirmed)
			count("block matches", e.liveMatch() && e.Confirmed)
			count("rescan matches", e.fromRescan())
			count("spends matched", e.Kind == Matched && !e.Match.Output)
			count("Lagged", e.Kind == Lagged)
			count("controls refused", e.Kind == Declined)
			switch e.Kind {
			case Opened:
				count("reconnects", region != "")
				count("moves between regions", region != "" && region != e.Text)
				region, open = e.Text, true
			case Ended, Left, Failed:
				count("streams ended", open && e.Kind == Ended)
				count("attempts failed", !open)
				open = false
			}
		}
	}
	return t
}

// DeepReplays counts the replays that began at a safe depth.
func (t *Truth) DeepReplays(recordings []Recording) (n int) {
	for _, r := range recordings {
		n += foldChain(t, r).deepReplays
	}
	return n
}

// Missing returns what should have happened and did not.
func (t Tally) Missing() []string {
	return slices.DeleteFunc(slices.Clone(required), func(name string) bool { return t[name] > 0 })
}

func (t Tally) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(t)) {
		parts = append(parts, fmt.Sprint(t[name], " ", name))
	}
	return strings.Join(parts, ", ")
}
