package subscription

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/satcast/satcast/edge-gateway/internal/history"
	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	"github.com/satcast/satcast/internal/wake"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

const (
	// maxRescans caps a gateway's rescans. Each keeps a block and a copy of a watch-set.
	maxRescans = 64
	// rescanBacklog is how many matches may wait for the pump. When it is full the rescan waits,
	// and after rescanPatience it ends the stream, to free its place for a client that reads.
	rescanBacklog  = 256
	rescanPatience = time.Minute
	// rewindWait is how long an assured rescan that cannot read a block waits to hear of a reorg.
	rewindWait = 5 * time.Second
)

// rescan matches past blocks beside the live stream, in a goroutine of its own.
type rescan struct {
	from, to uint32
	// at is a position at which the blocks were active, for a plain stream's cursors.
	at record.Position
	// out carries the matches, and then one with no message, which names the last block read.
	out     chan pastMatch
	matches uint64 // counted by the pump

	// through is below to once a Rewound has taken blocks of the range, which the catch-up then covers.
	through atomic.Uint32
	wasCut  chan struct{} // holds at most one signal
}

type pastMatch struct {
	msg   *eventsv1.NodeEvent
	block chain.BlockRef
}

func (r *rescan) cut(height uint32) {
	r.through.Store(min(height, r.through.Load()))
	wake.Up(r.wasCut)
}

func (s *Subscription) startRescan(m *eventsv1.RescanBlocks) (outcome, error) {
	s.flush()
	oldest, err := s.hub.history.Oldest(s.ctx)
	if err != nil {
		return outcome{}, fmt.Errorf("rescan: %w", err)
	}
	tip, assured := s.place.Tip, s.ledger != nil
	if assured {
		tip = s.ledger.told
	}
	r := &rescan{from: m.GetFromHeight(), to: min(m.GetToHeight(), tip.Height), at: s.tipPosition()}
	if reason, cause := s.admitRescan(r, oldest); cause != nil {
		s.emitRescanResult(&eventsv1.RescanResult{Outcome: &eventsv1.RescanResult_Rejected{
			Rejected: &eventsv1.RescanRejected{Reason: reason, TipHeight: tip.Height},
		}})
		return outcome{refused: cause}, nil
	}
	s.emitRescanResult(&eventsv1.RescanResult{Outcome: &eventsv1.RescanResult_Accepted{
		Accepted: &eventsv1.RescanAccepted{FromHeight: r.from, ToHeight: r.to, Clamped: r.to < m.GetToHeight()},
	}})
	r.out, r.wasCut, s.rescan = make(chan pastMatch, rescanBacklog), make(chan struct{}, 1), r
	r.through.Store(r.to)
	set, c := s.set.Snapshot(), s.matchContext()
	s.workers.Go(func() {
		defer s.hub.rescans.Release()
		defer set.Wipe()
		if err := s.scan(r, tip, s.newPastMatcher(set, c, tip, r.to), assured); err != nil {
			s.end(fmt.Errorf("rescan: %w", err))
		}
	})
	return outcome{}, nil
}

// tipPosition returns a position at which the stream's tip was active. It prefers that of the
// client's last cursor, so that a client which keeps its furthest cursor passes over a rescan's.
func (s *Subscription) tipPosition() record.Position {
	at := s.place.Position
	if last := s.resume; record.Instance(last.InstanceId) == at.Instance && bytes.Equal(last.BlockHash, s.place.Tip.Hash[:]) {
		at.Seq = min(at.Seq, record.Seq(last.MempoolSeq))
	}
	return at
}

// admitRescan takes one of the gateway's places for a rescan, or says why not.
func (s *Subscription) admitRescan(r *rescan, oldest uint32) (eventsv1.RescanRejected_Reason, error) {
	switch {
	case s.session.Spend(s.ctx) > 0:
		return eventsv1.RescanRejected_RATE_LIMITED, tenant.ErrRateLimited
	case s.rescan != nil:
		return eventsv1.RescanRejected_CONCURRENT_RESCAN, errors.New("the last rescan is not complete")
	case s.set == nil || !s.set.Scannable():
		return eventsv1.RescanRejected_EMPTY_WATCH_SET, errors.New("nothing is watched that a rescan could match")
	case r.from > r.to:
		return eventsv1.RescanRejected_INVALID_RANGE, errors.New("from_height is above to_height or the tip")
	case r.to-r.from >= history.MaxBlocks:
		return eventsv1.RescanRejected_RANGE_TOO_LARGE, fmt.Errorf("a rescan covers at most %d blocks", history.MaxBlocks)
	case r.from < oldest:
		return eventsv1.RescanRejected_NO_SOURCE, fmt.Errorf("the node has pruned the blocks below height %d", oldest)
	case !s.hub.rescans.Take():
		return eventsv1.RescanRejected_RATE_LIMITED, fmt.Errorf("the gateway is running its limit of %d rescans", maxRescans)
	}
	return eventsv1.RescanRejected_REASON_UNSPECIFIED, nil
}

// scan reads tip's chain by hash, so that its matches are of one branch whatever happens meanwhile.
func (s *Subscription) scan(r *rescan, tip chain.BlockRef, past *pastMatcher, assured bool) error {
	hashes, err := s.hub.history.Hashes(s.ctx, tip, r.from, r.to)
	if err != nil {
		return err
	}
	var block chain.BlockRef
	for height := r.from; height <= r.through.Load() && s.ctx.Err() == nil; height++ {
		block = chain.BlockRef{Hash: hashes[height-r.from], Height: height}
		matches, _, err := past.match(block)
		// The node has no prevouts for a block off its chain, so a reorg may be the cause.
		switch {
		case err == nil:
		case assured && errors.Is(err, bus.ErrNotFound) && r.awaitCut(s.ctx, height):
		case errors.Is(s.stillOnChain(block), ErrRescanReorged):
			return ErrRescanReorged
		default:
			return fmt.Errorf("block %s: %w", block, err)
		}
		for _, msg := range matches {
			s.handOver(r, pastMatch{msg, block})
		}
	}
	s.handOver(r, pastMatch{block: block})
	return nil
}

// awaitCut reports whether the stream soon rewinds to below a height.
func (r *rescan) awaitCut(ctx context.Context, height uint32) bool {
	ctx, cancel := context.WithTimeout(ctx, rewindWait)
	defer cancel()
	for r.through.Load() >= height {
		select {
		case <-r.wasCut:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// stillOnChain fails with ErrRescanReorged if a block has left the chain.
func (s *Subscription) stillOnChain(block chain.BlockRef) error {
	active, err := s.hub.history.OnChain(s.ctx, block, s.hub.ring.Head().Tip)
	if err != nil {
		return fmt.Errorf("rescan: %w", err)
	}
	if !active {
		return ErrRescanReorged
	}
	return nil
}

func (s *Subscription) handOver(r *rescan, m pastMatch) {
	select {
	case r.out <- m:
		s.wake()
	case <-s.ctx.Done():
	case <-time.After(rescanPatience):
		s.end(errors.New("rescan: the client has stopped reading"))
	}
}

// sendRescanned sends a batch of what the rescan has found.
func (s *Subscription) sendRescanned() error {
	r := s.rescan
	for n := 0; r != nil && len(r.out) > 0 && n < batchSize; n++ {
		switch m := <-r.out; {
		case m.msg == nil:
			return s.completeRescan(r, m.block)
		case m.block.Height <= r.through.Load():
			// An assured stream's range is cut at a reorg. A plain one's blocks may be gone by now.
			at := r.at
			if s.ledger != nil {
				at = s.place.Position
			}
			m.msg.Cursor = record.Point{Position: at, Tip: m.block}.Cursor()
			r.matches++
			resume := s.resume
			s.emit(m.msg)
			s.resume = resume // Lagged must not send the client back to an old block.
		}
	}
	return nil
}

// completeRescan vouches for a plain stream's range only if it is still on the chain. Of a reorg
// after that the client hears on the live stream, after the matches.
func (s *Subscription) completeRescan(r *rescan, last chain.BlockRef) error {
	if s.rescan = nil; s.ledger == nil {
		if err := s.stillOnChain(last); err != nil {
			return err
		}
	}
	s.emit(&eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_RescanComplete{
		RescanComplete: &eventsv1.RescanComplete{FromHeight: r.from, ToHeight: r.to, Matches: r.matches},
	}})
	if s.ledger != nil {
		s.checkpoint(s.ledger.live)
	}
	return nil
}

func (s *Subscription) emitRescanResult(result *eventsv1.RescanResult) {
	s.emit(&eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_RescanResult{RescanResult: result}})
}
