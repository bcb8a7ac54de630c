package chainview

import (
	"context"
	"errors"
	"fmt"

	"github.com/satcast/satcast/internal/bip352"
	"github.com/satcast/satcast/internal/bus"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/record"
	clusterv1 "github.com/satcast/satcast/proto/satcast/cluster/v1"
)

// What the silent-payment index can say in place of a row.
var (
	ErrIndexIncomplete = errors.New("the silent-payment index is still being built")
	ErrIndexDamaged    = errors.New("the silent-payment index lacks a row")
)

// Row is one block's tweaks.
type Row struct {
	Block   chain.BlockRef
	Entries []bip352.Entry
}

// Rows reads the silent-payment index along one chain. It holds one page, and asks for the next
// only when that is used up, so its reader sets the pace.
type Rows struct {
	view *View
	tip  chain.BlockRef
	to   uint32
	page []*clusterv1.TweaksReply_Row
}

// Rows returns a reader of tip's chain up to a height.
func (v *View) Rows(tip chain.BlockRef, to uint32) *Rows {
	return &Rows{view: v, tip: tip, to: to}
}

// At returns the row at a height from taproot's activation up. It is cheapest in rising order.
func (r *Rows) At(ctx context.Context, height uint32) (row Row, err error) {
	if len(r.page) == 0 || r.page[0].Block.GetHeight() != height {
		if err := r.fetch(ctx, height); err != nil {
			return row, err
		}
	}
	next := r.page[0]
	r.page = r.page[1:]
	if row.Block, err = record.DecodeBlockRef(next.Block); err != nil {
		return row, err
	}
	row.Entries, err = bip352.ParseEntries(next.Entries)
	return row, err
}

func (r *Rows) fetch(ctx context.Context, from uint32) error {
	reply, err := read(ctx, r.view, from, bus.Tweaks, &clusterv1.TweaksRequest{Tip: record.EncodeBlockRef(r.tip), FromHeight: from, ToHeight: r.to})
	switch {
	case err != nil:
		return err
	case reply.State == clusterv1.TweaksReply_STATE_INCOMPLETE:
		return ErrIndexIncomplete
	case reply.State != clusterv1.TweaksReply_STATE_SERVED || len(reply.Rows) == 0 || reply.Rows[0].Block.GetHeight() != from:
		return fmt.Errorf("%w at height %d", ErrIndexDamaged, from)
	}
	r.page = reply.Rows
	return nil
}
