// Package tracker decides what one client is told about its watches. For an assured client it keeps
// the promise of docs/assured.md: at each Checkpoint the client has no false match and lacks no true one.
//
// It is a plain state machine. It has no goroutine and no lock, and touches only its Ports. Its caller
// walks the log, and tells it of three things:
//
//   - A record: Reorg if it is one, Apply for each event, and then Reach. Or Skip, for lost records.
//   - A control: Assure; or LookUp and then Revise, around the Ack of a change to the set.
//   - Time to Work, whenever that is Due.
//
// An error from any method means that the stream must end.
package tracker

import (
	"context"

	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/record"
)

// Phase is what the tracker owes its client.
//
//	Plain ─Assure─► Rewinding ─Rewound─► ReplayingBlocks ─tip─► ReplayingMempool ─Checkpoint─► Live
//	                    ▲                                                                       │
//	                    └──────── Assure, a reorg, a skip, a change that cannot be traced ──────┘
//
// The three phases in the middle are a catch-up. In them records give no matches, and Work finds out
// from the past and the mempool what the client lacks. If it must stop short, it begins again at a
// later place, and sends another Rewound only if there is something to take back.
//
// In any phase the set may be owed something: the past of an item that was added from a height, or the
// growth of a descriptor. Work repays that, and until then the client gets no Checkpoint.
type Phase int

// The phases.
const (
	// Plain has no promise to keep: each record gives its matches.
	Plain Phase = iota
	// Rewinding owes a Rewound, since the client may hold matches that are no longer true.
	Rewinding
	// ReplayingBlocks owes the matches of the blocks up to the tip. The client has no unconfirmed ones.
	ReplayingBlocks
	// ReplayingMempool owes the mempool's matches. The client has no unconfirmed ones yet.
	ReplayingMempool
	// Live is up to date: each record gives its matches, its retractions and a Checkpoint.
	Live
)

// Assured reports whether the client has sent Assure.
func (p Phase) Assured() bool { return p != Plain }

// CatchingUp reports whether the client is assured, and owed something.
func (p Phase) CatchingUp() bool { return p != Plain && p != Live }

// Tracker is not safe for concurrent use.
type Tracker struct {
	ports Ports
	set   *watchset.Set

	phase Phase
	at    record.Place
	// stoppedAt is where a catch-up, or a plain client's repayment, last stopped short. It is zero if one has yet to be tried.
	stoppedAt record.Offset

	// What an assured client holds.
	blocks      Told
	unconfirmed unconfirmed
	checkpoint  lastCheckpoint

	scans  scanMemo
	search txSearch
}

// New returns a Plain tracker at a place.
func New(ports Ports, at record.Place) *Tracker {
	return &Tracker{ports: ports, set: ports.Watches.Set(), at: at}
}

// Phase returns the present one.
func (t *Tracker) Phase() Phase { return t.phase }

// Assure starts a catch-up, for a client that has the matches of some blocks. With findMined, each
// transaction whose lifecycle it follows is looked up, now and when it is added, and its block is told.
// The result is LookUp's.
func (t *Tracker) Assure(ctx context.Context, from Told, findMined bool) (unplaced *Unplaced, err error) {
	t.search.findMined = findMined
	if findMined {
		if unplaced, err = t.LookUp(ctx, t.set.Txids()); err != nil {
			return nil, err
		}
	}
	t.set.Assure()
	t.phase, t.stoppedAt = Rewinding, record.Offset{}
	t.blocks, t.unconfirmed, t.checkpoint = from, unconfirmed{}, lastCheckpoint{}
	return unplaced, nil
}

// Due reports whether Work would get anywhere. It does not block.
func (t *Tracker) Due() bool {
	if t.phase.CatchingUp() {
		return t.stoppedAt != t.at.Offset() || t.phase == ReplayingMempool && t.ports.Mempool.HasMempool(t.at.Offset())
	}
	if t.owes() {
		return t.phase == Live || t.stoppedAt != t.at.Offset()
	}
	return t.searchDue()
}

// Settled reports whether Due will stay false until the tracker or its set is next changed.
func (t *Tracker) Settled() bool { return !t.phase.CatchingUp() && !t.owes() && !t.set.Seeks() }

// Work does what needs no record: it catches up, repays what it owes, or looks again for transactions that were not found.
func (t *Tracker) Work(ctx context.Context) error {
	if t.phase.CatchingUp() {
		return t.catchUp(ctx)
	}
	if t.owes() {
		return t.repayNow(ctx)
	}
	return t.searchAgain(ctx, t.set.TakeSought())
}

// NeedsBlocks reports whether the tracker must be given every block, and every change of being in
// sync. Otherwise it needs only the records that have a key of the set.
func (t *Tracker) NeedsBlocks() bool {
	return t.phase.Assured() || t.set.FollowsChain() || t.set.Extends() || t.set.InArrears()
}

// NeedsEveryTx reports whether it must be given every block and mempool event, as scan keys require.
func (t *Tracker) NeedsEveryTx() bool { return len(t.set.ScanKeys()) > 0 }

// NeedsConfirmations reports whether it must be given the events by which mined transactions leave the mempool. It
// sends nothing for those.
func (t *Tracker) NeedsConfirmations() bool {
	return len(t.unconfirmed.byKey)+len(t.unconfirmed.silent) > 0
}

// interrupt makes an assured client catch up before it hears anything else.
func (t *Tracker) interrupt() {
	if t.phase == Live {
		t.phase, t.unconfirmed.scannedThrough = Rewinding, t.at.Offset()
	}
	t.stoppedAt = record.Offset{}
}
