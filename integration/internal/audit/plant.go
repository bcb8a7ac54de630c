package audit

import (
	"errors"
	"fmt"
	"slices"
)

// Checker is one guarantee, with faults that it must notice.
type Checker struct {
	Name   string
	Check  func(*Truth, []Recording) error
	Plants []Plant
}

// Plant is a fault to put into a real recording.
type Plant struct {
	Name string
	rule error // the objection that it must raise
	fits func(site) bool
	// edit may change the events in place. They are a copy.
	edit func(events []Event, i int) []Event
}

// site is an event that has another on each side.
type site struct {
	Event
	state
	r Recording
	i int
}

func (s site) before() Event { return s.r.Events[s.i-1] }
func (s site) after() Event  { return s.r.Events[s.i+1] }

// amidLive reports whether the event and its neighbours are live, and of an unfiltered firehose.
func (s site) amidLive() bool {
	return s.live && !s.r.NoMempool && s.before().Seq != 0 && s.after().Seq != 0
}

// Catches plants a fault in a copy of the first recording that has a place for it. It fails
// unless the checker then raises the objection that the fault deserves.
func (c Checker) Catches(p Plant, t *Truth, recordings []Recording) error {
	for _, r := range recordings {
		states := r.states()
		for i := 1; i < len(r.Events)-1; i++ {
			// The state is the one before the event, so that what precedes it is known to be live too.
			if !p.fits(site{r.Events[i], states[i-1], r, i}) {
				continue
			}
			tampered := r
			tampered.Events = p.edit(slices.Clone(r.Events), i)
			if err := c.Check(t, []Recording{r, tampered}); !errors.Is(err, p.rule) {
				return errors.Join(fmt.Errorf("planted at event %d of %s, it did not object that %w", i, r.Client, p.rule), err)
			}
			return nil
		}
	}
	return errors.New("no recording has a place for it")
}

func drop(events []Event, i int) []Event   { return slices.Delete(events, i, i+1) }
func double(events []Event, i int) []Event { return slices.Insert(events, i, events[i]) }

// swap exchanges an event with the one before it.
func swap(events []Event, i int) []Event {
	events[i-1], events[i] = events[i], events[i-1]
	return events
}

func change(edit func(*Event)) func([]Event, int) []Event {
	return func(events []Event, i int) []Event {
		edit(&events[i])
		return events
	}
}

// Checkers returns the three guarantees.
func Checkers() []Checker {
	return []Checker{
		{"order", Order, orderPlants()},
		{"no silent loss", NoSilentLoss, lossPlants()},
		{"reorg consistency", ReorgConsistency, reorgPlants()},
	}
}

func isBlockMatch(s site) bool { return s.liveMatch() && s.Confirmed && s.anchored && s.watching }

func orderPlants() []Plant {
	plain := func(s site) bool { return s.amidLive() && s.ofMempool() && s.run != 0 }
	return []Plant{
		{"two events swapped", errBackwards, plain, swap},
		{"an event doubled", errBackwards, plain, double},
		{"another event at a position", errDisagree, plain, change(func(e *Event) { e.ID[0]++ })},
		{"a match doubled", errDoubled, isBlockMatch, double},
		{"a match before its block", errNoCause, func(s site) bool { return isBlockMatch(s) && s.before().Kind == Connected }, swap},
		{
			"a leave event after its block, with seqs that rise", errLateLeave,
			func(s site) bool {
				return s.amidLive() && s.Kind == Connected && s.before().Kind == Mined && s.before().Other == s.ID
			},
			func(events []Event, i int) []Event {
				events[i-1].Seq, events[i].Seq = events[i].Seq, events[i-1].Seq
				return swap(events, i)
			},
		},
	}
}

func lossPlants() []Plant {
	return []Plant{
		{"an event dropped", errHole, func(s site) bool { return s.amidLive() && s.Seq != 0 }, drop},
		{"a Lagged removed", errHole, func(s site) bool { return s.Kind == Lagged && s.hidesHole() }, drop},
		{
			"a Lagged with a cursor past the hole", errLateCursor,
			func(s site) bool { return s.Kind == Lagged && s.anchored }, change(func(e *Event) { e.Cursor.Height++ }),
		},
		{
			"a mempool match dropped", errUnmatched,
			func(s site) bool { return s.liveMatch() && !s.Confirmed && s.watching && s.amidLive() }, drop,
		},
		{
			"a block's match dropped", errUnmatched,
			func(s site) bool { return isBlockMatch(s) && s.after().Seq != 0 }, drop,
		},
		{
			"a rescan's match dropped", errShortRescan,
			func(s site) bool { return s.fromRescan() && s.after().Kind == Rescanned && s.r.onlyRescans() }, drop,
		},
		{
			"every rescan left out", errLostPayment,
			func(s site) bool { return s.Kind == Rescanned && s.r.onlyRescans() },
			func(events []Event, _ int) []Event {
				return slices.DeleteFunc(events, func(e Event) bool { return e.Kind == Rescanned })
			},
		},
		{"a fatal end", errFatalEnd, func(s site) bool { return s.Kind == Ended }, change(func(e *Event) { e.Kind = Failed })},
	}
}

func reorgPlants() []Plant {
	lastDisconnect := func(s site) bool {
		return s.Kind == Disconnected && s.anchored && s.Seq != 0 && s.Cursor != Cursor{} && s.next(Event.ofChain).Kind == Connected
	}
	return []Plant{
		{"a disconnect removed", errWrongParent, lastDisconnect, drop},
		{
			"a reorg's announcement removed", errUnannounced,
			func(s site) bool {
				return s.Kind == Reorg && s.Seq != 0 && s.anchored && s.after().Kind == Disconnected
			}, drop,
		},
		{
			"a block dropped", errWrongParent,
			func(s site) bool { return s.Kind == Connected && s.anchored && s.after().Kind == Connected }, drop,
		},
		{
			"a recording cut short", errWrongChain,
			func(s site) bool { return s.Kind == Connected }, func(events []Event, i int) []Event { return events[:i] },
		},
		{"a payment that its block lacks", errFalsePayment, isBlockMatch, change(func(e *Event) { e.Match.Tx[0]++ })},
	}
}

// next returns the first later event of the stretch that is wanted, or none.
func (s site) next(wanted func(Event) bool) Event {
	for _, e := range s.r.Events[s.i+1:] {
		if e.breaks() {
			break
		} else if wanted(e) {
			return e
		}
	}
	return Event{}
}

// hidesHole reports whether live events on both sides would show what was skipped.
func (s site) hidesHole() bool {
	for _, e := range slices.Backward(s.r.Events[:s.i]) {
		if e.breaks() || e.Kind == Acked {
			break
		} else if e.Seq != 0 {
			next := s.next(Event.ofFirehose).Seq
			return s.live && !s.r.NoMempool && next != 0 && next != e.Seq+1
		}
	}
	return false
}

// onlyRescans reports whether the client owes all its payments to rescans that no Lagged disturbed.
func (r Recording) onlyRescans() bool {
	return !slices.ContainsFunc(r.Events, func(e Event) bool { return e.liveMatch() || e.Kind == Lagged })
}
