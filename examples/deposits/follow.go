package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"

	"golang.org/x/sync/errgroup"

	"github.com/satcast/satcast/client"
)

// reorgMargin is how far below a checkpoint a rescan should start, since nothing then says whether
// the checkpoint's own blocks were reorged away.
const reorgMargin = 100

// follow keeps the database in step with the chain.
func follow(ctx context.Context, db *sql.DB, c *client.Client) error {
	s, last, err := claim(db)
	if err == nil && last == nil {
		// No address is handed out before there is a checkpoint from which a restart would find its payments.
		if last, err = now(ctx, c); err == nil {
			err = s.transact(func(tx *sql.Tx) error { return saveCheckpoint(tx, *last) })
		}
	}
	if err != nil {
		return err
	}
	height, from := last.Cursor.Height, last
	if *rescan > height+1 {
		return fmt.Errorf("-rescan would skip blocks: the database is at block %d", height)
	} else if *rescan > 0 {
		from = nil
	}

	session, err := sessionName(db)
	if err != nil {
		return err
	}
	stream := c.Assure(client.AssureOptions{From: from, Session: session})
	if err := watch(stream, db, `SELECT address FROM addresses`); err != nil {
		return err
	}
	if *rescan > 0 {
		stream.Rescan(*rescan)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return watchNew(ctx, s, stream) })
	group.Go(func() error { return commitBatches(ctx, s, stream, height) })
	return group.Wait()
}

// now returns the gateway's present checkpoint, or its refusal of the items.
func now(ctx context.Context, c *client.Client, items ...client.Item) (*client.Checkpoint, error) {
	stream := c.Assure(client.AssureOptions{})
	if err := stream.Add(items...); err != nil {
		return nil, err
	}
	for batch, err := range stream.Batches(ctx) {
		if err != nil {
			return nil, err
		}
		return &batch.Checkpoint, nil
	}
	return nil, errors.New("the stream ended without a batch")
}

// commitBatches starts with the database at that height.
func commitBatches(ctx context.Context, s store, stream *client.Assured, height uint32) error {
	rescanning, caughtUp := *rescan > 0, false
	for batch, err := range stream.Batches(ctx) {
		if err != nil {
			return advise(err, height)
		}
		tip := batch.Checkpoint.Cursor.Height
		warnOfDeepReorg(batch.Events, height)
		if rescanning {
			if tip < height {
				return fmt.Errorf("the gateway is at block %d, and the database at %d: a rescan would reverse good deposits", tip, height)
			}
			// The first batch has all that the rescan found, which replaces what the database has.
			batch.Events, rescanning = append([]client.Event{&client.Rewound{Height: *rescan - 1}}, batch.Events...), false
		}
		entries, err := commit(s, batch)
		if err != nil {
			return err
		}

		// A crash here loses these lines. What must happen once belongs in the transaction.
		for _, e := range entries {
			if fmt.Println(e); e.amount < 0 {
				slog.Error("A CREDITED DEPOSIT WAS REVERSED: hold this account's withdrawals", "account", e.account, "amount", -e.amount, "outpoint", e.outpoint)
			}
		}
		if batch.Live && (tip != height || !caughtUp) {
			fmt.Println("at block", tip)
		}
		height, caughtUp = tip, batch.Live
	}
	return nil
}

func warnOfDeepReorg(events []client.Event, height uint32) {
	for _, event := range events {
		if e, ok := event.(*client.Rewound); ok && uint(e.Height)+*confirmations <= uint(height) {
			slog.Error("A REORG HAS UNDONE BLOCKS THAT COUNTED AS FINAL", "depth", height-e.Height, "fork", e.Height)
			return
		}
	}
}

// advise adds to a refusal what the operator can do about it.
func advise(err error, height uint32) error {
	refusal, ok := errors.AsType[*client.Refusal](err)
	switch {
	case errors.Is(err, client.ErrReplaced):
		return errTakenOver
	case !ok:
	case refusal.Reason == client.ReasonTooOld:
		return fmt.Errorf("%w\nKeep the database, and run once with -rescan %d: that finds what was missed, and credits nothing twice",
			err, max(height, reorgMargin+1)-reorgMargin)
	case refusal.Reason == client.ReasonUnknownBlock:
		return fmt.Errorf("%w\nThe database is of another chain, or the node has yet to reach block %d", err, height)
	}
	return err
}
