package audit

import "errors"

var (
	errSetBack  = errors.New("a false alarm: a reorg leads to a shorter chain")
	errNeedless = errors.New("a false alarm: a reorg disconnects a block of its own new chain")
)

// NoFalseAlarm is for a run with a standby, in which no block is invalidated. It checks that every reorg is a real one,
// and not a move to a publisher that is behind.
func NoFalseAlarm() Checker {
	isReorg := func(s site) bool { return s.Kind == Reorg && s.after().Kind == Disconnected }
	return Checker{"false alarms", realReorgs, []Plant{
		{"a reorg to a shorter chain", errSetBack, isReorg, change(func(e *Event) { e.To = e.Height - 1 })},
		{"a reorg back to the same tip", errNeedless, isReorg, change(func(e *Event) { e.Other = e.ID })},
	}}
}

func realReorgs(t *Truth, recordings []Recording) (err error) {
	for _, r := range recordings {
		var reorg Event
		for i, e := range r.Events {
			if e.Kind == Reorg {
				reorg = e
			}
			if e.Kind == Reorg && e.To < e.Height {
				err = errors.Join(err, r.objection(i, errSetBack, "%s", e))
			} else if e.Kind == Disconnected && t.descends(reorg.Other, e.ID) {
				err = errors.Join(err, r.objection(i, errNeedless, "%s", reorg))
			}
		}
	}
	return err
}
