package tracker

import (
	"math"
	"time"

	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// WholeBlock is the tx_index of a cursor that comes after all of its block's matches.
const WholeBlock = math.MaxUint32

// progressInterval is how long a catch-up that finds nothing goes without a Checkpoint. Heartbeats
// wait behind it, so this also shows the client that the stream is alive.
const progressInterval = time.Second

// Told says which blocks' matches a client has.
type Told struct {
	// Last is the highest block of which it has any.
	Last chain.BlockRef
	// Next is the first height whose matches are due: the one after Last, or Last's own.
	Next uint32
}

// Through is for a client that has all the matches up to a block.
func Through(block chain.BlockRef) Told { return Told{block, block.Height + 1} }

// Into is for a client that may lack some of a block's matches.
func Into(block chain.BlockRef) Told { return Told{block, block.Height} }

// Told returns what an assured client has.
func (t *Tracker) Told() Told { return t.blocks }

// lastCheckpoint tells when the next is due.
type lastCheckpoint struct {
	sent time.Time
	live bool
	// outdated says that a match or a retraction has followed it, or that a later one was held back.
	outdated bool
}

// Checkpoint has an assured client commit what it has been sent, such as a rescan's matches.
func (t *Tracker) Checkpoint() {
	if t.phase.Assured() {
		t.sendCheckpoint(t.phase == Live)
	}
}

// sendCheckpoint is told whether the client has all of the source's mempool. Clients take what a live
// Checkpoint lacks as gone, so that also needs a source that is in sync.
func (t *Tracker) sendCheckpoint(complete bool) {
	if t.owes() {
		t.checkpoint.outdated = true
		t.keepAlive()
		return
	}
	t.checkpoint = lastCheckpoint{sent: time.Now(), live: complete && t.at.InSync()}
	t.ports.Out.Checkpoint(t.toldCursor(), t.checkpoint.live)
}

func (t *Tracker) progressDue() bool { return time.Since(t.checkpoint.sent) > progressInterval }

// keepAlive stands in for the Checkpoints of a long search that may send none.
func (t *Tracker) keepAlive() {
	if t.progressDue() {
		t.checkpoint.sent = time.Now()
		t.ports.Out.KeepAlive()
	}
}

// toldCursor is the cursor from which the client would resume.
func (t *Tracker) toldCursor() *eventsv1.Cursor {
	c := t.cursorIn(t.blocks.Last)
	if t.blocks == Through(t.blocks.Last) {
		c.TxIndex = WholeBlock
	}
	return c
}

// cursorIn is for the matches of a block of the tracker's chain.
func (t *Tracker) cursorIn(block chain.BlockRef) *eventsv1.Cursor {
	return record.Point{Position: t.at.Position, Tip: block}.Cursor()
}
