package subscription

import (
	"errors"
	"fmt"
	"time"

	"github.com/satcast/satcast/edge-gateway/internal/history"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// progressInterval is how long a catch-up that finds nothing goes without a Checkpoint. Heartbeats
// wait behind it, so this also shows the client that the stream is alive.
const progressInterval = time.Second

// catchUpDue reports whether catchUp could get further than it did last.
func (s *Subscription) catchUpDue() bool {
	l := s.ledger
	return s.adrift() && (l.tried.Compare(s.place) != 0 || (l.forMempool && s.hub.mempool.Holds(s.place)))
}

// catchUp brings the client's ledger to the stream's place. It is the one answer to a resume, a reorg,
// a new run and slow reading.
//
// It stops short if the place is too old for its last blocks or its mempool to be had, or is behind what the
// client was told. The stream then moves on, still adrift, and tries again.
func (s *Subscription) catchUp() error {
	l := s.ledger
	l.tried, l.forMempool = s.place, false
	if err := s.rewind(); errors.Is(err, history.ErrBehind) {
		return nil
	} else if err != nil {
		return err
	}
	if err := s.tellBlocks(); err != nil || l.next() <= s.place.Tip.Height {
		return err
	}
	s.tellMined()
	s.fireBuried(s.place.Tip.Height, nil)
	s.forgetScans()
	done, err := s.tellMempool()
	if l.live, l.forMempool = done, !done; done {
		s.checkpoint(true)
	}
	return err
}

// rewind takes the ledger back to the stream's chain, and empties its mempool.
func (s *Subscription) rewind() error {
	l := s.ledger
	s.flush()
	base, err := s.hub.history.Fork(s.ctx, l.told, s.place.Point)
	if err != nil || (base == l.told && l.rewound) {
		return err
	}
	l.told, l.partly, l.rewound, l.checkpointed = base, l.partly && base == l.told, true, time.Now()
	if s.rescan != nil {
		s.rescan.cut(base.Height)
	}
	s.hub.metrics.rewound.Inc()
	s.emit(&eventsv1.NodeEvent{Cursor: s.ledgerCursor(), Body: &eventsv1.NodeEvent_Rewound{Rewound: &eventsv1.Rewound{}}})
	return nil
}

// tellBlocks sends the matches of the blocks that the ledger lacks, until it meets one that has been reorged away.
func (s *Subscription) tellBlocks() error {
	l, tip := s.ledger, s.place.Tip
	if l.next() > tip.Height {
		return nil
	}
	past := s.newPastMatcher(s.set, s.matchContext(), tip, tip.Height)
	for l.next() <= tip.Height {
		from := l.next()
		hashes, err := s.hub.history.Hashes(s.ctx, tip, from, min(tip.Height, from+history.MaxBlocks-1))
		if err != nil {
			return err
		}
		for i, hash := range hashes {
			block := chain.BlockRef{Hash: hash, Height: from + uint32(i)}
			err := s.tellBlock(past, block)
			if errors.Is(err, bus.ErrNotFound) {
				s.flush()
				if reorged, err := s.hub.history.Reorged(s.ctx, block); reorged || err != nil {
					return err
				}
				err = s.tellBlock(past, block) // it may have left the chain and come back
			}
			if err != nil {
				return fmt.Errorf("block %s: %w", block, err)
			}
		}
	}
	return nil
}

func (s *Subscription) tellBlock(past *pastMatcher, block chain.BlockRef) error {
	matches, found, err := past.match(block)
	if err != nil {
		return err
	}
	cursor := s.cursorAt(block, 0)
	for _, msg := range matches {
		msg.Cursor = cursor
		s.emit(msg)
	}
	for i := range found {
		s.set.Confirm(found[i].ID, block)
	}
	l := s.ledger
	l.told, l.partly = block, false
	if len(matches) > 0 || block == s.place.Tip || time.Since(l.checkpointed) > progressInterval {
		s.fireBuried(block.Height, cursor) // it only removes, so past's query still covers the set
		s.checkpoint(false)
		s.flush()
	}
	return s.ctx.Err()
}
