package audit

import (
	"cmp"
	"errors"
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"
)

var (
	errWrongParent  = errors.New("a block does not extend the client's chain")
	errUnannounced  = errors.New("a disconnect is not part of an announced reorg")
	errWrongChain   = errors.New("the client did not end on the node's chain")
	errFalsePayment = errors.New("a payment is not in the block that it is kept for")
)

// safeDepth is how much lower a replay begins, if another publisher cannot tell which block four numbers name.
const safeDepth = 6

// ReorgConsistency checks that a client which applies connects and disconnects always holds a
// real branch with only that branch's payments, and at last the node's own.
func ReorgConsistency(t *Truth, recordings []Recording) error {
	var err error
	for _, r := range recordings {
		f := foldChain(t, r)
		err = errors.Join(err, f.inconsistent)
		if !slices.Equal(f.held, t.chain) {
			err = errors.Join(err, r.objection(len(r.Events)-1, errWrongChain, "it has %d blocks up to %.8s, and the node %d up to %.8s",
				len(f.held), f.tip(), len(t.chain), t.chain[len(t.chain)-1]))
		}
	}
	return err
}

// fold is the chain and the confirmed payments that a client holds. It goes on after an
// objection, so that one checker's complaint does not become another's.
type fold struct {
	t *Truth
	r Recording

	held     []chainhash.Hash                  // from the truth's base up
	payments map[chainhash.Hash]map[Match]bool // by block; only held blocks have an entry
	falling  chainhash.Hash                    // the block that the announced reorg disconnects next
	scanned  []chainhash.Hash                  // the blocks of the open rescan
	found    []Match                           // its matches so far
	resumed  Cursor                            // what the replay was asked for, until its first block
	// deepReplays counts those from a safe depth, which may be below the base.
	deepReplays int

	inconsistent, incomplete error // the first of each
}

func foldChain(t *Truth, r Recording) *fold {
	f := &fold{t: t, r: r, held: []chainhash.Hash{t.chain[0]}, payments: map[chainhash.Hash]map[Match]bool{t.chain[0]: {}}}
	for i, s := range r.states() {
		e := r.Events[i]
		if e.Kind == Opened || e.Kind == Reanchored {
			f.resumed = e.Cursor
		} else if s.anchored && (e.Kind == Connected || e.Kind == Disconnected) {
			f.beginReplay(e, s.run)
		}
		switch {
		case e.Kind == Opened:
			f.falling, f.scanned = chainhash.Hash{}, nil
		case e.fromRescan():
			f.found = append(f.found, e.Match)
		case e.Kind == Rescanned:
			f.completeRescan(i)
		case !s.anchored: // The replay will say it again.
		case e.Kind == Rescanning:
			f.beginRescan(i, e)
		case e.Kind == Reorg:
			f.falling = e.ID
		case e.Kind == Disconnected:
			f.disconnect(i, e)
		case e.Kind == Connected:
			f.connect(i, e)
		case e.Kind == Matched && e.Confirmed:
			f.keep(i, e)
		}
	}
	return f
}

func (f *fold) object(i int, rule error, format string, args ...any) {
	if f.inconsistent == nil {
		f.inconsistent = f.r.objection(i, rule, format, args...)
	}
}

func (f *fold) tip() chainhash.Hash { return f.held[len(f.held)-1] }
func (f *fold) height() uint32      { return f.t.base + uint32(len(f.held)) - 1 }

// dropFrom forgets the blocks from a height up, but never the base.
func (f *fold) dropFrom(height uint32) {
	for len(f.held) > 1 && f.height() >= height {
		delete(f.payments, f.tip())
		f.held = f.held[:len(f.held)-1]
	}
}

// beginReplay goes back with a replay that starts at a safe depth. Only four numbers of another run may be given one.
func (f *fold) beginReplay(first Event, run uint64) {
	from, top := f.resumed, first.Height
	if f.resumed = (Cursor{}); first.Kind == Connected {
		top--
	}
	if f.t.Standby && f.r.FourNumbers && from.Run != run && top+safeDepth <= from.Height {
		f.dropFrom(top + 1)
		f.deepReplays++
	}
}

func (f *fold) connect(i int, e Event) {
	if f.deepReplays > 0 && len(f.held) == 1 && e.Height <= f.t.base {
		return
	}
	if e.Height != f.height()+1 || f.t.blocks[e.ID].parent != f.tip() {
		f.object(i, errWrongParent, "the client is at %.8s, height %d", f.tip(), f.height())
		f.dropFrom(e.Height)
	}
	f.held, f.payments[e.ID], f.falling = append(f.held, e.ID), map[Match]bool{}, chainhash.Hash{}
}

func (f *fold) disconnect(i int, e Event) {
	if e.ID != f.falling {
		f.object(i, errUnannounced, "the next to go was %.8s", f.falling)
	}
	if f.falling = f.t.blocks[e.ID].parent; e.Cursor != (Cursor{}) {
		f.falling = chainhash.Hash{} // That was the reorg's last.
	}
	if f.payments[e.ID] == nil {
		return // A replay also tells of branches that the client never saw.
	}
	if e.ID != f.tip() {
		f.object(i, errUnannounced, "the client holds blocks above it, up to %.8s", f.tip())
	}
	f.dropFrom(e.Height)
}

func (f *fold) keep(i int, e Event) {
	if e.Cursor.Height != f.height() || !slices.Contains(f.t.inBlock(f.r, f.tip()), e.Match) {
		f.object(i, errFalsePayment, "the client is at %.8s, height %d", f.tip(), f.height())
	}
	f.payments[f.tip()][e.Match] = true
}

func (f *fold) beginRescan(i int, e Event) {
	f.scanned, f.found = nil, nil
	if e.Height < f.t.base || e.Height > e.To || e.To > f.height() {
		f.object(i, errFalsePayment, "the rescan covers blocks that the client, at height %d, does not hold", f.height())
		return
	}
	f.scanned = slices.Clone(f.held[e.Height-f.t.base : e.To-f.t.base+1])
}

// completeRescan files the matches, which name no block, under the blocks that the client held
// when the rescan began.
func (f *fold) completeRescan(i int) {
	if f.scanned == nil {
		return
	}
	unplaced := map[Match]bool{}
	for _, m := range f.found {
		unplaced[m] = true
	}
	for _, hash := range f.scanned {
		for _, m := range f.t.inBlock(f.r, hash) {
			if !unplaced[m] {
				f.incomplete = cmp.Or(f.incomplete, f.r.objection(i, errShortRescan, "%s in block %.8s", m, hash))
			} else if kept := f.payments[hash]; kept != nil {
				kept[m] = true
			}
			delete(unplaced, m)
		}
	}
	for m := range unplaced {
		f.object(i, errFalsePayment, "the rescan found %s, which none of its blocks has", m)
	}
	f.scanned = nil
}
