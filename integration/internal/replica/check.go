package replica

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"
	"github.com/btcsuite/btcd/wire/v2"

	"github.com/satcast/satcast/integration/internal/probe"
	"github.com/satcast/satcast/internal/chain"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

// The objections.
var (
	errMissing  = errors.New("the replica lacks a match")
	errFalse    = errors.New("the replica holds a false match")
	errOutdated = errors.New("the replica awaits a transaction that cannot confirm")
	errCursor   = errors.New("the Checkpoint's cursor is wrong")
	errBehind   = errors.New("the replica is not live at the tip")
)

// Check judges a replica at a Checkpoint, whose block may since have left the chain.
func (t *Truth) Check(ctx context.Context, w *Watches, l *Replica) error {
	at := blockOf(l.Cursor)
	b, err := t.block(ctx, at.Hash)
	if err != nil {
		return err
	}
	if b.BlockRef != at || l.Cursor.TxIndex != math.MaxUint32 || l.Cursor.InstanceId == 0 {
		return fmt.Errorf("%w: %s", errCursor, probe.CursorText(l.Cursor))
	}
	if err := compare(l.confirmed, b.confirmed(w)); err != nil {
		return fmt.Errorf("at block %s, %w", at, err)
	}
	return t.checkSpends(l)
}

// checkSpends does what can be done without the mempool of that moment, which the node has not
// kept: no unconfirmed transaction may be a confirmed one too, or spend the same coin as another.
func (t *Truth) checkSpends(l *Replica) error {
	spenders := map[wire.OutPoint]chainhash.Hash{}
	for x := range l.unconfirmed {
		for _, in := range t.history.inputs(x.tx) {
			if other, spent := spenders[in.PreviousOutPoint]; spent && other != x.tx {
				return fmt.Errorf("%w: one of %s and %s", errOutdated, x.tx, other)
			}
			spenders[in.PreviousOutPoint] = x.tx
		}
	}
	for b := t.blocks[blockOf(l.Cursor).Hash]; b != nil; b = b.parent {
		for _, tx := range b.txs {
			for _, in := range tx.TxIn {
				if other, spent := spenders[in.PreviousOutPoint]; spent {
					return fmt.Errorf("%w: %s, since block %s has %s", errOutdated, other, b.BlockRef, tx.id)
				}
			}
		}
	}
	return nil
}

// Check judges a replica that should have caught up with the state.
func (s State) Check(w *Watches, l *Replica) error {
	if at := blockOf(l.Cursor); at != s.tip.BlockRef || !l.Live {
		return fmt.Errorf("%w, %s: it is at %s with live=%t", errBehind, s.tip.BlockRef, at, l.Live)
	}
	mempool := entries{}
	mempool.add(w, chain.BlockRef{}, s.mempool...)
	return errors.Join(compare(l.confirmed, s.tip.confirmed(w)), compare(l.unconfirmed, mempool))
}

func compare(got, want entries) error {
	for x := range want {
		if !got[x] {
			return fmt.Errorf("%w: %s", errMissing, x)
		}
	}
	if len(got) > len(want) {
		for x := range got {
			if !want[x] {
				return fmt.Errorf("%w: %s", errFalse, x)
			}
		}
	}
	return nil
}

// Recording is all that a client read while assured, on one stream after another.
type Recording struct {
	Client  string
	Watches *Watches
	Events  []*pb.NodeEvent
	Times   []time.Time // when each was read
}

// Add records an event that has just been read.
func (r *Recording) Add(e *pb.NodeEvent) {
	r.Events, r.Times = append(r.Events, e), append(r.Times, time.Now())
}

func (r Recording) objection(i int, err error) error {
	return fmt.Errorf("%s, event %d at %s: %w\n%s", r.Client, i, r.Times[i].Format(time.StampMilli), err, Tail(r.Events[:i+1]))
}

// Audit checks that a client's replica was always exact, and that it had no false alarm.
func (t *Truth) Audit(ctx context.Context, r Recording) error {
	return errors.Join(t.exact(ctx, r), t.noFalseAlarm(ctx, r))
}

// exact judges a client's replica at every Checkpoint, and its last one against the node's state.
func (t *Truth) exact(ctx context.Context, r Recording) error {
	now, err := t.Now(ctx)
	if err != nil {
		return err
	}
	l := new(Replica)
	for i, e := range r.Events {
		if !l.Read(e) {
			continue
		}
		if err := t.Check(ctx, r.Watches, l); err != nil {
			return r.objection(i, err)
		}
	}
	if err := now.Check(r.Watches, l); err != nil {
		return fmt.Errorf("%s, at the end: %w\n%s", r.Client, err, Tail(r.Events))
	}
	return nil
}
