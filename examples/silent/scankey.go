package main

import (
	"context"

	"github.com/satcast/satcast/client"
	"github.com/satcast/satcast/examples/facts"
)

// followScanKey has the gateway find the payments, in blocks and in the mempool.
func followScanKey(ctx context.Context, c *client.Client, key client.ScanKey) error {
	stream := c.Assure(client.AssureOptions{})
	if err := stream.Add(key); err != nil {
		return err
	}
	stream.Rescan(*from)

	payments, shown := facts.Set[payment]{}, facts.Set[payment]{}
	for batch, err := range stream.Batches(ctx) {
		if err != nil {
			return err
		}
		for _, event := range batch.Events {
			payments.Undo(event)
			if m, ok := event.(*client.SilentPaymentMatched); ok {
				payments[payment{client.Outpoint{Txid: m.Txid, Vout: m.Vout}, m.Amount, m.Tweak, m.K, m.Label, m.HasLabel}] = m.Match
			}
		}
		if batch.Live {
			payments.PrintChanges(shown)
		}
	}
	return nil
}
