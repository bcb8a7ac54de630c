package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/satcast/satcast/client"
)

const syncPoll = 200 * time.Millisecond

// follow keeps the journal in step with the ledger.
func (b bank) follow(ctx context.Context) error {
	// A restore gives no 410 if we had not read past the backup, and can still have lost addresses.
	err := b.restock(ctx)
	for err == nil {
		if err = b.credit(ctx); errors.Is(err, client.ErrFeedGone) {
			slog.Warn("setting the credits from the ledger's payments", "cause", err)
			err = b.reconcile(ctx)
		}
	}
	return err
}

// credit reads the feed until that fails.
func (b bank) credit(ctx context.Context) error {
	at, err := b.place()
	if err != nil {
		return err
	}
	report(at)
	for event, err := range b.ledger.Feed().Follow(ctx, at) {
		if err != nil {
			return err
		}
		var entries []entry
		if event.Credit != 0 {
			entries = []entry{{depositOf(event.LedgerPayment), event.Credit}}
		}
		if err := b.commit(at, event.FeedPlace, entries...); err != nil {
			return err
		}
		at = event.FeedPlace
		report(at, entries...)
	}
	return nil
}

// reconcile is the recovery from a 410. It brings each payment's credit to what the ledger says, and moves to the event
// that this is as of.
func (b bank) reconcile(ctx context.Context) error {
	if err := b.restock(ctx); err != nil {
		return err
	}
	// Before then, the list may lack good deposits, which we would reverse.
	if err := b.awaitSync(ctx); err != nil {
		return err
	}
	at, err := b.place()
	if err != nil {
		return err
	}
	held, err := collect(b.db, `SELECT account, payment_id, outpoint, sum(amount) FROM journal GROUP BY payment_id, account`, (*entry).columns)
	if err != nil {
		return err
	}
	owed, asOf := map[deposit]int64{}, client.FeedPlace{}
	for _, e := range held {
		owed[e.deposit] = -e.amount
	}
	for page, err := range b.ledger.Payments(ctx, client.LedgerFilter{}) {
		if errors.Is(err, client.ErrConflict) {
			return nil // The list must start again. Nothing is stored, so the feed will send us back here.
		} else if err != nil {
			return err
		}
		for _, p := range page.Payments {
			owed[depositOf(p)] += p.Credited
		}
		asOf = page.AsOf
	}
	var entries []entry
	for d, amount := range owed {
		if amount != 0 {
			entries = append(entries, entry{d, amount})
		}
	}
	if err := b.commit(at, asOf, entries...); err != nil {
		return err
	}
	report(asOf, entries...)
	return nil
}

func (b bank) awaitSync(ctx context.Context) error {
	for {
		if info, err := b.ledger.Info(ctx); err != nil || info.InSync {
			return err
		}
		select {
		case <-time.After(syncPoll):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// report follows a commit, so a crash can lose its lines. What must happen once belongs in the transaction.
func report(at client.FeedPlace, entries ...entry) {
	for _, e := range entries {
		if fmt.Println(e); e.amount < 0 {
			slog.Error("A CREDITED DEPOSIT WAS REVERSED: hold this account's withdrawals", "account", e.account, "amount", -e.amount, "outpoint", e.outpoint)
		}
	}
	slog.Info("the journal is at", "seq", at.Seq, "id", at.ID)
}
