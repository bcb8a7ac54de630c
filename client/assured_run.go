package client

import (
	"fmt"
	"maps"

	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

const (
	// maxRescan is the most blocks that the protocol allows one rescan without the address index.
	maxRescan = 10_000
	// maxBatch bounds the events that wait for a checkpoint that can be handed over. One more ends
	// the stream with an error. No block has room for 200,000 outputs.
	maxBatch = 4_000_000
)

// assuredRun is an Assured on one connection.
//
// The server matches an item only from its Ack on, and goes on sending checkpoints until then. So
// each edit has a debt: the first block against which it has to be matched. The debt moves from
// Assured.owed to planned, to acked, and then, if blocks have passed, to due, where rescans pay it.
// A checkpoint becomes a batch only if no debt reaches down to its block.
type assuredRun struct {
	session
	a     *Assured
	yield func(*Batch) error

	accepted bool // the server has accepted Assure
	events   []Event
	// last is the latest checkpoint, or nil if something has come that another must follow.
	last        *checkpointed
	lastYielded bool // last has become a batch

	syncing        bool // a plan is being carried out
	planned, acked uint32
	due, scanning  *span
	// rescanSize is the most blocks to ask for at once. It is never until the server has refused that.
	rescanSize uint32
	backfilled int // how many of a.backfills the server has taken

	reached map[*growing]reach
	// lastRejection has the figures for a range that turns out short.
	lastRejection *pb.NodeEvent
}

// follow returns when the connection has ended.
func (r *assuredRun) follow() error {
	if err := r.restore(); err != nil {
		return err
	}
	for {
		var chunks []chunk
		r.set.locked(func() { chunks, r.planned, r.a.owed = r.set.plan(), r.a.owed, never })
		err := r.sync(chunks)
		if err == nil {
			r.acked, r.planned = min(r.acked, r.planned), never
			err = r.sendBackfills()
		}
		if err == nil {
			err = r.release()
		}
		if err == nil && r.due != nil && r.scanning == nil {
			err = r.startRescan()
		}
		if err == nil {
			err = r.wait(r.set.wake, nil)
		}
		if err != nil {
			return err
		}
	}
}

// restore sends every item, and only then Assure, whose catch-up pays every debt above the cursor.
func (r *assuredRun) restore() error {
	if err := r.start(CategoryHeartbeat, 0, r.a.options.RawTx); err != nil {
		return err
	}
	var chunks []chunk
	r.set.locked(func() {
		r.a.restoreWallets()
		r.set.restart()
		chunks, r.a.owed, r.a.unseen = r.set.plan(), r.a.lookback, r.a.uncommitted
	})
	if err := r.sync(chunks); err != nil {
		return err
	}
	refusal, err := r.insist(0, func() *pb.SubscribeControl {
		return &pb.SubscribeControl{Msg: &pb.SubscribeControl_Assure{Assure: &pb.Assure{Cursor: r.a.from.message(), FindMined: r.a.options.FindMined}}}
	})
	if refusal != nil {
		return refusal
	}
	return err
}

func (r *assuredRun) sync(chunks []chunk) error {
	r.syncing = true
	defer func() { r.syncing = false }()
	for _, planned := range chunks {
		c, refusal, err := r.apply(planned)
		if refusal != nil {
			return refusal
		} else if err != nil {
			return err
		}
		if len(c.entries) < len(planned.entries) {
			// What was edited meanwhile is left to the next plan, which takes over the debt.
			r.set.edit(func() { r.a.owed, r.planned = min(r.a.owed, r.planned), never })
		}
		if len(c.entries) == 0 {
			continue
		}
		if r.last = nil; c.remove && r.accepted {
			r.events = append(r.events, &Removed{Items: each(c.entries, r.removed)})
		}
	}
	return nil
}

func (r *assuredRun) startRescan() error {
	// While it is refused as busy, the span counts as being scanned, so a reorg can still cut it.
	r.scanning = &span{r.due.from, r.due.from + min(r.due.to-r.due.from, r.rescanSize-1)}
	if r.due.from = r.scanning.to + 1; r.due.from > r.due.to {
		r.due = nil
	}
	asked := *r.scanning
	refusal, err := r.insist(0, func() *pb.SubscribeControl { return rescanControl(asked.from, asked.to) })
	switch {
	case refusal == nil:
		return err
	case refusal.Reason == "empty_watch_set", refusal.Reason == "invalid_range" && r.scanning.to < asked.from:
		r.endRescan()
		return r.release()
	case refusal.Reason == "range_too_large" && r.rescanSize > maxRescan:
		r.rescanSize, r.acked = maxRescan, min(r.acked, asked.from)
		r.endRescan()
		return nil
	}
	return refusal
}

func (r *assuredRun) endRescan() {
	r.scanning = nil
	r.set.signal()
}

func (r *assuredRun) receive(event Event) error {
	if !r.accepted {
		r.accepted = event.Proto().GetSetCursorResult().GetAccepted() != nil
		return nil
	}
	switch e := event.(type) {
	case *checkpointed:
		r.last, r.lastYielded = e, false
		var err error
		r.set.locked(func() { r.a.unseen, err = e.msg.Cursor.Height+1, r.checkRanges() })
		if err != nil {
			return err
		}
		return r.release()
	case *answer:
		if e.msg.GetWatchAddRejected() != nil {
			r.lastRejection = e.msg
		} else if m := e.msg.GetDescriptorRange(); m != nil {
			return r.noteRange(m)
		}
		return nil
	case *RescanEnded:
		r.last = nil
		r.endRescan()
		return nil
	case *Lagged:
		return errLagged
	case *Rewound:
		r.rewind(e.Height)
	case *ScriptMatched:
		r.noteUse(e)
	case *Retracted, *Unplaced, *OutpointSpent, *TxMatched, *PrefixMatched, *SilentPaymentMatched:
	default:
		return nil
	}
	if r.events, r.last = append(r.events, event), nil; len(r.events) > r.a.maxBatch {
		return fmt.Errorf("a batch has over %d events", r.a.maxBatch)
	}
	return nil
}

// rewind prepares for other blocks above a height. The server matches those against what it has
// acknowledged, and the rest owes them.
func (r *assuredRun) rewind(height uint32) {
	next := height + 1
	r.set.locked(func() {
		r.a.unseen, r.a.uncommitted = min(r.a.unseen, next), min(r.a.uncommitted, next)
		r.a.cover(next)
		if len(r.set.dirty) > 0 {
			r.a.owed = min(r.a.owed, next)
		}
	})
	if r.syncing {
		r.planned = min(r.planned, next)
	}
	if r.scanning != nil {
		r.scanning.to = min(r.scanning.to, height)
	}
	if r.due != nil {
		if r.due.to = min(r.due.to, height); r.due.from > r.due.to {
			r.due = nil
		}
	}
}

// release hands over the last checkpoint if it can.
func (r *assuredRun) release() error {
	if r.last == nil {
		return nil
	}
	cursor, _ := r.last.Cursor()
	if r.acked <= cursor.Height {
		if r.due != nil {
			r.acked = min(r.acked, r.due.from)
		}
		r.due = &span{r.acked, cursor.Height}
		r.set.signal()
	}
	if r.acked = never; r.lastYielded || r.due != nil || r.scanning != nil {
		return nil
	}

	var batch *Batch
	r.set.locked(func() {
		if debt := min(r.a.owed, r.planned); debt > cursor.Height && r.backfilled == len(r.a.backfills) {
			r.commitRanges()
			r.a.backfills, r.backfilled = nil, 0
			batch = &Batch{Events: r.events, Checkpoint: Checkpoint{cursor, maps.Clone(r.a.ranges)}, Live: r.last.live && debt == never}
			r.a.uncommitted, r.a.lookback = cursor.Height+1, never
		}
	})
	if batch == nil {
		return nil
	}
	r.events, r.lastYielded, r.a.from = nil, true, &cursor
	return r.yield(batch)
}
