package subscription

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/satcast/satcast/edge-gateway/internal/history"
	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

const (
	// maxRescans caps a gateway's rescans. Each keeps a block and a copy of a watch-set.
	maxRescans = 64
	// rescanBacklog is how many matches may wait for the pump. When it is full the rescan waits,
	// and after rescanPatience it ends the stream, to free its place for a client that reads.
	rescanBacklog  = 256
	rescanPatience = time.Minute
)

// rescan matches past blocks beside the live stream, in a goroutine of its own.
type rescan struct {
	from, to uint32
	// out carries the matches, and then nil. The goroutine sets last before that.
	out     chan *eventsv1.NodeEvent
	last    chain.BlockRef
	matches uint64 // counted by the pump
}

func (s *Subscription) startRescan(m *eventsv1.RescanBlocks) outcome {
	tip := s.place.Tip
	r := &rescan{from: m.GetFromHeight(), to: min(m.GetToHeight(), tip.Height)}
	if reason, cause := s.admitRescan(r); cause != nil {
		s.emitRescanResult(&eventsv1.RescanResult{Outcome: &eventsv1.RescanResult_Rejected{
			Rejected: &eventsv1.RescanRejected{Reason: reason, TipHeight: tip.Height},
		}})
		return outcome{refused: cause}
	}
	s.emitRescanResult(&eventsv1.RescanResult{Outcome: &eventsv1.RescanResult_Accepted{
		Accepted: &eventsv1.RescanAccepted{FromHeight: r.from, ToHeight: r.to, Clamped: r.to < m.GetToHeight()},
	}})
	r.out, s.rescan = make(chan *eventsv1.NodeEvent, rescanBacklog), r
	set, c := s.set.Snapshot(), s.matchContext()
	s.workers.Go(func() {
		defer s.hub.rescans.Release()
		defer set.Wipe()
		if err := s.scan(r, tip, set, c); err != nil {
			s.end(fmt.Errorf("rescan: %w", err))
		}
	})
	return outcome{}
}

// admitRescan takes one of the gateway's places for a rescan, or says why not.
func (s *Subscription) admitRescan(r *rescan) (eventsv1.RescanRejected_Reason, error) {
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
	case !s.hub.rescans.Take():
		return eventsv1.RescanRejected_RATE_LIMITED, fmt.Errorf("the gateway is running its limit of %d rescans", maxRescans)
	}
	return eventsv1.RescanRejected_REASON_UNSPECIFIED, nil
}

// scan reads tip's chain by hash, so that its matches are of one branch whatever happens meanwhile.
func (s *Subscription) scan(r *rescan, tip chain.BlockRef, set *watchset.Set, c watchset.Context) error {
	hashes, err := s.hub.history.Hashes(s.ctx, tip, r.from, r.to)
	if err != nil {
		return err
	}
	silent := pastScanner{sub: s, keys: set.ScanKeys()}
	if s.hub.chain.Load().tweakIndex {
		silent.rows = s.hub.history.Rows(tip, r.to)
	}
	handOver := func(msg *eventsv1.NodeEvent) { s.handOver(r, msg) }
	var candidates []*record.Tx
	for i, hash := range hashes {
		r.last = chain.BlockRef{Hash: hash, Height: r.from + uint32(i)}
		txs, err := s.hub.history.Block(s.ctx, r.last)
		if err != nil {
			// The node has no prevouts for a block off its chain, so a reorg may be the cause.
			if errors.Is(s.stillOnChain(r.last), ErrRescanReorged) {
				return ErrRescanReorged
			}
			return fmt.Errorf("block %s: %w", r.last, err)
		}
		candidates = candidates[:0]
		for j := range txs {
			candidates = append(candidates, &txs[j])
		}
		c.Confirmed, c.Height = true, r.last.Height
		set.Match(candidates, c, handOver)
		if err := cmp.Or(silent.scan(r.last, txs, c, handOver), s.ctx.Err()); err != nil {
			return err
		}
	}
	s.handOver(r, nil)
	return nil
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

func (s *Subscription) handOver(r *rescan, msg *eventsv1.NodeEvent) {
	select {
	case r.out <- msg:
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
		msg := <-r.out
		if msg == nil {
			return s.completeRescan(r)
		}
		r.matches++
		s.emit(msg)
	}
	return nil
}

// completeRescan vouches for the range only if it is still on the chain. Of a reorg after that the
// client hears on the live stream, after the matches.
func (s *Subscription) completeRescan(r *rescan) error {
	s.rescan = nil
	if err := s.stillOnChain(r.last); err != nil {
		return err
	}
	s.emit(&eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_RescanComplete{
		RescanComplete: &eventsv1.RescanComplete{FromHeight: r.from, ToHeight: r.to, Matches: r.matches},
	}})
	return nil
}

func (s *Subscription) emitRescanResult(result *eventsv1.RescanResult) {
	s.emit(&eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_RescanResult{RescanResult: result}})
}
