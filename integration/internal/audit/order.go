package audit

import (
	"errors"
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"
)

var (
	errBackwards = errors.New("the stream does not follow the log")
	errDisagree  = errors.New("one position has two events")
	errLateLeave = errors.New("a block's leave events do not come right before it")
	errNoCause   = errors.New("a match does not follow its cause")
	errDoubled   = errors.New("a live match is doubled")
)

// Order checks that every stream follows the one log.
func Order(t *Truth, recordings []Recording) error {
	_, err := mergeLog(recordings)
	for _, r := range recordings {
		states := r.states()
		err = errors.Join(err, seqsRise(r, states), leavesComeFirst(r, states), matchesFollow(t, r))
	}
	return err
}

type position struct{ run, seq uint64 }

// mergeLog puts together as much of the log as any client saw, and reports the first disagreement.
func mergeLog(recordings []Recording) (log map[position]Event, err error) {
	log = map[position]Event{}
	for _, r := range recordings {
		for i, s := range r.states() {
			e := r.Events[i]
			if e.Seq == 0 || s.run == 0 {
				continue
			}
			at := position{s.run, e.Seq}
			if first, seen := log[at]; !seen {
				log[at] = e
			} else if first != e && err == nil {
				err = r.objection(i, errDisagree, "another stream has %s", first)
			}
		}
	}
	return log, err
}

func seqsRise(r Recording, states []state) error {
	var last position
	lagged := false
	for i, e := range r.Events {
		s := states[i]
		switch {
		case e.Kind == Lagged:
			lagged = true
		case e.breaks():
			last = position{}
		case e.ofChain() && e.Seq == 0 && s.live:
			return r.objection(i, errBackwards, "a replayed event among live ones")
		case e.Seq != 0:
			mayRestart := lagged && (s.run == 0 || s.run != last.run)
			if e.Seq <= last.seq && !mayRestart {
				return r.objection(i, errBackwards, "seq %d came before", last.seq)
			}
			last, lagged = position{s.run, e.Seq}, false
		}
	}
	return nil
}

// leavesComeFirst allows for a reorg, in which the leave events of all new blocks precede the first.
func leavesComeFirst(r Recording, states []state) error {
	awaited := map[chainhash.Hash]bool{}
	var previous Event
	for i, e := range r.Events {
		if e.breaks() {
			clear(awaited)
			previous = e
		}
		if !e.ofFirehose() || !states[i].live {
			continue
		}
		newStep := e.Kind == Heartbeat || e.Kind == Reorg || previous.Kind == Connected && e.Kind != Connected
		if newStep && len(awaited) > 0 {
			return r.objection(i, errLateLeave, "the block has not followed")
		}
		if e.Kind == Mined && previous.Kind == Connected && previous.ID == e.Other {
			return r.objection(i, errLateLeave, "the block came first")
		}
		switch previous = e; e.Kind {
		case Mined:
			awaited[e.Other] = true
		case Connected:
			delete(awaited, e.ID)
		}
	}
	return nil
}

func matchesFollow(t *Truth, r Recording) error {
	type key struct {
		Match
		confirmed bool
	}
	var cause Event
	seen := map[key]bool{}
	for i, e := range r.Events {
		if e.ofFirehose() || e.breaks() {
			cause = e
			clear(seen)
		}
		if !e.liveMatch() {
			continue
		}
		if !e.Confirmed && r.NoMempool {
			cause = Event{Kind: Entered, ID: e.Match.Tx}
		}
		fits := cause.Kind == Entered
		if e.Confirmed {
			fits = cause.Kind == Connected && cause.Seq != 0 && cause.Cursor == e.Cursor
		}
		if !fits || !slices.Contains(t.causedBy(r, cause), e.Match) {
			return r.objection(i, errNoCause, "it follows %s", cause)
		}
		k := key{e.Match, e.Confirmed}
		if seen[k] {
			return r.objection(i, errDoubled, "%s", e.Match)
		}
		seen[k] = true
	}
	return nil
}
