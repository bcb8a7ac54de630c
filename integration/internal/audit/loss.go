package audit

import (
	"errors"
	"slices"
)

var (
	errHole        = errors.New("a live stream has an unannounced hole")
	errLateCursor  = errors.New("the cursor of Lagged is not the last one sent")
	errUnmatched   = errors.New("a live event lacks its match")
	errShortRescan = errors.New("a complete rescan lacks a match")
	errLostPayment = errors.New("a payment on the final chain was never matched")
	errFatalEnd    = errors.New("a stream gave its client no way to go on")
)

// NoSilentLoss checks that whatever a client missed was announced, and that the documented
// recovery then found every payment.
func NoSilentLoss(t *Truth, recordings []Recording) error {
	log, _ := mergeLog(recordings) // Disagreement is for Order to report.
	var err error
	for _, r := range recordings {
		states := r.states()
		err = errors.Join(err, noHoles(r, states, log), laggedCursors(r), liveMatches(t, r, states, log),
			allPayments(t, r), retryableEnds(r))
	}
	return err
}

// between returns the known events of a run that lie between two seqs.
func between(log map[position]Event, run, after, before uint64) (events []Event) {
	for seq := after + 1; seq < before; seq++ {
		if e, known := log[position{run, seq}]; known {
			events = append(events, e)
		}
	}
	return events
}

func noHoles(r Recording, states []state, log map[position]Event) error {
	var last uint64
	for i, e := range r.Events {
		s := states[i]
		if e.breaks() {
			last = 0
		}
		if e.Seq == 0 || !s.live {
			continue
		}
		if e.Cursor.Run != 0 && e.Cursor.Run != s.run {
			return r.objection(i, errHole, "the publisher's run changed")
		}
		if last != 0 && e.Seq != last+1 {
			wanted := func(e Event) bool { return !e.ofMempool() }
			if !r.NoMempool || e.Seq <= last || slices.ContainsFunc(between(log, s.run, last, e.Seq), wanted) {
				return r.objection(i, errHole, "after seq %d", last)
			}
		}
		last = e.Seq
	}
	return nil
}

func laggedCursors(r Recording) error {
	var last Cursor
	for i, e := range r.Events {
		switch {
		case e.Kind == Opened && r.OpensLive:
			last = Cursor{} // It begins at the gateway's head.
		case e.Kind == Lagged && last != Cursor{} && e.Cursor != last:
			return r.objection(i, errLateCursor, "want %v", last)
		case e.Cursor != Cursor{}:
			last = e.Cursor
		}
	}
	return nil
}

// liveMatches requires an event's matches before the next event. Only the end of the connection
// excuses them. A client that mutes the mempool is owed those of what the others saw there.
func liveMatches(t *Truth, r Recording, states []state, log map[position]Event) error {
	var cause Event // zero while nothing is owed
	var got []Event
	for i, e := range r.Events {
		if e.liveMatch() {
			got = append(got, e)
		}
		if !e.ofFirehose() && !e.breaks() {
			continue
		}
		s, causes := states[i], []Event{cause}
		if r.NoMempool && cause.Seq != 0 {
			causes = append(causes, between(log, s.run, cause.Seq, e.Seq)...)
		}
		for _, c := range causes {
			for _, m := range t.causedBy(r, c) {
				sent := func(e Event) bool { return e.Match == m && e.Confirmed == (c.Kind == Connected) }
				if e.Kind != Opened && !slices.ContainsFunc(got, sent) {
					return r.objection(i, errUnmatched, "%s of %s", m, c)
				}
			}
		}
		if cause, got = (Event{}), got[:0]; s.live && s.watching && e.Seq != 0 {
			cause = e
		}
	}
	return nil
}

func allPayments(t *Truth, r Recording) error {
	f := foldChain(t, r)
	for i, hash := range t.chain {
		for _, m := range t.inBlock(r, hash) {
			if !f.payments[hash][m] {
				lost := r.objection(len(r.Events)-1, errLostPayment, "%s at height %d", m, t.base+uint32(i))
				return errors.Join(f.incomplete, lost)
			}
		}
	}
	return f.incomplete
}

func retryableEnds(r Recording) error {
	for i, e := range r.Events {
		if e.Kind == Failed || e.Kind == Unknown {
			return r.objection(i, errFatalEnd, "%s", e.Text)
		}
	}
	return nil
}
