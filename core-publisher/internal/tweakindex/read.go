package tweakindex

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/satcast/satcast/core-publisher/internal/backfill"
	"github.com/satcast/satcast/internal/chain"
	"github.com/satcast/satcast/internal/disk"
)

const (
	// A reader waits this long for an index that is near the tip. The log does not wait
	// for the index, so a reader often knows of a block first.
	patience = 5 * time.Second

	pageRows  = 2_000
	pageBytes = 1 << 20

	maxReading, maxWaiting = 2, 64
	// Callers is how many calls of Rows a server must run at once for those that wait never to
	// hold up those that need not.
	Callers = maxReading + maxWaiting
)

var (
	// ErrIncomplete means that the index is far from the block that was named.
	ErrIncomplete = errors.New("the tweak index is still being built")
	// ErrDamaged means that a row which was written is missing or unreadable.
	ErrDamaged = errors.New("the tweak index is damaged")

	errLagging = errors.New("the tweak index has not reached the block yet")
)

// Rows returns one page of tip's chain, from one height to another, inclusive: at least one row,
// and no gap. It serves nothing until the index has reached tip.
func (x *Index) Rows(ctx context.Context, tip chain.BlockRef, from, to uint32) ([]Row, error) {
	if from < x.first || from > to || to > tip.Height {
		return nil, fmt.Errorf("cannot list the tweaks of heights %d to %d: they run from %d to the tip at %d", from, to, x.first, tip.Height)
	}
	hashes, err := x.cfg.Source.Hashes(ctx, tip, from, from+min(to-from, pageRows-1))
	if err != nil {
		return nil, err
	}
	if err := x.await(ctx, tip, x.waiting); err != nil {
		return nil, err
	}
	x.reading <- struct{}{}
	defer func() { <-x.reading }()

	var rows []Row
	for size := 0; len(rows) < len(hashes) && size < pageBytes; {
		block := chain.BlockRef{Hash: hashes[len(rows)], Height: from + uint32(len(rows))}
		row, err := x.store.get(block)
		if err != nil && len(rows) == 0 {
			return nil, x.damaged(block, err)
		} else if err != nil {
			break // the next page starts here, and fails
		}
		rows, size = append(rows, row), size+len(row.Entries)
	}
	return rows, nil
}

// await returns nil once block's chain is indexed. It waits only if there is a place in room.
func (x *Index) await(ctx context.Context, block chain.BlockRef, room chan struct{}) error {
	m := x.mark.Load()
	err := x.reached(ctx, block, m.head)
	if !errors.Is(err, errLagging) {
		return err
	}
	select {
	case room <- struct{}{}:
		defer func() { <-room }()
	default:
		return err
	}
	for deadline := time.After(x.patience); errors.Is(err, errLagging); {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-deadline:
			return err
		case <-m.moved:
		}
		m = x.mark.Load()
		err = x.reached(ctx, block, m.head)
	}
	return err
}

// reached returns nil if block's row was written. A lost row must not pass for one that is yet to
// come, so being under head counts too.
func (x *Index) reached(ctx context.Context, block chain.BlockRef, head *chain.BlockRef) error {
	switch found, err := x.store.has(block); {
	case err != nil:
		return x.damaged(block, err)
	case found:
		return nil
	case head == nil:
	case block.Height > head.Height+backfill.NearBlocks:
		return ErrIncomplete
	case block.Height <= head.Height:
		if indexed, err := backfill.Ancestor(ctx, x.cfg.Source, *head, block.Height); err != nil || indexed == block {
			return err
		}
	}
	return errLagging
}

// damaged tells the operator of a bad row, and returns the error for its reader.
func (x *Index) damaged(block chain.BlockRef, cause error) error {
	x.metrics.damaged.Inc()
	if damage, ok := errors.AsType[*disk.Damage](cause); ok {
		cause = damage.Cause // the reader is not told the file
	}
	err := fmt.Errorf("%w: the row of block %s: %w", ErrDamaged, block, cause)
	x.damageLog.Do(func() {
		x.cfg.Log.Error("the tweak index is damaged; "+remedy, "file", x.path, "block", block.String(), "error", cause)
	})
	return err
}
