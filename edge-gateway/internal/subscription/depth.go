package subscription

import (
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// maxUnplaced is how many txids an Ack names, which keeps it well under what clients can read.
const maxUnplaced = 10_000

var unplacedReasons = map[chain.Extent]eventsv1.Unplaced_Reason{
	chain.Unfinished:  eventsv1.Unplaced_SEARCHING,
	chain.RecentOnly:  eventsv1.Unplaced_NO_INDEX,
	chain.PartOfIndex: eventsv1.Unplaced_INDEX_BUILDING,
}

// txSearch is a stream's search for watched transactions that confirmed without its seeing that.
type txSearch struct {
	// findMined is the last Assure's: each lifecycle is looked up, and its block is told.
	findMined bool
	// covered is how far the publisher has looked for each of the set's sought transactions, at least.
	covered chain.Coverage
	// poll was the gateway's latest at the last search. Waiting for another paces one that keeps failing.
	poll *chain.Coverage
}

// placeTxs looks up the blocks of those txids that need one. It returns what the client should be told
// of those that may be in the chain unfound, or nil. They stay sought, and a failure only adds to them.
func (s *Subscription) placeTxs(txids []chainhash.Hash) (*eventsv1.Unplaced, error) {
	if len(txids) == 0 {
		return nil, nil
	}
	unplaced, sure, err := s.outsideMempool(s.set.Unplaced(txids))
	if err != nil || len(unplaced) == 0 {
		return nil, err
	}
	s.flush()
	blocks, coverage, err := s.hub.history.TxBlocks(s.ctx, s.place.Tip, unplaced)
	if err != nil {
		s.hub.cfg.Log.Debug("cannot look up watched transactions yet", "error", err)
	}
	unplaced = slices.DeleteFunc(unplaced, func(txid chainhash.Hash) bool {
		block, found := blocks[txid]
		if found {
			s.set.Place(txid, block)
		}
		return found
	})
	if len(unplaced) == 0 || coverage.Extent == chain.Exhaustive {
		return nil, nil
	}

	if s.set.Seeks() {
		s.search.covered = s.search.covered.Least(coverage)
	} else {
		s.search.covered = coverage
	}
	s.search.poll = s.hub.coverage.latest()
	s.set.Seek(unplaced)
	notice := &eventsv1.Unplaced{Count: uint32(len(unplaced)), Reason: unplacedReasons[coverage.Extent], RecentBlocks: chain.RecentBlocks}
	if !sure {
		notice.Reason = eventsv1.Unplaced_SEARCHING
	}
	for i := range min(len(unplaced), maxUnplaced) {
		notice.Txids = append(notice.Txids, unplaced[i][:])
	}
	return notice, nil
}

// outsideMempool drops the txids that are in the mempool at the stream's place, as the stream will see
// those confirm. It is not sure of the rest while the gateway is still loading the mempool.
func (s *Subscription) outsideMempool(txids []chainhash.Hash) (_ []chainhash.Hash, sure bool, err error) {
	keys, pending := make([]record.Fingerprint, len(txids)), map[chainhash.Hash]bool{}
	for i, txid := range txids {
		keys[i] = record.TxFingerprint(txid)
	}
	sure, err = s.withKeys(keys, func(tx *record.Tx) { pending[tx.ID] = true })
	return slices.DeleteFunc(txids, func(txid chainhash.Hash) bool { return pending[txid] }), sure, err
}

// placeNamed is placeTxs for the transactions that a control names. tellPlaced is due after its Ack.
func (s *Subscription) placeNamed(txids []chainhash.Hash) (*eventsv1.Unplaced, error) {
	if s.search.findMined {
		s.set.Owe(txids)
	}
	return s.placeTxs(txids)
}

// placeForAssure returns the outcome of an Assure that has been accepted. Its catch-up tells what is found.
func (s *Subscription) placeForAssure(m *eventsv1.Assure) (o outcome, err error) {
	if s.search.findMined = m.GetFindMined(); s.search.findMined {
		o.unplaced, err = s.placeNamed(s.set.Txids())
	}
	return o, err
}

// searchDue reports whether the publisher could now find a sought transaction that it could not before.
func (s *Subscription) searchDue() bool {
	if s.set == nil || !s.set.Seeks() || s.adrift() {
		return false
	}
	poll := s.hub.coverage.latest()
	return poll != s.search.poll && poll.Compare(s.search.covered) > 0
}

// searchFor looks for transactions that no control is waiting for, and tells what comes of it.
func (s *Subscription) searchFor(txids []chainhash.Hash) error {
	if _, err := s.placeTxs(txids); err != nil {
		return err
	}
	s.tellPlaced()
	return nil
}

// tellPlaced sends what follows from the blocks that have been looked up. An assured stream that is
// adrift leaves that to its catch-up, since a watch must not close before it has matched.
func (s *Subscription) tellPlaced() {
	if s.adrift() {
		return
	}
	if s.live() && s.tellMined() {
		s.checkpoint(true)
	}
	s.fireBuried(s.place.Tip.Height, nil)
}

// tellMined sends the matches that are owed to a ledger which has reached the stream's tip, and
// reports whether there were any.
func (s *Subscription) tellMined() bool {
	mined := s.set.TakeOwed()
	for _, m := range mined {
		s.emit(&eventsv1.NodeEvent{Cursor: s.cursorAt(m.Block, 0), Body: &eventsv1.NodeEvent_TxidMatched{
			TxidMatched: &eventsv1.TxidMatched{Txid: m.Txid[:], Confirmed: true, Height: m.Block.Height},
		}})
	}
	return len(mined) > 0
}

// fireBuried sends the alarms and finalisations that are due under a tip, and frees their units.
func (s *Subscription) fireBuried(tip uint32, cursor *eventsv1.Cursor) {
	done, events := s.set.Buried(tip)
	if len(events) == 0 {
		return
	}
	s.edit(func() watchset.Delta { return s.set.Remove(done) })
	for _, msg := range events {
		msg.Cursor = cursor
		s.emit(msg)
	}
}

// replaceConfirmations follows a skip, in which a watched transaction may have been confirmed or
// reorged out. An alarm must never count from a block that has left the chain.
func (s *Subscription) replaceConfirmations() error {
	if s.set == nil {
		return nil
	}
	s.flush()
	for _, block := range s.set.Blocks() {
		active, err := s.hub.history.OnChain(s.ctx, block, s.place.Tip)
		if err != nil {
			return err
		}
		if !active {
			s.set.Disconnect(block)
		}
	}
	if s.adrift() {
		return nil // the catch-up places them
	}
	s.set.TakeSought()
	return s.searchFor(s.set.Txids())
}
