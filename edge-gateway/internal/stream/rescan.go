package stream

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/satcast/satcast/edge-gateway/internal/control"
	"github.com/satcast/satcast/edge-gateway/internal/render"
	"github.com/satcast/satcast/edge-gateway/internal/rescan"
	"github.com/satcast/satcast/edge-gateway/internal/tenant"
	"github.com/satcast/satcast/edge-gateway/internal/watchset"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/chainview"
	"github.com/satcast/satcast/internal/record"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// runningRescan is the pump's side of a rescan.
type runningRescan struct {
	job     *rescan.Job
	options render.Options
	// activeAt is a position at which the blocks were on the chain, for a plain stream's cursors.
	activeAt record.Position
	summary  *eventsv1.RescanComplete
	// used has how far each descriptor has matched. Windows grow only at the end: their search would keep
	// the rescan's matches waiting, and would have to be repeated.
	used map[string]uint32
}

func (r *runningRescan) noteUse(match watchset.Match) {
	m, _ := match.(watchset.ScriptMatch)
	for _, origin := range m.Origins {
		r.used[origin.Descriptor] = max(r.used[origin.Descriptor], origin.Index+1)
	}
}

// startRescan answers a RescanBlocks.
func (s *Stream) startRescan(m *eventsv1.RescanBlocks, requestID uint64) error {
	e, tip := s.engine, s.place.Tip
	s.out.flush()
	oldest, err := e.view.Oldest(s.life.ctx)
	if err != nil {
		return fmt.Errorf("rescan: %w", err)
	}
	if s.phase().Assured() {
		tip = s.watches.tracker.Told().Last
	}
	from, to := m.GetFromHeight(), min(m.GetToHeight(), tip.Height)
	if reason, cause := s.admitRescan(from, to, oldest); cause != nil {
		s.out.conclude(requestID, control.RescanRefused(reason, cause, tip.Height))
		return nil
	}
	release, err := s.takeRescanShare()
	if err != nil {
		s.out.conclude(requestID, control.RescanRefused(eventsv1.RescanRejected_RATE_LIMITED, err, tip.Height))
		return nil
	}
	s.out.conclude(requestID, control.RescanAccepted(&eventsv1.RescanAccepted{FromHeight: from, ToHeight: to, Clamped: to < m.GetToHeight()}))

	set, options := s.watches.editor.Set().Snapshot(), s.out.options()
	job := rescan.New(rescan.Config{
		Matcher: e.past.Matcher(set, options, chainview.Question{Tip: tip, From: from, To: to}), To: to, Assured: s.phase().Assured(),
		NewestTip: func() chain.BlockRef { return e.ring.Head().Tip }, Found: s.wake,
	})
	s.watches.rescan = &runningRescan{job, options, s.tipPosition(), &eventsv1.RescanComplete{FromHeight: from, ToHeight: to}, map[string]uint32{}}
	s.watches.editor.Set().SearchSince(from)
	s.workers.Go(func() {
		defer release()
		defer set.Wipe()
		if err := job.Run(s.life.ctx); err != nil {
			s.End(fmt.Errorf("rescan: %w", err))
		}
	})
	return nil
}

// tipPosition returns a position at which the stream's tip was active. It prefers that of the
// client's last cursor, so that a client which keeps its furthest cursor passes over a rescan's.
func (s *Stream) tipPosition() record.Position {
	at := s.place.Position
	if last := s.out.resume; record.Instance(last.InstanceId) == at.Instance && bytes.Equal(last.BlockHash, s.place.Tip.Hash[:]) {
		at.Seq = min(at.Seq, record.Seq(last.MempoolSeq))
	}
	return at
}

// admitRescan says why a rescan cannot be done, if it cannot.
func (s *Stream) admitRescan(from, to, oldest uint32) (eventsv1.RescanRejected_Reason, error) {
	tooLong := s.engine.view.CheckSpan(to - from + 1)
	switch w := s.watches; {
	case s.life.session.Spend(s.life.ctx) > 0:
		return eventsv1.RescanRejected_RATE_LIMITED, tenant.ErrRateLimited
	case w != nil && w.rescan != nil:
		return eventsv1.RescanRejected_CONCURRENT_RESCAN, errors.New("the last rescan is not complete")
	case w == nil || !w.editor.Set().Scannable():
		return eventsv1.RescanRejected_EMPTY_WATCH_SET, errors.New("nothing is watched that a rescan could match")
	case from > to:
		return eventsv1.RescanRejected_INVALID_RANGE, errors.New("from_height is above to_height or the tip")
	case tooLong != nil:
		return eventsv1.RescanRejected_RANGE_TOO_LARGE, tooLong
	case from < oldest:
		return eventsv1.RescanRejected_NO_SOURCE, fmt.Errorf("the node has pruned the blocks below height %d", oldest)
	}
	return eventsv1.RescanRejected_REASON_UNSPECIFIED, nil
}

// takeRescanShare takes the memory and the place for a rescan. If another tenant needs the place, the stream ends.
func (s *Stream) takeRescanShare() (release func(), _ error) {
	memory, bytes := s.life.memory, rescanBytes+s.watches.editor.Set().Bytes()
	if err := memory.Borrow(bytes); err != nil {
		return nil, err
	}
	place, err := s.engine.caps.rescans.Take(s.life.session.Owner(), s.life.end)
	if err != nil {
		memory.Return(bytes)
		return nil, err
	}
	return func() {
		place.Release()
		memory.Return(bytes)
	}, nil
}

// sendRescanned sends a batch of what the rescan, if there is one, has found.
func (s *Stream) sendRescanned() error {
	r := s.watches.rescan
	for n := 0; r != nil && n < batchSize; n++ {
		result, ok := r.job.Next()
		if !ok {
			break
		}
		if result.Match == nil {
			return s.completeRescan(r, result.Block)
		}
		// An assured stream's range is cut at a reorg. A plain one's blocks may be gone by now.
		at := r.activeAt
		if s.phase().Assured() {
			at = s.place.Position
		}
		r.summary.Matches++
		r.noteUse(result.Match)
		s.out.emitPast(r.options.Match(result.Match, record.Point{Position: at, Tip: result.Block}.Cursor()))
	}
	return nil
}

// completeRescan vouches for a plain stream's range only if it is still on the chain. Of a reorg
// after that the client hears on the live stream, after the matches.
func (s *Stream) completeRescan(r *runningRescan, last chain.BlockRef) error {
	s.watches.rescan = nil
	if !s.phase().Assured() {
		if err := r.job.CheckOnChain(s.life.ctx, last); err != nil {
			return err
		}
	}
	s.out.emit(&eventsv1.NodeEvent{Body: &eventsv1.NodeEvent_RescanComplete{RescanComplete: r.summary}})
	for descriptor, used := range r.used {
		s.watches.editor.Set().NoteUsed(descriptor, used)
	}
	s.watches.tracker.Checkpoint()
	return nil
}
