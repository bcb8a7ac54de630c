package fault

import (
	"errors"
	"math"

	"github.com/btcsuite/btcd/chainhash/v2"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/integration/internal/audit"
	"github.com/satcast/satcast/integration/internal/probe"
	pb "github.com/satcast/satcast/proto/satd/events/v1"
)

const nothingOwed = math.MaxUint32

var (
	errLagged  = errors.New("the client reconnects after Lagged")
	errRefused = errors.New("a control was refused")
)

// phase is how far a connection is through the protocol's steps of recovery.
type phase int

const (
	lagging     phase = iota // Lagged has come, and the client has yet to act.
	reanchoring              // It has sent SetCursor.
	adding                   // It has sent its watches.
	following
)

// recovery does what docs/reference/protocol.md tells a client to: resume from the last cursor, add the
// watches, wait for the Ack, and rescan.
type recovery struct {
	cursor *pb.Cursor
	first  uint32         // the height at which the client began
	tip    chainhash.Hash // of the last block connected
	// owed is the height from which matches may be missing. It lasts until a rescan is complete.
	owed uint32

	// The rest is about the current connection.
	habits   Habits
	conn     *probe.Raw
	phase    phase
	scanning bool
	outdated bool // Lagged has come since the rescan was sent.
	// rescanning lasts from the rescan's acceptance, and live is the cursor of the last live block since.
	rescanning bool
	live       audit.Cursor
}

func (r *recovery) opened(h Habits, conn *probe.Raw) {
	r.habits, r.conn, r.scanning, r.rescanning = h, conn, false, false
	if h.Transport == probe.Watch {
		r.send(&pb.SetCategories{Categories: h.categories()})
		r.reanchor()
	} else {
		r.anchored()
	}
}

func (r *recovery) recovered() bool { return r.phase == following && r.owed == nothingOwed }

// send leaves a broken stream for the next read to report, which has its code.
func (r *recovery) send(m proto.Message) { _ = r.conn.Send(m) }

func (r *recovery) reanchor() {
	r.phase = reanchoring
	r.send(&pb.SetCursor{Cursor: r.cursor})
}

// anchored is called when a replay from the cursor is about to begin.
func (r *recovery) anchored() {
	if !r.habits.CanWatch() {
		r.phase = following
		return
	}
	// A block's cursor comes before its matches, so its own height is in doubt too.
	r.phase, r.owed = adding, min(r.owed, r.cursor.Height)
	add := &pb.AddScripts{}
	for _, a := range r.habits.Watches {
		if script := a.ScriptHash(); r.habits.Legacy {
			add.Scripthashes = append(add.Scripthashes, script[:])
		} else {
			add.Addresses = append(add.Addresses, a.String())
		}
	}
	r.send(&pb.SubscribeControl{RequestId: 1, Msg: &pb.SubscribeControl_AddScripts{AddScripts: add}})
	if r.habits.Legacy {
		r.send(&pb.SetCursor{}) // Its refusal stands in for the Ack.
	}
}

// sortOut takes the cursor off a rescan's match, which is how the checkers tell it from a live one.
func (r *recovery) sortOut(e audit.Event) audit.Event {
	switch {
	case e.Kind == audit.Rescanning, e.Kind == audit.Rescanned:
		r.rescanning, r.live = e.Kind == audit.Rescanning, audit.Cursor{}
	case e.Kind == audit.Connected && e.Seq != 0:
		r.live = e.Cursor
	case e.Kind == audit.Matched && r.rescanning && e.Cursor != r.live:
		e.Cursor = audit.Cursor{}
	}
	return e
}

// handle returns an error if the client should reconnect.
func (r *recovery) handle(e audit.Event, msg *pb.NodeEvent) error {
	switch {
	case e.Kind == audit.Declined, e.Kind == audit.Unknown:
		return errRefused
	case e.Kind == audit.Rescanned:
		if r.scanning = false; !r.outdated {
			r.owed = nothingOwed
		}
	case e.Kind == audit.Reanchored:
		r.anchored()
	case r.phase == lagging && e.Seq != 0:
		// Acting one event late puts the far side of the hole on record.
		if !r.habits.CanWatch() {
			return errLagged
		}
		r.reanchor()
	case r.phase <= reanchoring: // These cursors lie beyond a hole, and must not be stored.
	case e.Kind == audit.Lagged:
		r.phase, r.outdated, r.cursor = lagging, true, msg.GetLagged().ResumeCursor
	case e.Kind == audit.Acked:
		r.phase = following
	default:
		r.follow(e, msg.Cursor)
	}
	if r.phase == following && r.owed != nothingOwed && !r.scanning {
		r.scanning, r.outdated = true, false
		r.send(&pb.RescanBlocks{FromHeight: max(r.first, min(r.owed, r.cursor.Height)), ToHeight: math.MaxUint32})
	}
	return nil
}

func (r *recovery) follow(e audit.Event, cursor *pb.Cursor) {
	if e.Cursor != (audit.Cursor{}) {
		r.cursor = cursor
	}
	if e.Kind == audit.Connected {
		r.tip = e.ID
	}
	// A replay from a safe depth begins below the cursor.
	if (e.Kind == audit.Disconnected || e.Kind == audit.Connected) && r.owed != nothingOwed {
		r.owed = min(r.owed, e.Height)
	}
}
