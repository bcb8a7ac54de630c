package replica

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// The false alarms.
var (
	errRetracted = errors.New("a false alarm: a transaction is retracted")
	errVanished  = errors.New("a false alarm: a live Checkpoint lacks a match")
	errRewound   = errors.New("a false alarm: a Rewound takes a block")
)

// alarms follows one client over all its streams. Whenever the client loses a transaction or a
// block, a deed that had begun by then must have removed it. So a later rival excuses no earlier
// loss. A deed explains one loss of each thing, so an old reorg does not excuse a new one either.
type alarms struct {
	truth   *Truth
	replica Replica
	// held is the matches that were committed, confirmed or not, and have not been lost since.
	// One may be absent for as long as Checkpoints are not live.
	held map[match]bool
	// lost counts the committed losses. losing is those since the last Checkpoint, which the next
	// stream may tell again.
	lost   map[chainhash.Hash]int
	losing map[chainhash.Hash]bool
	// place is the cursor of the last Rewound or Checkpoint, which says whose log the stream has, and how much of it.
	place *pb.Cursor
}

// noFalseAlarm checks that a client lost nothing that the chain and the mempool kept.
func (t *Truth) noFalseAlarm(ctx context.Context, r Recording) error {
	a := alarms{truth: t, held: map[match]bool{}, lost: map[chainhash.Hash]int{}, losing: map[chainhash.Hash]bool{}}
	for i, e := range r.Events {
		if err := a.read(ctx, e, r.Times[i]); err != nil {
			return r.objection(i, err)
		}
	}
	return nil
}

func (a *alarms) read(ctx context.Context, e *pb.NodeEvent, when time.Time) error {
	if isRewound(e) || isCheckpoint(e) {
		a.place = e.Cursor
	}
	switch a.replica.Read(e); {
	case e.GetSetCursorResult().GetAccepted() != nil:
		clear(a.losing)
	case e.GetMatchRetracted() != nil:
		id := hash(e.GetMatchRetracted().Txid)
		return a.lose(id, when, errRetracted, id)
	case isRewound(e) && a.replica.Cursor != nil:
		return a.rewind(ctx, e.Cursor.GetHeight(), when)
	case isCheckpoint(e):
		return a.commit(when)
	}
	return nil
}

func (a *alarms) rewind(ctx context.Context, height uint32, when time.Time) error {
	b, err := a.truth.block(ctx, blockOf(a.replica.Cursor).Hash)
	for ; err == nil && b.Height > height; b = b.parent {
		err = a.lose(b.Hash, when, errRewound, b.BlockRef)
	}
	return err
}

func (a *alarms) commit(when time.Time) error {
	has := map[match]bool{}
	for _, side := range []entries{a.replica.confirmed, a.replica.unconfirmed} {
		for x := range side {
			has[x.match] = true
		}
	}
	for m := range a.held {
		if has[m] || !a.replica.Live && !a.losing[m.tx] {
			continue
		}
		if err := a.lose(m.tx, when, errVanished, m); err != nil {
			return err
		}
		delete(a.held, m)
	}
	maps.Copy(a.held, has)
	for id := range a.losing {
		a.lost[id]++
	}
	clear(a.losing)
	return nil
}

func (a *alarms) lose(id chainhash.Hash, when time.Time, alarm error, what fmt.Stringer) error {
	a.losing[id] = true
	if err := a.explain(id, when, alarm); err != nil {
		return fmt.Errorf("%w, %s; %w", alarm, what, err)
	}
	return nil
}

func (a *alarms) explain(id chainhash.Hash, when time.Time, alarm error) error {
	h := a.truth.history
	switch {
	case h.nodes == nil:
		if falls := h.fallsBefore(id, when); a.lost[id] >= falls {
			return fmt.Errorf("by then it had been removed %d times, and the client had lost it %d times", falls, a.lost[id])
		}
		return nil
	case errors.Is(alarm, errRewound):
		return h.nodes.overtaken(id, a.replica.Cursor.Height, when)
	case errors.Is(alarm, errRetracted) && len(h.rivals(id, when)) == 0:
		return errors.New("nothing conflicted with it")
	default:
		return h.nodes.lacked(id, a.place, when)
	}
}
