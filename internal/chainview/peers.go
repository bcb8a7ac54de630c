package chainview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/btcsuite/btcd/chainhash/v2"
	"google.golang.org/protobuf/proto"

	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
	eventsv1 "github.com/satcast/satcast/proto/satd/events/v1"
)

// resolve returns the journal, and a cursor. If that is four numbers from a publisher whose journal this one has copied, it
// gains its block's hash. Where the copy is not enough to say which that was, the cursor moves back to a safe depth.
func (v *View) resolve(ctx context.Context, c *eventsv1.Cursor) (timeline, *eventsv1.Cursor, error) {
	t, err := v.timeline(ctx)
	at := position(c)
	if err != nil || len(c.BlockHash) > 0 || !at.Instance.Issued() || t.upTo(at) > 0 {
		return t, c, err
	}
	block, err := v.peerBlocks.get(ctx, chainhash.HashH(fmt.Append(nil, at, c.Height)), func() (chain.BlockRef, error) {
		reply, err := ask(ctx, v, bus.PeerBlock, &clusterv1.PeerBlockRequest{Position: record.EncodePosition(at), Height: c.Height})
		if err != nil {
			return chain.BlockRef{}, err
		}
		return record.DecodeBlockRef(reply.Block)
	})
	switch {
	case errors.Is(err, bus.ErrNotFound):
		return t, c, nil
	case err == nil && block.Height < c.Height && v.Head().Tip.Height < c.Height:
		err = ErrBehind
	}
	named := proto.CloneOf(c)
	named.Height, named.BlockHash = block.Height, block.Hash[:]
	return t, named, err
}

// foreignReorgs returns the reorgs that another publisher is known to have told after its cursor, in order.
func (v *View) foreignReorgs(ctx context.Context, c *eventsv1.Cursor) (timeline, error) {
	at := position(c)
	if !at.Instance.Issued() {
		return nil, nil
	}
	copied, err := v.peerReorgs.get(ctx, func(timeline) (timeline, error) {
		reply, err := ask(ctx, v, bus.PeerReorgs, &clusterv1.JournalRequest{})
		if err != nil {
			return nil, err
		}
		return record.DecodeJournalEntries(reply.Entries)
	})
	later := slices.DeleteFunc(slices.Concat(copied, v.lineage.pastReorgs()), func(e record.JournalEntry) bool {
		return e.Instance != at.Instance || e.Seq <= at.Seq
	})
	slices.SortFunc(later, func(a, b record.JournalEntry) int { return cmp.Compare(a.Seq, b.Seq) })
	return slices.CompactFunc(later, func(a, b record.JournalEntry) bool { return a.Seq == b.Seq }), err
}

// unlessUncopied gives ErrBehind in place of find's ErrUnknownBlock, while the cursor may be from a peer whose journal the
// publisher is still to copy. Clients take that refusal as final.
func unlessUncopied[T any](ctx context.Context, v *View, c *eventsv1.Cursor, find func() (T, error)) (T, error) {
	found, err := find()
	if !errors.Is(err, ErrUnknownBlock) || !position(c).Instance.Issued() {
		return found, err
	}
	if t, failure := v.timeline(ctx); failure != nil || t.upTo(position(c)) > 0 {
		return found, cmp.Or(failure, err)
	}
	if _, err = ask(ctx, v, bus.AwaitsCopy, record.EncodePosition(position(c))); errors.Is(err, bus.ErrNotFound) {
		return find() // The copy may have been made meanwhile.
	}
	return found, cmp.Or(err, ErrBehind)
}
