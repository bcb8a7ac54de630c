package subscription

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/edge-gateway/internal/history"
	"github.com/satcast/satcast/edge-gateway/internal/ring"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// wholeBlock is the tx_index of a cursor that comes after all of its block's matches.
const wholeBlock = math.MaxUint32

var errTooOld = errors.New("the cursor is too old")

// ledger is what the gateway knows of an assured client's ledger.
//
// It is either live, and follows the log record by record, or adrift. Then records give it nothing,
// and catchUp works out from history and the mempool what it lacks at the stream's place.
type ledger struct {
	live bool
	// told is the last block whose matches the client has. If partly is set, it may lack some of them.
	told   chain.BlockRef
	partly bool
	// rewound says that the client has had no unconfirmed match since the last Rewound.
	rewound bool

	// tried is where catchUp last stopped short, and forMempool says that only the mempool was lacking.
	tried      ring.Place
	forMempool bool

	// The client has unconfirmed matches of these transactions, by shard keys and by scan keys.
	pending, silent map[chainhash.Hash]bool
	// scanned is how far the present scan keys had covered the mempool when the ledger went adrift.
	scanned ring.Place

	changed      bool // since the last Checkpoint
	checkpointed time.Time
	saidLive     bool // in the last Checkpoint
}

// adrift reports whether the stream is assured and must catch up.
func (s *Subscription) adrift() bool { return s.ledger != nil && !s.ledger.live }

// live reports whether the stream is assured and need not.
func (s *Subscription) live() bool { return s.ledger != nil && s.ledger.live }

// setAdrift makes an assured stream catch up before it does anything else.
func (s *Subscription) setAdrift() {
	if s.live() {
		s.ledger.scanned, s.ledger.rewound = s.place, false
	}
	if l := s.ledger; l != nil {
		l.live, l.tried = false, ring.Place{}
	}
}

// finishAssure answers an Assure, at a place that has reached its cursor.
func (s *Subscription) finishAssure(r *reanchor) error {
	if s.rescan != nil { // its blocks need not be on the chain that the ledger starts from
		s.refuseCursor(r, eventsv1.CursorRejected_CONCURRENT_REANCHOR, errors.New("a rescan is not complete"))
		return nil
	}
	s.flush()
	l, err := s.ledgerAt(r.cursor)
	switch {
	case errors.Is(err, history.ErrUnknownBlock):
		s.refuseCursor(r, eventsv1.CursorRejected_UNKNOWN_BLOCK, err)
	case errors.Is(err, errTooOld):
		s.refuseCursor(r, eventsv1.CursorRejected_TOO_OLD, err)
	case err != nil:
		return err
	default:
		s.watches()
		o, err := s.placeForAssure(r.Msg.GetAssure())
		if err != nil {
			return err
		}
		s.ledger = l
		s.reanchoring.Store(false)
		s.emit(cursorAccepted(&eventsv1.CursorAccepted{From: r.cursor, EarliestReplayed: l.next()}))
		s.acknowledge(r.Msg.RequestId, o)
	}
	return nil
}

// ledgerAt returns the ledger of a client that has a cursor, or none.
func (s *Subscription) ledgerAt(c *eventsv1.Cursor) (*ledger, error) {
	if c == nil && s.ledger != nil {
		return &ledger{told: s.ledger.told, partly: s.ledger.partly}, nil // the earlier promise stands
	} else if c == nil {
		return &ledger{told: s.place.Tip}, nil
	}
	base, err := s.hub.history.Locate(s.ctx, c, s.place.Point)
	if err != nil {
		return nil, err
	}
	if behind := s.place.Tip.Height - base.Height; behind > history.MaxBlocks {
		return nil, fmt.Errorf("%w: it is %d blocks back, and the limit is %d", errTooOld, behind, history.MaxBlocks)
	}
	// A stream's other cursors come before their block's matches, or among them.
	l := &ledger{told: base, partly: c.InstanceId != 0 && c.TxIndex != wholeBlock && base.Height == c.Height && base.Height > 0}
	if l.next() > s.place.Tip.Height {
		return l, nil
	}
	return l, s.checkUnpruned(l.next())
}

// next returns the first height whose matches are due.
func (l *ledger) next() uint32 {
	if l.partly {
		return l.told.Height
	}
	return l.told.Height + 1
}

// checkUnpruned asks the node what it has pruned. That it refuses a block proves nothing, since it
// also does so while the block is off its chain.
func (s *Subscription) checkUnpruned(height uint32) error {
	oldest, err := s.hub.history.Oldest(s.ctx)
	if err == nil && height < oldest {
		return fmt.Errorf("%w: the node has pruned the blocks below height %d", errTooOld, oldest)
	}
	return err
}

// cursorAt returns a cursor for a block of the chain at the stream's place.
func (s *Subscription) cursorAt(block chain.BlockRef, txIndex uint32) *eventsv1.Cursor {
	c := record.Point{Position: s.place.Position, Tip: block}.Cursor()
	c.TxIndex = txIndex
	return c
}

// ledgerCursor says how far the client's ledger goes.
func (s *Subscription) ledgerCursor() *eventsv1.Cursor {
	if s.ledger.partly {
		return s.cursorAt(s.ledger.told, 0)
	}
	return s.cursorAt(s.ledger.told, wholeBlock)
}

// checkpoint is told whether the ledger has all of the source's mempool. Clients take what a live
// Checkpoint lacks as gone, so that also needs a source that is in sync.
func (s *Subscription) checkpoint(whole bool) {
	l := s.ledger
	l.changed, l.checkpointed, l.saidLive = false, time.Now(), whole && s.place.InSync()
	s.emit(&eventsv1.NodeEvent{Cursor: s.ledgerCursor(), Body: &eventsv1.NodeEvent_Checkpoint{Checkpoint: &eventsv1.Checkpoint{Live: l.saidLive}}})
}

// followEntry is due once a record has been delivered, and the place is after it.
func (s *Subscription) followEntry() {
	if l := s.ledger; s.live() && (l.changed || l.told != s.place.Tip || l.saidLive != s.place.InSync()) {
		l.told = s.place.Tip
		s.checkpoint(true)
	}
}
