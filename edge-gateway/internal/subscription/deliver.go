package subscription

import (
	"github.com/satcast/satcast/edge-gateway/internal/event"
	"github.com/satcast/satcast/edge-gateway/internal/ring"
	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// deliver sends a record's firehose events, each followed by its matches or tweaks. Hits are the
// indexes of the transactions that may match, in order.
func (s *Subscription) deliver(entry *ring.Entry, hits []uint32) error {
	everyTx := entry.End.Seq <= s.unknown
	for _, item := range entry.Events {
		if item.Category&s.mask != 0 && item.Seq > s.sinceSeq {
			s.send(item.Event)
		}
		if s.mask&event.Tweaks != 0 && item.Seq > s.sinceSeq {
			if err := s.sendTweaks(item.Msg, entry.Txs[item.TxStart:item.TxEnd]); err != nil {
				return err
			}
		}
		if s.set == nil {
			continue
		}
		var txs []*record.Tx
		for i := item.TxStart; everyTx && i < item.TxEnd; i++ {
			txs = append(txs, &entry.Txs[i])
		}
		for ; !everyTx && len(hits) > 0 && hits[0] < item.TxEnd; hits = hits[1:] {
			txs = append(txs, &entry.Txs[hits[0]])
		}
		if err := s.match(entry, item, txs); err != nil {
			return err
		}
	}
	return nil
}

// match sends what a firehose event means for the watches, given those of its transactions that
// may match a watch on the shards.
func (s *Subscription) match(entry *ring.Entry, item ring.Item, txs []*record.Tx) error {
	cause := item.Msg
	if s.adrift() && (cause.GetChain().GetBlockConnected() != nil || cause.GetMempool().GetEnter() != nil) {
		return nil // the catch-up has these
	}
	if b := cause.GetChain().GetBlockConnected(); b != nil {
		return s.matchBlock(blockRef(b.Hash, b.Height), entry, item, txs)
	}
	if b := cause.GetChain().GetBlockDisconnected(); b != nil {
		s.set.Disconnect(blockRef(b.Hash, b.Height))
	}
	if cause.GetMempool().GetEnter() != nil {
		if len(txs) > 0 {
			s.matchUnconfirmed(txs[0])
		}
		return s.scanEntered(entry, item)
	}
	for _, tx := range txs {
		if msg := s.set.Departure(tx.ID, cause); msg != nil {
			s.emit(msg)
		}
	}
	s.followLeave(entry, item)
	return nil
}

func (s *Subscription) matchBlock(block chain.BlockRef, entry *ring.Entry, item ring.Item, txs []*record.Tx) error {
	c := s.matchContext()
	c.Confirmed, c.Height = true, block.Height
	emit := func(msg *eventsv1.NodeEvent) {
		msg.Cursor = item.Msg.Cursor
		s.emit(msg)
	}
	s.set.Match(txs, c, emit)
	if err := s.scanConnected(entry, item, c, emit); err != nil {
		return err
	}
	for _, tx := range txs {
		s.set.Confirm(tx.ID, block)
	}
	s.fireBuried(block.Height, item.Msg.Cursor)
	return nil
}

func (s *Subscription) matchContext() watchset.Context {
	return watchset.Context{RawTx: s.rawTx, Prevouts: *s.hub.prevouts.Load(), Params: s.hub.chain.Load().params}
}

func blockRef(hash []byte, height uint32) chain.BlockRef {
	ref := chain.BlockRef{Height: height}
	copy(ref.Hash[:], hash)
	return ref
}
