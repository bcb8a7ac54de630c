package subscription

import (
	"github.com/btcsuite/btcd/chainhash/v2"

	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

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

// placeTxs asks the transaction index for the blocks of those txids that wait for a depth, and
// fires what is buried already.
func (s *Subscription) placeTxs(txids []chainhash.Hash) error {
	if unplaced := s.set.Unplaced(txids); len(unplaced) > 0 && s.hub.chain.Load().txIndex {
		s.flush()
		blocks, err := s.hub.history.TxBlocks(s.ctx, s.place.Tip, unplaced)
		if err != nil {
			return err
		}
		for txid, block := range blocks {
			s.set.Confirm(txid, block)
		}
	}
	if len(txids) > 0 {
		s.fireBuried(s.place.Tip.Height, nil)
	}
	return nil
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
		return nil // the catch-up places them, and a watch must not close before it has matched
	}
	return s.placeTxs(s.set.Txids())
}
