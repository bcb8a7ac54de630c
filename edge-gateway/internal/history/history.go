// Package history answers a request for the past of some items: their payments, coins and balance.
//
// The gateway keeps nothing between pages. A page's token names the block and the mempool that the answer is of,
// and each page asks the node which of its own coins are unspent. So memory does not grow with the history.
package history

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/chainview"
	"github.com/satcast/satcast/internal/record"
	satcastv1 "github.com/satcast/satcast/proto/satcast/v1"
)

const (
	// A first page that a reorg overtakes starts again, this many times. It waits that long for the log to tell of it.
	restarts  = 3
	reorgWait = 2 * time.Second
	// A gateway is ready before it has loaded the mempool. A first page waits this long for that.
	mempoolWait = 10 * time.Second
)

var (
	errReorged     = errors.New("a reorg has replaced the block that the history is as of")
	errMempoolGone = errors.New("this gateway does not have the mempool that the history is as of")
)

// Page answers one request. Where its error is no gRPC status, it is the cause of one.
func Page(ctx context.Context, view *chainview.View, req *satcastv1.HistoryRequest) (*satcastv1.HistoryResponse, error) {
	reply, err := page(ctx, view, req)
	switch _, worded := status.FromError(err); {
	case worded:
		return reply, err
	case ctx.Err() != nil:
		return nil, status.FromContextError(ctx.Err()).Err()
	case req.Page != "" && overtaken(err):
		return nil, status.Errorf(codes.Aborted, "%v: start again from the first page", err)
	}
	return nil, err
}

func overtaken(err error) bool {
	return errors.Is(err, errReorged) || errors.Is(err, errMempoolGone) || errors.Is(err, chainview.ErrOutdated)
}

func page(ctx context.Context, view *chainview.View, req *satcastv1.HistoryRequest) (*satcastv1.HistoryResponse, error) {
	if view.Network() == nil {
		return nil, errors.New("the gateway has not reached the publisher")
	}
	r, err := parse(ctx, req, view.Network().Params)
	if err != nil {
		return nil, err
	}
	s := &snapshot{view: view, request: r}
	if err := s.checkIndex(ctx); err != nil {
		return nil, err
	}
	if r.token != nil {
		if err := s.resume(ctx); err != nil {
			return nil, err
		}
		return s.answer(ctx)
	}
	for attempt := 0; ; attempt++ {
		if err := s.begin(ctx); err != nil {
			return nil, err
		}
		reply, err := s.answer(ctx)
		if !overtaken(err) || attempt == restarts {
			return reply, err
		}
		wait, cancel := context.WithTimeout(ctx, reorgWait)
		_, _ = view.Await(wait, func(p record.Place) bool { return p.Tip != s.at.Tip }) // the next attempt says what is wrong
		cancel()
	}
}

// checkIndex refuses a request that the index could answer only in part.
func (s *snapshot) checkIndex(ctx context.Context) error {
	index, err := s.view.AddressIndex(ctx)
	switch {
	case err != nil:
		return err
	case index == nil:
		return status.Error(codes.FailedPrecondition, "history needs the address index: start the publisher with --addressindex")
	case index.Building:
		progress := fmt.Sprintf("it is at height %d of %d", index.Height, s.view.Head().Tip.Height)
		if index.SecondsLeft > 0 {
			progress += fmt.Sprintf(", with about %v left", time.Duration(index.SecondsLeft)*time.Second)
		}
		return fmt.Errorf("the address index is being built: %s", progress)
	case s.fromHeight < index.FirstHeight:
		return status.Errorf(codes.FailedPrecondition, "the node has pruned the blocks below height %d: give a from_height of at least that", index.FirstHeight)
	}
	s.firstHeight = index.FirstHeight
	return nil
}

// begin fixes a first page at the head of the log.
func (s *snapshot) begin(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, mempoolWait)
	defer cancel()
	head, err := s.view.Await(ctx, func(p record.Place) bool { return !p.InSync() || s.view.HasMempool(p.Offset()) })
	if err != nil {
		return errors.New("the gateway is loading the mempool")
	}
	if !head.InSync() {
		return head.SyncError()
	}
	s.at, s.mempool = head.Point, new(head.Offset())
	return nil
}

// resume fixes a later page where its token says.
func (s *snapshot) resume(ctx context.Context) error {
	t := s.token
	s.at = record.Point{Position: t.Position, Tip: t.Tip}
	place, err := s.view.Reach(ctx, s.at.Cursor(), s.view.Head())
	if err != nil {
		return err
	}
	switch active, err := s.view.OnChain(ctx, t.Tip, place.Tip); {
	case err != nil:
		return err
	case !active && !place.InSync():
		return place.SyncError()
	case !active:
		return errReorged
	case place.Tip.Height-t.Tip.Height > chain.RecentBlocks:
		return chainview.ErrOutdated
	case t.Pending && place.Instance != t.Position.Instance:
		return errMempoolGone
	case t.Pending:
		s.mempool = &record.Offset{Era: place.Era, Seq: t.Position.Seq}
	}
	return nil
}

// unread says why a block could not be read.
func (s *snapshot) unread(ctx context.Context, block chain.BlockRef, err error) error {
	if errors.Is(err, bus.ErrNotFound) {
		if reorged, _ := s.view.Reorged(ctx, block); reorged { // or else the first error stands
			return errReorged
		}
	}
	return err
}
