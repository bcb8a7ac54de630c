package tracker

import (
	"context"
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// txSearch is the search for watched transactions that confirmed without the tracker's seeing that.
type txSearch struct {
	// findMined is the last Assure's.
	findMined bool
	// covered is how far the search has looked for each of the set's sought transactions, at least.
	covered chain.Coverage
	// poll was Past.Coverage at the last search. Waiting for another paces one that keeps failing.
	poll *chain.Coverage
}

// Unplaced names watched transactions that may be in the chain, though no search has found them.
type Unplaced struct {
	Txids []chainhash.Hash
	// Searched is how far the search has got.
	Searched chain.Extent
}

// LookUp finds the blocks of those of the set's transactions that wait for a depth, or are owed a
// match. It sends nothing: Revise does, after the Ack. The result is for that Ack, and is nil if no
// transaction is in doubt. Those that are stay sought.
func (t *Tracker) LookUp(ctx context.Context, txids []chainhash.Hash) (*Unplaced, error) {
	if t.search.findMined {
		t.set.Owe(txids)
	}
	return t.place(ctx, txids)
}

func (t *Tracker) place(ctx context.Context, txids []chainhash.Hash) (*Unplaced, error) {
	if len(txids) == 0 {
		return nil, nil
	}
	txids, mempoolKnown, err := t.outsideMempool(ctx, t.set.Unplaced(txids))
	if err != nil || len(txids) == 0 {
		return nil, err
	}
	t.ports.Out.Flush()
	blocks, coverage := t.ports.Past.TxBlocks(ctx, t.at.Tip, txids)
	txids = slices.DeleteFunc(txids, func(txid chainhash.Hash) bool {
		block, found := blocks[txid]
		if found {
			t.set.Place(txid, block)
		}
		return found
	})
	if len(txids) == 0 || coverage.Extent == chain.Exhaustive {
		return nil, nil
	}

	if t.set.Seeks() {
		t.search.covered = t.search.covered.Least(coverage)
	} else {
		t.search.covered = coverage
	}
	t.search.poll = t.ports.Past.Coverage()
	t.set.Seek(txids)
	if !mempoolKnown {
		return &Unplaced{txids, chain.Unfinished}, nil
	}
	return &Unplaced{txids, coverage.Extent}, nil
}

// outsideMempool drops the transactions that are in the mempool, as the tracker will see those confirm.
func (t *Tracker) outsideMempool(ctx context.Context, list []chainhash.Hash) (_ []chainhash.Hash, mempoolKnown bool, err error) {
	keys, pending := make([]record.Fingerprint, len(list)), txids{}
	for i, txid := range list {
		keys[i] = record.TxFingerprint(txid)
	}
	mempoolKnown, err = t.withKeys(ctx, keys, func(tx *record.Tx) { pending.add(tx.ID) })
	return slices.DeleteFunc(list, func(txid chainhash.Hash) bool { return pending[txid] }), mempoolKnown, err
}

// searchDue reports whether a search could now find a sought transaction that it could not before.
func (t *Tracker) searchDue() bool {
	if !t.set.Seeks() {
		return false
	}
	poll := t.ports.Past.Coverage()
	return poll != t.search.poll && poll.Compare(t.search.covered) > 0
}

// searchAgain looks for transactions that no Ack is waiting for, and tells what comes of it.
func (t *Tracker) searchAgain(ctx context.Context, txids []chainhash.Hash) error {
	if _, err := t.place(ctx, txids); err != nil {
		return err
	}
	t.tellPlaced(ctx)
	return nil
}

// tellPlaced sends what follows from the blocks that have been looked up. During a catch-up it leaves
// that to the catch-up, since a watch must not close before it has matched.
func (t *Tracker) tellPlaced(ctx context.Context) {
	if t.phase.CatchingUp() {
		return
	}
	if t.phase == Live && t.tellMined() {
		t.sendCheckpoint(true)
	}
	t.tellBuried(ctx, t.at.Tip.Height, nil)
}

// tellMined sends the matches that find_mined owes to a client which has reached the tip, and reports
// whether there were any.
func (t *Tracker) tellMined() bool {
	mined := t.set.TakeOwed()
	for _, m := range mined {
		t.ports.Out.Matched(watchset.TxidMatch{Tx: &record.Tx{ID: m.Txid}}, t.cursorIn(m.Block))
	}
	return len(mined) > 0
}

// tellBuried sends the alarms and auto-closes that are due under a tip. Their watches end first, so
// that a client which hears of one can use its quota at once.
func (t *Tracker) tellBuried(ctx context.Context, tip uint32, cursor *eventsv1.Cursor) {
	done, burials := t.set.Buried(tip)
	if len(burials) == 0 {
		return
	}
	t.ports.Watches.Remove(ctx, done)
	for _, b := range burials {
		t.ports.Out.Buried(b, cursor)
	}
}

// recheckConfirmations follows a skip, in which a watched transaction may have been confirmed or
// reorged out. An alarm must never count from a block that has left the chain.
func (t *Tracker) recheckConfirmations(ctx context.Context) error {
	t.ports.Out.Flush()
	for _, block := range t.set.Blocks() {
		active, err := t.ports.Past.OnChain(ctx, block, t.at.Tip)
		if err != nil {
			return err
		}
		if !active {
			t.set.Disconnect(block)
		}
	}
	if t.phase.CatchingUp() {
		return nil // the catch-up places them
	}
	t.set.TakeSought()
	return t.searchAgain(ctx, t.set.Txids())
}
