package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/satcast/satcast/client"
)

const pollInterval = 200 * time.Millisecond

// add gives an address to an account, and returns once it can be handed out. It may be repeated.
func add(ctx context.Context, db *sql.DB, c *client.Client, account, address string) error {
	item := client.Address{Text: address}
	script, err := item.ScriptHash()
	if err != nil {
		return err
	}
	// Once stored, an address that the gateway refuses, such as another network's, would stop the follower.
	asking, cancel := context.WithTimeout(ctx, *wait)
	defer cancel()
	if _, err := now(asking, c, item); err != nil {
		// Not wrapped, since an interrupt would pass for a clean stop, and so for success.
		return errors.New("asking the gateway about the address: " + err.Error())
	}
	_, err = db.Exec(`INSERT INTO addresses (script_hash, address, account) VALUES (?, ?, ?) ON CONFLICT DO NOTHING`, script.String(), address, account)
	if err != nil {
		return err
	}
	// The follower may have died, or never started.
	ctx, stop := context.WithTimeout(ctx, *wait)
	defer stop()
	for {
		var owner string
		var watched bool
		switch err := db.QueryRow(`SELECT account, watched FROM addresses WHERE script_hash = ?`, script.String()).Scan(&owner, &watched); {
		case err != nil:
			return err
		case owner != account:
			return fmt.Errorf("the address belongs to %q", owner)
		case watched:
			return nil
		case !pause(ctx):
			// Not ctx's error, which would pass for a clean stop.
			return fmt.Errorf("%s is not watched yet, so do not hand it out: start the follower, and add it again", address)
		}
	}
}

// watch adds to the stream the addresses that a query returns.
func watch(stream *client.Assured, q querier, query string) error {
	addresses, err := collect(q, query, func(a *client.Address) []any { return []any{&a.Text} })
	if err != nil {
		return err
	}
	items := make([]client.Item, len(addresses))
	for i, address := range addresses {
		items[i] = address
	}
	return stream.Add(items...)
}

// watchNew keeps adding the addresses that are not watched yet, until ctx ends. Nobody sees that
// one is watched before the stream has it, since the mark is committed afterwards.
func watchNew(ctx context.Context, s store, stream *client.Assured) error {
	for pause(ctx) {
		err := s.transact(func(tx *sql.Tx) error {
			return watch(stream, tx, `UPDATE addresses SET watched = TRUE WHERE NOT watched RETURNING address`)
		})
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// pause waits a moment, and returns false if ctx ends first.
func pause(ctx context.Context) bool {
	select {
	case <-time.After(pollInterval):
		return true
	case <-ctx.Done():
		return false
	}
}
