package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/satcast/satcast/client"
)

// add gives an address to an account, and returns once it can be handed out. It may be repeated.
func (b bank) add(ctx context.Context, c *client.Client, account, address string) error {
	// Our own table knows the owner and the height even if the ledger has been restored without them.
	owner, first := account, *from
	err := b.db.QueryRow(`SELECT account, min(from_height, coalesce(nullif(?, 0), from_height)) FROM addresses WHERE address = ?`, *from, address).Scan(&owner, &first)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return err
	} else if owner != account {
		return fmt.Errorf("the address belongs to %q", owner)
	}
	if first, err = b.enrol(ctx, c, client.LedgerItem{Item: address, Label: account}, first); err != nil {
		// Not wrapped, since an interrupt would pass for a clean stop, and so for success.
		return errors.New("do not hand out the address: " + err.Error())
	}
	_, err = b.db.Exec(`INSERT OR REPLACE INTO addresses VALUES (?, ?, ?)`, address, account, first)
	return err
}

// enrol has the ledger credit an item's payments from a block on, and returns that block's height. 0 is the next block.
func (b bank) enrol(ctx context.Context, c *client.Client, item client.LedgerItem, first uint32) (uint32, error) {
	if err := b.put(ctx); err != nil {
		return 0, err
	}
	options := client.LedgerAddOptions{FromHeight: &first, CreditHistory: true}
	if first == 0 {
		status, err := c.Status(ctx)
		if err != nil {
			return 0, err
		}
		first, options = status.Height+1, client.LedgerAddOptions{}
	}
	_, err := b.ledger.Add(ctx, []client.LedgerItem{item}, options)
	return first, err
}

// put makes the ledger, unless it is there.
func (b bank) put(ctx context.Context) error {
	_, err := b.ledger.Put(ctx, client.LedgerSettings{Confirmations: *confirmations})
	return err
}

// restock gives the ledger the addresses that it has lost. Each goes back to its own height, so that what it was paid
// before it was ours stays uncredited.
func (b bank) restock(ctx context.Context) error {
	type address struct {
		client.LedgerItem
		first uint32
	}
	ours, err := collect(b.db, `SELECT address, account, from_height FROM addresses`, func(a *address) []any { return []any{&a.Item, &a.Label, &a.first} })
	if err != nil {
		return err
	}
	if err := b.put(ctx); err != nil {
		return err
	}
	kept := map[string]bool{}
	for item, err := range b.ledger.Items(ctx) {
		if err != nil {
			return err
		}
		kept[strings.ToLower(item.Item)] = true
	}
	lost := map[uint32][]client.LedgerItem{}
	for _, a := range ours {
		if !kept[strings.ToLower(a.Item)] {
			lost[a.first] = append(lost[a.first], a.LedgerItem)
		}
	}
	for first, items := range lost {
		for part := range slices.Chunk(items, client.MaxLedgerItems) {
			if _, err := b.ledger.Add(ctx, part, client.LedgerAddOptions{FromHeight: &first, CreditHistory: true}); err != nil {
				return err
			}
		}
	}
	return nil
}
